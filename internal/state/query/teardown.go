package query

import (
	"cmp"
	context "context"
	"slices"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"

	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
)

// ChainReads lists the types that LoadChain reads.
var ChainReads = []resource.Type{
	resources.HookRunType, resources.NodeStepType, resources.StorageFinalizerType, resources.PowerOnType,
	resources.DiskReleaseType, resources.DiskWipeType, resources.MachineResetType, resources.OwnedDiskType, resources.DebtType,
}

// LoadChain reads the steps of a cluster or of a machine.
func LoadChain(ctx context.Context, r Reader, scope state.ListOption) (teardown.Chain, error) {
	var (
		chain teardown.Chain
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

// LoadTeardown reads a teardown. Its spec is nil if it has not been planned, and its request if nothing was asked.
func LoadTeardown(ctx context.Context, r Reader, id string) (teardown.Teardown, error) {
	spec, specErr := Lookup(ctx, r, resources.NewTeardown, id)
	request, requestErr := Lookup(ctx, r, resources.NewTeardownRequest, id)

	return teardown.Teardown{TeardownSpec: spec, Request: request, ID: id}, cmp.Or(specErr, requestErr)
}

// Teardowns reads a cluster's teardowns, oldest first.
func Teardowns(ctx context.Context, r Reader, cluster string) ([]teardown.Teardown, error) {
	all, err := List[*resources.Teardown](ctx, r, InCluster(cluster))
	requests, requestsErr := Specs(ctx, r, resources.NewTeardownRequest, InCluster(cluster))

	slices.SortStableFunc(all, func(a, b *resources.Teardown) int { return a.Metadata().Created().Compare(b.Metadata().Created()) })

	teardowns := make([]teardown.Teardown, len(all))
	for i, res := range all {
		teardowns[i] = teardown.Teardown{TeardownSpec: object.Spec(res), Request: requests[res.Metadata().ID()], ID: res.Metadata().ID()}
	}

	return teardowns, cmp.Or(err, requestsErr)
}
