// Package fingerprint compares the owned disks that only their content identifies with what they last held.
package fingerprint

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/infra/wipeagent"
)

// Check is one comparison on a machine.
type Check struct {
	*job.Job

	Node *talos.Node
	// Agent is nil where cleanslate-wipe cannot run.
	Agent *wipeagent.Agent
	Chain teardown.Chain
	// Drives were listed through Node.
	Drives disk.Drives
	// Always reads the disks although Talos shows no change. It misses the writes of containers, and of the kernel itself.
	Always bool
}

// Result is what a comparison has stored and seen.
type Result struct {
	// Chain is the Check's, with its OwnedDisks brought up to date.
	Chain teardown.Chain
	// Marks has, by kernel name, what was read just now.
	Marks map[string][]string
}

// Needed tells whether any of the disks is one that only its content identifies.
func Needed(owned map[string]*pb.OwnedDiskSpec) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(owned)), disk.KnownByContent)
}

// Due returns, by OwnedDisk ID, the drives of which Talos shows something new since they were last compared. With all, it also
// returns the others, unless they are in doubt: that waits for a person, and is not read again and again meanwhile.
func Due(look disk.Look, all bool) map[string]*disk.Drive {
	due := map[string]*disk.Drive{}

	for id, owned := range look.Owned {
		if !disk.KnownByContent(owned) || owned.WrittenOffBy != "" {
			continue
		}

		again := all && owned.Fingerprint.GetDoubt() == ""

		if drive, err := look.Drives.Find(owned.Identity); err == nil && (again || owned.Fingerprint.GetCompared() != look.Digest(owned, drive)) {
			due[id] = drive
		}
	}

	return due
}

// Run compares the disks, and stores each one's fingerprint or doubt.
func (c Check) Run(ctx context.Context) (Result, error) {
	look, result := disk.Look{Owned: c.Chain.Owned, Drives: c.Drives}, Result{Chain: c.Chain}
	if !Needed(look.Owned) {
		return result, nil
	}

	var err error

	if c.Node.Configured {
		if look.Boot, err = c.Node.BootID(ctx); err != nil {
			return result, err
		}
	}

	// Maintenance mode shows no boot, so nothing says that the last comparison still holds.
	due := Due(look, c.Always || look.Boot == "")

	if look.Marks, err = c.read(ctx, look, due); err != nil {
		return result, err
	}

	result.Marks, result.Chain.Owned = look.Marks, maps.Clone(c.Chain.Owned)

	for id, drive := range due {
		err = job.Change(ctx, c.Job, resources.NewOwnedDisk, id, func(owned *pb.OwnedDiskSpec) {
			// After a rebind the look is of another disk, and the step that asked starts anew.
			if owned.Generation == c.Chain.Owned[id].Generation && disk.Same(owned.Identity, c.Chain.Owned[id].Identity) {
				look.Compare(owned, drive, c.Chain.Written(id))
				result.Chain.Owned[id] = proto.CloneOf(owned)
			} else {
				result.Chain.Owned[id] = proto.CloneOf(c.Chain.Owned[id])
				result.Chain.Owned[id].Fingerprint = &pb.Fingerprint{Doubt: "it has just been rebound"}
			}
		})
		if err != nil {
			return result, fmt.Errorf("storing the fingerprint of disk %s: %w", id, err)
		}
	}

	return result, nil
}

// read returns nil if the wipe agent cannot run. If it fails, the disks count as unread, and Talos's view has to do.
func (c Check) read(ctx context.Context, look disk.Look, due map[string]*disk.Drive) (map[string][]string, error) {
	if c.Agent == nil || !c.Node.Configured || len(due) == 0 {
		return nil, nil
	}

	var drives disk.Drives

	for id, drive := range due {
		for _, d := range append(look.Lookalikes(look.Owned[id], drive), drive) {
			if !slices.Contains(drives, d) {
				drives = append(drives, d)
			}
		}
	}

	marks, err := c.Agent.Marks(ctx, c.Node, drives)
	if talos.Unanswered(err) {
		return nil, err
	}

	return marks, ctx.Err()
}
