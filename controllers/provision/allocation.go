package provision

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/service/audit"
	"cleanslate.dev/cleanslate/internal/service/auth"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// NewAllocation returns the controller that has sets take machines from their classes, and give up those that they have
// too many. A node is named for its machine, so the store itself keeps a machine from being taken twice.
func NewAllocation(guarded state.State) *job.Controller {
	return job.New(job.Spec{
		Name: "Allocation",
		Keys: []resource.Type{omni.ClusterType, resources.TemplateSyncType},
		Triggers: job.On(job.ItsCluster, omni.MachineSetType).
			With(allocatingClusters, omni.MachineSetNodeType, omni.MachineClassType, omni.MachineLabelsType, resources.MachineType, resources.DebtType,
				resources.WipeRequestType),
		Run: func(ctx context.Context, j *job.Job) error { return allocate(ctx, j, guarded) },
	})
}

// allocatingClusters maps anything to the clusters that take machines from a class.
func allocatingClusters(ctx context.Context, r query.Reader, _ *resource.Metadata) ([]resource.ID, error) {
	var clusters []resource.ID

	sets, err := query.List[*omni.MachineSet](ctx, r)

	for _, set := range sets {
		if clusterspec.AllocationOf(set) != nil {
			clusters = append(clusters, omni.ClusterOf(set))
		}
	}

	return clusters, err
}

func allocate(ctx context.Context, j *job.Job, guarded state.State) error {
	cluster, err := query.Find[*omni.Cluster](ctx, j, j.ID)
	if cluster == nil {
		return err
	}

	deleting, err := query.DeletionRequested(ctx, j, cluster)
	if err != nil {
		return err
	}

	all, err := query.Allocations(ctx, j, j.ID)
	if err != nil {
		return err
	}

	sync, err := query.Lookup(ctx, query.NoCopy(j), resources.NewTemplateSync, j.ID)
	if err != nil {
		return err
	}

	if deleting || clusterspec.IsLocked(cluster) || sync.GetOpen() {
		return nil
	}

	// A sync that is under way may be about to list some of the machines.
	if slices.ContainsFunc(all, func(a clusterspec.Allocation) bool { return j.Since(a.Set.Metadata().Updated()).Abs() < pauseOfSync }) {
		return wait.SyncUnderWay
	}

	// A set that takes all it can would leave nothing for one with a count.
	slices.SortStableFunc(all, func(a, b clusterspec.Allocation) int {
		return cmp.Compare(clusterspec.AllocationOf(a.Set).GetAllocationType(), clusterspec.AllocationOf(b.Set).GetAllocationType())
	})

	for _, a := range all {
		err = errors.Join(err, resize(ctx, j, guarded, a))
	}

	return err
}

func resize(ctx context.Context, j *job.Job, guarded state.State, a clusterspec.Allocation) error {
	for _, node := range a.Surplus() {
		writer, err := audit.LastWriter(ctx, guarded, a.Set)
		if err != nil {
			return err
		}

		if _, err = guarded.Teardown(auth.OnBehalfOf(ctx, writer), node.Metadata()); err != nil {
			return wait.RemovalRefused.Because(err)
		}
	}

	// A size that is raised again takes back the machines that were leaving, with their data.
	for _, node := range a.Leaving {
		md := node.Metadata()

		if a.Wants(1) > 0 && a.Set.Metadata().Updated().After(md.Updated()) && !md.Finalizers().Has(object.CommittedFinalizer) && !md.Finalizers().Empty() {
			md.SetPhase(resource.PhaseRunning)

			if err := guarded.Update(ctx, node, state.WithExpectedPhaseAny()); err != nil {
				return err
			}

			return job.ErrAgain
		}
	}

	offer, _, err := query.Offer(ctx, j, clusterspec.AllocationOf(a.Set).GetName())

	for _, machine := range offer[:min(len(offer), a.Wants(len(offer)))] {
		if err == nil {
			err = guarded.Create(ctx, clusterspec.NewNode(a.Set, machine))
		}
	}

	return err
}
