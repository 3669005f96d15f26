package teardown

import (
	"context"
	"fmt"

	"github.com/cosi-project/runtime/pkg/controller"
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/gen/xslices"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// itsDependant maps a machine to the cluster that has abandoned it, or that it is a member of and is off.
func itsDependant(ctx context.Context, r query.Reader, md *resource.Metadata) ([]resource.ID, error) {
	debt, err := query.Lookup(ctx, r, resources.NewDebt, md.ID())
	if err != nil {
		return nil, err
	}

	machine, err := query.Lookup(ctx, query.NoCopy(r), resources.NewMachine, md.ID())
	if err != nil {
		return nil, err
	}

	switch {
	case debt.GetRequested():
		return nil, nil
	case debt != nil:
		return []resource.ID{debt.Cluster}, nil
	case power.IsOff(machine):
		return job.ItsCluster(ctx, r, md)
	default:
		return nil, nil
	}
}

// abandon ends a teardown's wait for a machine, and not what the machine is owed. It does so, and says so, for one
// that an operator gave up on, that is gone, or that is off with its reset not seen.
func (c reconciler) abandon(ctx context.Context, t teardown.Teardown, planned *pb.MachinePlan, chain teardown.Chain) (bool, error) {
	machine, err := query.Lookup(ctx, query.NoCopy(c), resources.NewMachine, planned.Id)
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

	return true, job.Put(ctx, c.Job, teardown.NewDebt(planned.Id, c.incarnation, c.Now()), func(s *pb.DebtSpec) {
		s.Owed, s.Disks, s.Configured, s.Interrupted = true, teardown.OwnedIDs(planned), config.GetSent() != nil, reset.GetInterrupted()
		s.RequestedBy, s.KubernetesVersion = t.Request.GetRequestedBy(), c.cluster.TypedSpec().Value.KubernetesVersion
		s.After, s.SystemWipe, s.SystemVolumes = planned.Shutdown.GetAfter(), planned.SystemWipe, planned.SystemVolumes

		if gone {
			s.Gone = machine.Power.Detail
		}
	})
}

// reviewDebts comes before all else that the controller does. It takes what is owed out of the cluster, so that it is not
// cleared with it, and cancels the abandoning of a machine that has answered or left since.
func (c reconciler) reviewDebts(ctx context.Context) error {
	debts, err := query.Specs(ctx, c, resources.NewDebt, query.InCluster(c.ID))
	if err != nil {
		return err
	}

	for id, debt := range debts {
		if err = c.reviewDebt(ctx, id, debt); err != nil {
			return fmt.Errorf("reviewing what machine %s is owed: %w", id, err)
		}
	}

	return nil
}

func (c reconciler) reviewDebt(ctx context.Context, id string, debt *pb.DebtSpec) error {
	if debt.Owed {
		return c.handOver(ctx, id)
	}

	machine, err := query.Lookup(ctx, c, resources.NewMachine, id)
	if err != nil {
		return err
	}

	member, err := query.Find[*omni.ClusterMachine](ctx, c, id)
	if err != nil {
		return err
	}

	if member == nil || (machine.GetModeSince().AsTime().After(debt.AbandonedAt.AsTime()) && !machine.GetRestored()) {
		return job.Remove(ctx, c.Job, resources.NewDebt(id))
	}

	return nil
}

func (c reconciler) handOver(ctx context.Context, machine string) error {
	parts, err := query.Children(ctx, c, query.OnMachine(machine), step.DebtTypes...)
	if err != nil {
		return err
	}

	return c.relabel(ctx, xslices.Filter(parts, teardown.IsClusters), func(labels *resource.Labels) {
		labels.Delete(omni.LabelCluster)
		labels.Set(resources.LabelTeardown, teardown.DebtTeardown)
	})
}

func (c reconciler) relabel(ctx context.Context, all []resource.Resource, change func(*resource.Labels)) error {
	for _, res := range all {
		err := c.Modify(ctx, res, func(stored resource.Resource) error {
			change(stored.Metadata().Labels())

			return nil
		}, controller.WithModifyNoOwner())
		if err != nil {
			return fmt.Errorf("relabelling %s: %w", object.Name(res.Metadata()), err)
		}
	}

	return nil
}
