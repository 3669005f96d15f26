package teardown

import (
	"context"
	"slices"

	"github.com/cosi-project/runtime/pkg/resource"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// clearCluster removes all of a cluster but its reports and records.
func (c reconciler) clearCluster(ctx context.Context) error {
	gone, err := step.ClearAll(ctx, c.Job, query.InCluster(c.ID),
		slices.Concat(step.DiskTypes, step.OwnTypes),
		[]resource.Type{omni.ClusterMachineType},
		[]resource.Type{omni.MachineSetNodeType},
		slices.Concat([]resource.Type{omni.MachineSetType, resources.TemplateSyncType}, clusterspec.Attachments, step.TeardownTypes),
	)
	if !gone {
		return err
	}

	return c.RemoveFinalizer(ctx, c.cluster.Metadata(), object.ChainFinalizer)
}

// clearMachine removes what is left of a machine's teardown if that has its report, and tells whether it has.
func (c reconciler) clearMachine(ctx context.Context, t teardown.Teardown) (bool, error) {
	report, err := query.Lookup(ctx, c, resources.NewTeardownReport, t.ID)
	if report == nil {
		return false, err
	}

	if gone, err := step.ClearAll(ctx, c.Job, query.InTeardown(t.ID), slices.Concat(step.DiskTypes, step.OwnTypes)); !gone {
		return true, err
	}

	// The machine may have joined again by now.
	node, err := query.Find[*omni.MachineSetNode](ctx, c, t.Plan.Machine)

	switch {
	case err != nil:
	case node != nil && teardown.MachineTeardownID(node) == t.ID:
		err = c.RemoveFinalizer(ctx, omni.NewClusterMachine(t.Plan.Machine).Metadata(), object.ChainFinalizer)
	default:
		_, err = step.ClearAll(ctx, c.Job, query.InTeardown(t.ID), step.TeardownTypes)
	}

	return true, err
}
