package teardown

import (
	"cmp"
	"context"
	"slices"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/fleet"
	"cleanslate.dev/cleanslate/internal/store"
)

var (
	// diskSteps can pass to another teardown or to a debt, and ownSteps end with theirs.
	diskSteps   = []resource.Type{resources.MachineResetType, resources.DiskWipeType, resources.DiskReleaseType}
	ownSteps    = []resource.Type{resources.HookRunType, resources.NodeStepType, resources.StorageFinalizerType, resources.PowerOnType}
	bookkeeping = []resource.Type{resources.TeardownRequestType, resources.TeardownType}
)

// clearAll removes resources, a list of types at a time, and tells whether all are gone.
func clearAll(ctx context.Context, j *job.Job, scope state.ListOption, stages ...[]resource.Type) (bool, error) {
	for _, types := range stages {
		children, err := fleet.Children(store.Shared(ctx), j, scope, types...)

		for _, child := range children {
			if child.Metadata().Finalizers().Has(fleet.ChainFinalizer) {
				err = cmp.Or(err, j.RemoveFinalizer(ctx, child.Metadata(), fleet.ChainFinalizer))
			}

			// A ClusterMachine is its Membership's to remove.
			if err == nil && child.Metadata().Type() != omni.ClusterMachineType {
				_, err = job.Dismiss(ctx, j, child)
			}
		}

		if len(children) > 0 || err != nil {
			return false, err
		}
	}

	return true, nil
}

// clearCluster removes all of a cluster but its reports and records.
func (c conductor) clearCluster(ctx context.Context) error {
	gone, err := clearAll(ctx, c.Job, fleet.InCluster(c.ID),
		slices.Concat(diskSteps, ownSteps),
		[]resource.Type{omni.ClusterMachineType},
		[]resource.Type{omni.MachineSetNodeType},
		slices.Concat([]resource.Type{omni.MachineSetType, resources.TemplateSyncType}, fleet.Attachments, bookkeeping),
	)
	if !gone {
		return err
	}

	return c.RemoveFinalizer(ctx, c.cluster.Metadata(), fleet.ChainFinalizer)
}

// clearMachine removes what is left of a machine's teardown if that has its report, and tells whether it has.
func (c conductor) clearMachine(ctx context.Context, t fleet.Teardown) (bool, error) {
	report, err := fleet.Lookup(ctx, c, resources.NewTeardownReport, t.ID)
	if report == nil {
		return false, err
	}

	if gone, err := clearAll(ctx, c.Job, fleet.InTeardown(t.ID), slices.Concat(diskSteps, ownSteps)); !gone {
		return true, err
	}

	// The machine may have joined again by now.
	node, err := fleet.Find[*omni.MachineSetNode](ctx, c, t.Plan.Machine)

	switch {
	case err != nil:
	case node != nil && fleet.TeardownID(node) == t.ID:
		err = c.RemoveFinalizer(ctx, omni.NewClusterMachine(t.Plan.Machine).Metadata(), fleet.ChainFinalizer)
	default:
		_, err = clearAll(ctx, c.Job, fleet.InTeardown(t.ID), bookkeeping)
	}

	return true, err
}
