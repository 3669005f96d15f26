package teardown

import (
	"slices"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/talos/pkg/machinery/constants"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/object"
)

// Chain is the steps that exist, each under its resource's ID, and the disks that they act on.
type Chain struct {
	Hooks    map[string]*pb.HookRunSpec
	Nodes    map[string]*pb.NodeStepSpec
	Storage  map[string]*pb.StorageFinalizerSpec
	PowerOns map[string]*pb.PowerOnSpec
	Releases map[string]*pb.DiskReleaseSpec
	Wipes    map[string]*pb.DiskWipeSpec
	Resets   map[string]*pb.MachineResetSpec
	Owned    map[string]*pb.OwnedDiskSpec
	Debts    map[string]*pb.DebtSpec
}

// Finished tells whether a step exists and has finished.
func Finished(step *pb.Step) bool { return step.GetFinished() != nil }

// Released tells whether a machine's disks, as they are bound now, have been freed.
func (c Chain) Released(machine string) bool {
	release := c.Releases[machine]

	for id, generation := range release.GetDisks() {
		if generation != c.Owned[id].GetGeneration() {
			return false
		}
	}

	return Finished(release.GetStep())
}

// Wiped tells whether nothing is owed on these disks, as they are bound now.
func (c Chain) Wiped(disks ...string) bool {
	for _, id := range disks {
		wipe, owned := c.Wipes[id], c.Owned[id]
		if !Finished(wipe.GetStep()) || wipe.Generation != owned.GetGeneration() {
			return false
		}

		// A wipe that has been written off since it finished has yet to say so.
		if owned.GetWrittenOffBy() != "" && wipe.Wipe.GetWrittenOffBy() == "" {
			return false
		}
	}

	return true
}

// Rebinds counts how often some disks have been rebound.
func (c Chain) Rebinds(disks ...string) (count uint32) {
	for _, id := range disks {
		count += c.Owned[id].GetGeneration()
	}

	return count
}

// Written tells whether a release or a wipe may have erased some of a disk.
func (c Chain) Written(id string) bool {
	_, unlabelled := c.Releases[c.Owned[id].GetMachine()].GetUnlabelled()[id]
	wipe := c.Wipes[id]

	return unlabelled || (wipe.GetWipe().GetStarted() != nil && wipe.Generation == c.Owned[id].GetGeneration())
}

// IsReset tells whether a machine has been wiped of these disks, and reset.
func (c Chain) IsReset(machine string, disks []string) bool {
	return c.Wiped(disks...) && Finished(c.Resets[machine].GetStep())
}

// IsDone tells whether a teardown waits for a machine no longer.
func (c Chain) IsDone(machine *pb.MachinePlan) bool {
	return c.Debts[machine.Id].GetOwed() || c.IsReset(machine.Id, OwnedIDs(machine))
}

// IsStateWiped tells whether a machine has lost its configuration for good, even if its reset was not seen to end.
func IsStateWiped(reset *pb.MachineResetSpec) bool {
	return slices.ContainsFunc(reset.GetSystem().GetWipes(), func(w *pb.Wipe) bool {
		return w.Identity.GetPartitionLabel() == constants.StatePartitionLabel && w.Finished != nil
	})
}

func IsOpen(wipe *pb.Wipe) bool { return wipe.Finished == nil && wipe.Failure == "" }

// NameOf names the step that a resource stands for.
func NameOf(step resource.Resource) string {
	switch step := step.(type) {
	case *resources.HookRun:
		return HookPrefix + object.Spec(step).Name
	case *resources.NodeStep:
		return object.Spec(step).Action
	case *resources.StorageFinalizer:
		return StepStorage
	case *resources.PowerOn:
		return StepPowerOn
	case *resources.DiskRelease:
		return StepRelease
	case *resources.DiskWipe:
		return StepWipe
	case *resources.MachineReset:
		return StepReset
	default:
		return ""
	}
}
