package fleet

import (
	"cmp"
	"context"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
)

// ChainReads lists the types that LoadChain reads.
var ChainReads = []resource.Type{
	resources.HookRunType, resources.NodeStepType, resources.StorageFinalizerType, resources.PowerOnType,
	resources.DiskReleaseType, resources.DiskWipeType, resources.MachineResetType, resources.OwnedDiskType, resources.DebtType,
}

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

// LoadChain reads the steps of a cluster or of a machine.
func LoadChain(ctx context.Context, r Reader, scope state.ListOption) (Chain, error) {
	var (
		chain Chain
		errs  [9]error
	)

	// Last step first: whatever is seen as done then had the steps before it done as well.
	chain.Resets, errs[0] = Specs(ctx, r, resources.NewMachineReset, scope)
	chain.Wipes, errs[1] = Specs(ctx, r, resources.NewDiskWipe, scope)
	chain.Releases, errs[2] = Specs(ctx, r, resources.NewDiskRelease, scope)
	chain.Storage, errs[3] = Specs(ctx, r, resources.NewStorageFinalizer, scope)
	chain.Nodes, errs[4] = Specs(ctx, r, resources.NewNodeStep, scope)
	chain.Hooks, errs[5] = Specs(ctx, r, resources.NewHookRun, scope)
	chain.Owned, errs[6] = Specs(ctx, r, resources.NewOwnedDisk, scope)
	chain.Debts, errs[7] = Specs(ctx, r, resources.NewDebt, scope)
	chain.PowerOns, errs[8] = Specs(ctx, r, resources.NewPowerOn, scope)

	return chain, cmp.Or(errs[:]...)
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
		if wipe := c.Wipes[id]; !Finished(wipe.GetStep()) || wipe.Generation != c.Owned[id].GetGeneration() {
			return false
		}
	}

	return true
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

// IsThrough tells whether a teardown waits for a machine no longer.
func (c Chain) IsThrough(machine *pb.MachinePlan) bool {
	return c.Debts[machine.Id].GetOwed() || c.IsReset(machine.Id, OwnedIDs(machine))
}
