package step

import (
	"context"
	"fmt"
	"slices"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/state/query"
)

var (
	// DiskTypes can pass to another teardown or to a debt, and ownSteps end with theirs.
	DiskTypes     = []resource.Type{resources.MachineResetType, resources.DiskWipeType, resources.DiskReleaseType}
	OwnTypes      = []resource.Type{resources.HookRunType, resources.NodeStepType, resources.StorageFinalizerType, resources.PowerOnType}
	TeardownTypes = []resource.Type{resources.TeardownRequestType, resources.TeardownType}
)

// DebtTypes are what passes from a teardown to a debt.
var DebtTypes = append(slices.Clone(DiskTypes), resources.OwnedDiskType)

// ClearAll removes resources, a list of types at a time, and tells whether all are gone.
func ClearAll(ctx context.Context, j *job.Job, scope state.ListOption, stages ...[]resource.Type) (bool, error) {
	for _, types := range stages {
		children, err := query.Children(ctx, query.NoCopy(j), scope, types...)
		if err != nil {
			return false, err
		}

		for _, child := range children {
			if err = clearOne(ctx, j, child); err != nil {
				return false, fmt.Errorf("removing %s: %w", object.Name(child.Metadata()), err)
			}
		}

		if len(children) > 0 {
			return false, nil
		}
	}

	return true, nil
}

func clearOne(ctx context.Context, j *job.Job, res resource.Resource) error {
	if res.Metadata().Finalizers().Has(object.ChainFinalizer) {
		if err := j.RemoveFinalizer(ctx, res.Metadata(), object.ChainFinalizer); err != nil {
			return err
		}
	}

	// A ClusterMachine is its Membership's to remove.
	if res.Metadata().Type() == omni.ClusterMachineType {
		return nil
	}

	_, err := job.TeardownAndDestroy(ctx, j, res)

	return err
}
