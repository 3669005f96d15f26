// Package target decides whether an owned disk may be written now. The release and the wipe both ask.
package target

import (
	"errors"
	"fmt"

	"cleanslate.dev/cleanslate/internal/domain/binding"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/domain/wait"
)

// Resolve returns the drive that an OwnedDisk is in this boot, if the safety rules let it be written: by cleanslate-wipe,
// which has checks of its own, or else by Talos.
func Resolve(drives disk.Drives, chain teardown.Chain, id string, byProgram bool) (*disk.Drive, error) {
	owned := chain.Owned[id]
	if owned == nil {
		return nil, fmt.Errorf("disk %s is no longer owned", id)
	}

	if moved := drives.Moved(owned); moved != nil {
		return nil, wait.DiskChanged.About(disk.Describe(owned.Identity), "has changed slots, and is now "+moved.Name()).Try(wait.ForMoved(id, disk.DevPath(moved.Name()))...)
	}

	drive, err := drives.ResolveOwned(owned)
	if err == nil {
		err = disk.CheckNames(owned, drive)
	}

	if err != nil {
		return nil, InDoubt(id).Because(err)
	}

	// Our own writes change the content too, and a machine can be unreachable when they land.
	if !chain.Written(id) || !drive.IsBlank() {
		if err = disk.CheckFollowed(owned, drive); err != nil {
			return nil, InDoubt(id).Because(err)
		}
	}

	if err = disk.CheckFingerprint(owned, drive); err != nil {
		return nil, InDoubt(id).Because(err)
	}

	checkUnshared := drives.CheckSurelyUnshared
	if byProgram {
		checkUnshared = drives.CheckUnshared
	}

	if err = checkUnshared(drive, binding.State{Owned: chain.Owned}.Identities()); errors.Is(err, disk.ErrMayShare) {
		return nil, wait.DiskShared.Because(err).Try(
			wait.Advise("activate a volume on the idle disk, so that Talos shows its group"),
			wait.Advise("or remove the idle disk's LVM label (pvremove)"), wait.GiveUpDisk(id))
	}

	return drive, Shared(id).If(err)
}

// IsOwed tells whether a disk is still to be wiped.
func IsOwed(chain teardown.Chain, id string) bool {
	return !chain.Wiped(id) && !teardown.IsGivenUp(chain.Owned[id]) && !teardown.Closed(chain.Debts[chain.Owned[id].GetMachine()])
}

// InDoubt is the wait for an owned disk that is not found as it was bound.
func InDoubt(id string) *wait.Error {
	if teardown.IsRequestedID(id) {
		return wait.DiskInDoubt.Try(wait.Rebind("to wipe it as it is now", id), wait.GiveUpDisk(id))
	}

	return wait.DiskInDoubt.Try(wait.ForDisk(id)...)
}

// Shared is the wait for an owned disk that is in a group or an array with a spared one.
func Shared(id string) *wait.Error {
	return wait.DiskShared.Try(
		wait.Advise("take the disks that are not owned out of the group or array (vgreduce, mdadm)"), wait.Advise("or remove the group or array"), wait.GiveUpDisk(id))
}

// AgentRefused is the wait for a machine that refuses the wipe agent although its plan promised it. Talos's weaker wipe needs consent.
func AgentRefused(id string) *wait.Error {
	return wait.AgentRefused.Try(wait.Advise("let it run"), wait.Rebind("to have Talos wipe the machine's disks without reading them back", id))
}
