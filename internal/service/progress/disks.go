package progress

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/siderolabs/gen/xslices"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/domain/wait"
)

// DiskTrouble says why an OwnedDisk is not among a machine's drives as it was bound, and what to do. It is nil if nothing is
// wrong. Its wipe would wait, and whatever has taken its place would outlive the cluster with the cluster's data.
func DiskTrouble(id string, owned *pb.OwnedDiskSpec, machine *pb.MachineSpec, drives disk.Drives) *pb.Blocker {
	if owned == nil || owned.Provisional || owned.WrittenOffBy != "" || len(drives) == 0 {
		return nil
	}

	trouble := func(what, remedy string) *pb.Blocker {
		return &pb.Blocker{
			WaitsFor: fmt.Sprintf("a decision: the owned disk %s (%s) %s", id, disk.Describe(owned.Identity), what),
			WayOut:   remedy + "; to give up on it: cleanslate disk write-off " + id,
			Since:    cmp.Or(owned.MissingSince, machine.GetModeSince()),
		}
	}

	if moved := drives.Moved(owned); moved != nil {
		return trouble("has changed slots", wait.WayOutMoved(id, moved))
	}

	confirm := "if it is the right disk: cleanslate disk rebind " + id

	drive, err := drives.Find(owned.Identity)
	if err == nil && owned.Sighting != machine.GetSighting() && drive.Paths[0].Content != nil {
		err = disk.CheckFollowed(owned, drive)
	}

	switch {
	case err == nil:
		return nil
	case !errors.Is(err, disk.ErrMissing):
		return trouble("is in doubt: "+err.Error(), confirm)
	}

	if resized := disk.Resized(drives, owned.Identity); resized != nil {
		verb := "has grown to "
		if resized.Identity.Size < owned.Identity.Size {
			verb = "has shrunk to "
		}

		return trouble(verb+humanize.IBytes(resized.Identity.Size), confirm)
	}

	if owned.Identity.PartitionUuid != "" {
		return trouble("is missing", "put its disk back")
	}

	what := "is missing"

	inItsPlace := xslices.Filter(drives.Hardware(), func(d *disk.Drive) bool {
		return d.Identity.BusPath != "" && d.Identity.BusPath == owned.Identity.BusPath
	})
	if len(inItsPlace) == 1 {
		what += ", and " + inItsPlace[0].String() + " is in its place"
	} else if owned.UserSpaceBy != "" {
		return nil
	}

	remedy := fmt.Sprintf("if it was replaced: cleanslate disk rebind %s --serial NEW", id)
	if len(inItsPlace) != 1 {
		remedy += fmt.Sprintf("; if a driver such as SPDK has taken it from the kernel: cleanslate disk rebind %s --user-space", id)
	}

	return trouble(what, remedy)
}

// firstDiskTrouble returns the DiskTrouble of the first of a member's disks that has any, and how many have.
func firstDiskTrouble(bound *pb.DiskBindingSpec, machine *pb.MachineSpec, chain teardown.Chain) (first *pb.Blocker, count int) {
	ids := xslices.FlatMap(bound.GetEntries(), (*pb.BoundEntry).GetOwnedDisks)
	if len(ids) == 0 {
		return nil, 0
	}

	drives := disk.Group(machine.GetDisks())

	for _, id := range slices.Sorted(slices.Values(ids)) {
		if trouble := DiskTrouble(id, chain.Owned[id], machine, drives); trouble != nil {
			first, count = cmp.Or(first, trouble), count+1
		}
	}

	return first, count
}
