package teardown

import (
	"cmp"
	context "context"
	"slices"

	"github.com/cosi-project/runtime/pkg/controller"
	"github.com/cosi-project/runtime/pkg/resource"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/state/query"
	"cleanslate.dev/cleanslate/internal/state/store"
)

// itsDependant maps a machine to the cluster that has abandoned it, or that it is a member of and is off.
func itsDependant(ctx context.Context, r query.Reader, md controller.ReducedResourceMetadata) ([]resource.ID, error) {
	debt, debtErr := query.Lookup(ctx, r, resources.NewDebt, md.ID())
	machine, machineErr := query.Lookup(store.Shared(ctx), r, resources.NewMachine, md.ID())

	switch err := cmp.Or(debtErr, machineErr); {
	case debt != nil:
		return []resource.ID{debt.Cluster}, err
	case power.IsOff(machine):
		return job.ItsCluster(ctx, r, md)
	default:
		return nil, err
	}
}

// abandon ends a teardown's wait for a machine, and not what the machine is owed. It does so, and says so, for one
// that an operator gave up on, that is gone, or that is off with its reset not seen.
func (c reconciler) abandon(ctx context.Context, t teardown.Teardown, planned *pb.MachinePlan, chain teardown.Chain) (bool, error) {
	machine, err := query.Lookup(store.Shared(ctx), c, resources.NewMachine, planned.Id)
	reset := chain.Resets[planned.Id]

	// Once its shutdown has begun, that step has the last word on a machine that is gone.
	gone := power.Is(machine, power.Gone) && reset.GetShutdown() == nil
	if err != nil || (chain.Debts[planned.Id] == nil && !gone && reset.GetInterrupted() == "") {
		return false, err
	}

	config, err := query.Lookup(ctx, c, resources.NewMachineConfig, planned.Id)
	if err != nil {
		return false, err
	}

	return true, job.Put(ctx, c.Job, teardown.NewDebt(planned.Id, c.incarnation), func(s *pb.DebtSpec) {
		s.Owed, s.Disks, s.Configured, s.Interrupted = true, teardown.OwnedIDs(planned), config.GetSent() != nil, reset.GetInterrupted()
		s.RequestedBy, s.KubernetesVersion = t.Request.GetRequestedBy(), c.cluster.TypedSpec().Value.KubernetesVersion
		s.After, s.SystemWipe, s.SystemVolumes = planned.Shutdown.GetAfter(), planned.SystemWipe, planned.SystemVolumes

		if gone {
			s.Gone = machine.Power.Detail
		}
	})
}

// reviewDebts comes before all else that the conductor does. It takes what is owed out of the cluster, so that it is not
// cleared with it, and drops the word on a machine that has answered or left since.
func (c reconciler) reviewDebts(ctx context.Context) error {
	debts, err := query.Specs(ctx, c, resources.NewDebt, query.InCluster(c.ID))

	for id, debt := range debts {
		machine, machineErr := query.Lookup(ctx, c, resources.NewMachine, id)
		member, memberErr := query.Find[*omni.ClusterMachine](ctx, c, id)

		switch err = cmp.Or(err, machineErr, memberErr); {
		case err != nil:
			return err
		case debt.Owed:
			err = c.handOver(ctx, id)
		case member == nil || (machine.GetModeSince().AsTime().After(debt.AbandonedAt.AsTime()) && !machine.GetRestored()):
			err = job.Remove(ctx, c.Job, resources.NewDebt(id))
		}
	}

	return err
}

func (c reconciler) handOver(ctx context.Context, machine string) error {
	parts, err := query.Children(ctx, c, query.OnMachine(machine), step.DebtTypes...)

	for _, part := range slices.DeleteFunc(parts, teardown.IsOwed) {
		err = cmp.Or(err, c.Modify(ctx, part, func(res resource.Resource) error {
			res.Metadata().Labels().Delete(omni.LabelCluster)
			res.Metadata().Labels().Set(resources.LabelTeardown, teardown.DebtTeardown)

			return nil
		}, controller.WithModifyNoOwner()))
	}

	return err
}
