package teardown

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/cosi-project/runtime/pkg/safe"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/fleet"
)

// planner plans a teardown that takes effect without anybody having been shown this plan.
func (c conductor) planner(t fleet.Teardown) fleet.Planner {
	return fleet.Planner{Reader: c, Programs: c.programs, Unseen: t.Request.GetConfirmed() == nil}
}

// fix stores the plan that a teardown carries out, unless one has been approved meanwhile.
func (c conductor) fix(ctx context.Context, t fleet.Teardown, planned *pb.TeardownSpec) error {
	return job.Put(ctx, c.Job, job.Inherit(resources.NewTeardownRequest(t.ID), c.parent(t.ID, "")), func(s *pb.TeardownRequestSpec) {
		s.Fixed = cmp.Or(s.Fixed, fleet.Fix(planned))
	})
}

// freeze makes a fixed plan final, once provisioning has let go of its members, and has their OwnedDisks say what it says.
func (c conductor) freeze(ctx context.Context, t fleet.Teardown, members []*fleet.Member) error {
	frozen, err := c.planner(t).Freeze(ctx, t.Request.Fixed, members)
	if err != nil {
		return err
	}

	for _, machine := range frozen.Plan.Machines {
		if err = c.ownAsPlanned(ctx, machine); err != nil {
			return fmt.Errorf("storing the planned disks of machine %s: %w", machine.Id, err)
		}
	}

	return job.Put(ctx, c.Job, job.Inherit(resources.NewTeardown(t.ID), c.parent(t.ID, frozen.Plan.Machine)), func(s *pb.TeardownSpec) {
		s.Plan, s.Hooks, s.Fixed, s.Frozen = frozen.Plan, frozen.Hooks, true, true
	})
}

// ownAsPlanned is needed because the steps read OwnedDisks, and the binding lags behind the declarations that a plan was made from.
func (c conductor) ownAsPlanned(ctx context.Context, machine *pb.MachinePlan) error {
	member, err := safe.ReaderGetByID[*omni.ClusterMachine](ctx, c, machine.Id)
	if err != nil {
		return err
	}

	for _, planned := range fleet.ToWipe(machine) {
		err = job.Put(ctx, c.Job, job.Inherit(resources.NewOwnedDisk(planned.OwnedDisk), member), func(s *pb.OwnedDiskSpec) {
			if !fleet.IsPlannedDisk(s, planned) {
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

// checkMechanism keeps Talos's weaker wipe from taking the place of the cleanslate-wipe that a plan showed. The obstacle is why
// that cannot run, if it cannot. A rebind of any of the machine's disks is the consent.
func checkMechanism(chain fleet.Chain, owed []string, obstacle error) error {
	promised := slices.IndexFunc(owed, func(id string) bool {
		mechanism := chain.Owned[id].GetPlannedMechanism()

		return mechanism == pb.WipeMechanism_WIPE_MECHANISM_PROGRAM_QUICK || mechanism == pb.WipeMechanism_WIPE_MECHANISM_PROGRAM_FULL
	})

	if obstacle == nil || promised < 0 {
		return nil
	}

	for _, owned := range chain.Owned {
		if owned.PlannedMechanism != pb.WipeMechanism_WIPE_MECHANISM_UNSPECIFIED && owned.Generation != owned.PlannedGeneration {
			return nil
		}
	}

	return job.Refused(fmt.Errorf("the plan has cleanslate-wipe wipe its disks, which cannot run any more: %w", obstacle), wayOutRefused(owed[promised]))
}
