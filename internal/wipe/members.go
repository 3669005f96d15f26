//go:build linux

package wipe

import (
	"fmt"
	"slices"

	"cleanslate.dev/cleanslate/internal/wipe/host"
)

// members returns the sysfs entries of the devices that were written off.
func (r *run) members() []host.Block {
	var blocks []host.Block

	for _, path := range r.Members {
		if block := r.Host.BlockAt(path); block.Name != "" {
			blocks = append(blocks, block)
		}
	}

	return blocks
}

// checkSparesMembers fails if a write to the target could reach a member, under whatever name.
func (r *run) checkSparesMembers(j *job) error {
	for _, path := range r.Members {
		if j.device.Block.IsOtherPath(r.Host.BlockAt(path)) {
			continue
		}

		if j.device.Is(path) || r.reaches(j.device.Block, path) {
			return fmt.Errorf("it is, overlaps or stands on %s, which as a --member is never written; give only one of them", path)
		}
	}

	return nil
}

// reaches follows a device down through stacks and loop devices.
func (r *run) reaches(device host.Block, member string) bool {
	beneath := device.Disk().Members()

	if backing := device.Disk().Attr("loop/backing_file"); backing != "" {
		if r.Host.SameAt(backing, member) {
			return true
		}

		beneath = append(beneath, r.Host.BlockAt(backing))
	}

	return device.Overlaps(r.Host.BlockAt(member)) ||
		slices.ContainsFunc(beneath, func(lower host.Block) bool { return r.reaches(lower, member) })
}

// liesWithin says whether all of a device is on the members, as an open encrypted volume on one of them is.
func liesWithin(device host.Block, members []host.Block) bool {
	if slices.Contains(members, device) || slices.Contains(members, device.Disk()) {
		return true
	}

	beneath := device.Disk().Members()

	return len(beneath) > 0 && !slices.ContainsFunc(beneath, func(lower host.Block) bool { return !liesWithin(lower, members) })
}
