package teardown

import (
	"cmp"
	"context"
	"fmt"

	"github.com/cosi-project/runtime/pkg/safe"
	"go.uber.org/zap"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/service/plan"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// planner plans a teardown that takes effect without anybody having been shown this plan.
func (c reconciler) planner(t teardown.Teardown) plan.Planner {
	return plan.Planner{Reader: c, Agents: c.agents, Unseen: t.Request.GetConfirmed() == nil}
}

// fix stores the plan that a teardown carries out, unless one has been approved meanwhile.
func (c reconciler) fix(ctx context.Context, t teardown.Teardown, planned *pb.TeardownSpec) error {
	return job.Put(ctx, c.Job, job.Inherit(resources.NewTeardownRequest(t.ID), c.parent(t.ID, "")), func(s *pb.TeardownRequestSpec) {
		s.Fixed = cmp.Or(s.Fixed, teardown.Fix(planned))
	})
}

// freeze makes a fixed plan final, once provisioning has let go of its members, and has their OwnedDisks say what it says.
func (c reconciler) freeze(ctx context.Context, t teardown.Teardown, members []*clusterspec.Member) error {
	frozen, err := c.planner(t).Freeze(ctx, t.Request.Fixed, members)
	if err != nil {
		return err
	}

	for _, machine := range frozen.Plan.Machines {
		if err = c.ownAsPlanned(ctx, machine); err != nil {
			return fmt.Errorf("storing the planned disks of machine %s: %w", machine.Id, err)
		}
	}

	c.Log().Info("teardown frozen", zap.String("cluster", c.ID), zap.String("machine", frozen.Plan.Machine), zap.String("teardown", t.ID))

	return job.Put(ctx, c.Job, job.Inherit(resources.NewTeardown(t.ID), c.parent(t.ID, frozen.Plan.Machine)), func(s *pb.TeardownSpec) {
		s.Plan, s.Hooks, s.Fixed, s.Frozen = frozen.Plan, frozen.Hooks, true, true
	})
}

// ownAsPlanned is needed because the steps read OwnedDisks, and the binding lags behind the declarations that a plan was made from.
func (c reconciler) ownAsPlanned(ctx context.Context, machine *pb.MachinePlan) error {
	member, err := safe.ReaderGetByID[*omni.ClusterMachine](ctx, query.NoCopy(c), machine.Id)
	if err != nil {
		return err
	}

	for _, planned := range teardown.ToWipe(machine) {
		err = job.Put(ctx, c.Job, job.Inherit(resources.NewOwnedDisk(planned.OwnedDisk), member), func(s *pb.OwnedDiskSpec) {
			if !teardown.IsPlannedDisk(s, planned) {
				*s = pb.OwnedDiskSpec{Machine: machine.Id, Entry: planned.Entry, Identity: planned.Identity}
			}

			if s.Wipe, s.Provisional = planned.Wipe, false; s.PlannedMechanism == pb.WipeMechanism_WIPE_MECHANISM_UNSPECIFIED {
				s.PlannedMechanism, s.PlannedGeneration = planned.Mechanism, s.Generation
			}
		})
		if err != nil {
			return err
		}
	}

	return nil
}
