package target

import (
	"errors"
	"fmt"

	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/binding"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/domain/wait"
)

func WayOutDisk(id string) string {
	return fmt.Sprintf("if the disk was replaced, or is the right one after all: cleanslate disk rebind %s; to give up on it: cleanslate disk write-off %[1]s", id)
}

func WayOutShared(id string) string {
	return "take the disks that are not owned out of the group or array (vgreduce, mdadm), or remove it; to give up on the disk: cleanslate disk write-off " + id
}

func wayOutMayShare(id string) string {
	return "Talos shows a group only through its active volumes, so activate a volume on the idle disk, or remove its LVM label (pvremove); " +
		"to give up on the disk: cleanslate disk write-off " + id
}

// Resolve returns the drive that an OwnedDisk is in this boot, if the safety rules let it be written: by cleanslate-wipe,
// which has checks of its own, or else by Talos.
func Resolve(drives disk.Drives, chain teardown.Chain, id string, byProgram bool) (*disk.Drive, error) {
	owned := chain.Owned[id]
	if owned == nil {
		return nil, fmt.Errorf("disk %s is no longer owned", id)
	}

	if moved := drives.Moved(owned); moved != nil {
		return nil, job.Refused(fmt.Errorf("the content of the owned disk is now on %s", moved), wait.WayOutMoved(id, moved))
	}

	drive, err := drives.Resolve(owned.Identity)
	if err == nil {
		err = disk.CheckNames(owned, drive)
	}

	if err != nil {
		return nil, job.Refused(err, WayOutDisk(id))
	}

	// Our own writes change the content too, and a machine can be out of sight when they land.
	if !chain.Written(id) || !drive.IsBlank() {
		if err = disk.CheckFollowed(owned, drive); err != nil {
			return nil, job.Refused(err, WayOutDisk(id))
		}
	}

	if err = disk.CheckFingerprint(owned, drive); err != nil {
		return nil, job.Refused(err, WayOutDisk(id))
	}

	checkUnshared := drives.CheckSurelyUnshared
	if byProgram {
		checkUnshared = drives.CheckUnshared
	}

	if err = checkUnshared(drive, binding.State{Owned: chain.Owned}.Identities()); errors.Is(err, disk.ErrMayShare) {
		return nil, job.Refused(err, wayOutMayShare(id))
	}

	return drive, job.Refused(err, WayOutShared(id))
}

// IsOwed tells whether a disk is still to be wiped.
func IsOwed(chain teardown.Chain, id string) bool {
	return !chain.Wiped(id) && chain.Owned[id].GetWrittenOffBy() == "" && !teardown.Closed(chain.Debts[chain.Owned[id].GetMachine()])
}

// WayOutRefused is for a machine that refuses cleanslate-wipe although its plan promised it. Talos's weaker wipe needs consent.
func WayOutRefused(id string) string {
	return "let it run; or, to have Talos wipe the machine's disks without reading them back: cleanslate disk rebind " + id
}
