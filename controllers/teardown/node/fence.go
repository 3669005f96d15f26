package node

import (
	"context"

	"github.com/cosi-project/runtime/pkg/resource"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/teardown/internal/kubestep"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/infra/kube"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// NewFence returns the controller that has the pods and volumes of a machine released by force once it is known to be
// off, and lifts that when it is on again.
func NewFence() *job.Controller {
	return job.New(job.Spec{
		Name:     "Fence",
		Keys:     []resource.Type{resources.FenceType, resources.MachineType, omni.MachineSetNodeType, resources.DebtType},
		Triggers: job.On(job.OfItsCluster(resources.FenceType), resources.IncarnationType),
		Outputs:  []resource.Type{resources.FenceType},
		Run:      fence,
	})
}

func fence(ctx context.Context, j *job.Job) error {
	machine, err := query.Lookup(ctx, query.NoCopy(j), resources.NewMachine, j.ID)
	if err != nil {
		return err
	}

	spec, err := query.Lookup(ctx, j, resources.NewFence, j.ID)
	if err != nil {
		return err
	}

	if spec == nil && !power.IsOff(machine) {
		return nil
	}

	cluster, incarnation, err := fencedIn(ctx, j)

	switch {
	case err != nil || (spec == nil && incarnation == ""):
		return err
	case spec == nil:
		res := resources.NewFence(j.ID)
		res.Metadata().Labels().Set(omni.LabelCluster, cluster)
		*object.Spec(res) = pb.FenceSpec{Cluster: cluster, Incarnation: incarnation, Reason: power.Describe(machine.Power)}

		return j.Ensure(ctx, res)
	case spec.Incarnation != incarnation || power.Is(machine, power.Running) || power.Is(machine, power.Stopping):
		if err = kubestep.InLivingCluster(ctx, j, spec.Cluster, spec.Incarnation, func(k *kube.Cluster) error { return k.Unfence(ctx, j.ID) }); err == nil {
			return job.Remove(ctx, j, resources.NewFence(j.ID))
		}
	case !spec.Applied && power.IsOff(machine):
		err = kubestep.InLivingCluster(ctx, j, cluster, incarnation, func(k *kube.Cluster) error { return k.Fence(ctx, j.ID) })
		spec.Applied = err == nil
	}

	if err := job.Change(ctx, j, resources.NewFence, j.ID, func(s *pb.FenceSpec) { s.Applied, s.Blocker = spec.Applied, j.Blocker(s.Blocker, err) }); err != nil {
		return err
	}

	return err
}

// fencedIn names the cluster in which a machine may have pods that are ours to release, or none.
func fencedIn(ctx context.Context, j *job.Job) (cluster, incarnation string, err error) {
	node, err := query.Find[*omni.MachineSetNode](ctx, j, j.ID)
	if err != nil {
		return "", "", err
	}

	debt, err := query.Lookup(ctx, j, resources.NewDebt, j.ID)
	if err != nil {
		return "", "", err
	}

	reset, err := query.Lookup(ctx, j, resources.NewMachineReset, j.ID)
	if err != nil {
		return "", "", err
	}

	if cluster = debt.GetCluster(); node != nil {
		cluster = omni.ClusterOf(node)
	}

	current, err := query.Lookup(ctx, j, resources.NewIncarnation, cluster)
	if err != nil {
		return "", "", err
	}

	switch {
	case !current.GetBootstrapRequested() || reset.GetShutdown() != nil:
	case node == nil && debt.GetIncarnation() == current.Id, node != nil && (!current.Imported || object.IsTearingDown(node)):
		return cluster, current.Id, nil
	}

	return "", "", nil
}
