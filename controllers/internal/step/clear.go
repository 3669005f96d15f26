package step

import (
	"cmp"
	context "context"
	"slices"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/state/query"
	"cleanslate.dev/cleanslate/internal/state/store"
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
		children, err := query.Children(store.Shared(ctx), j, scope, types...)

		for _, child := range children {
			if child.Metadata().Finalizers().Has(object.ChainFinalizer) {
				err = cmp.Or(err, j.RemoveFinalizer(ctx, child.Metadata(), object.ChainFinalizer))
			}

			// A ClusterMachine is its Membership's to remove.
			if err == nil && child.Metadata().Type() != omni.ClusterMachineType {
				_, err = job.TeardownAndDestroy(ctx, j, child)
			}
		}

		if len(children) > 0 || err != nil {
			return false, err
		}
	}

	return true, nil
}
