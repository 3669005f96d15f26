package teardown

import (
	"cmp"
	context "context"
	"fmt"
	"slices"
	"strings"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/state/query"
	"cleanslate.dev/cleanslate/internal/state/store"
)

// advance begins a teardown's current stage, or stores why it may not.
func (c reconciler) advance(ctx context.Context, t teardown.Teardown) error {
	scope := query.InCluster(c.ID)
	if t.Plan.Machine != "" {
		scope = query.OnMachine(t.Plan.Machine)
	}

	chain, err := query.LoadChain(store.Shared(ctx), c, scope)
	if err != nil {
		return err
	}

	stage, open := t.Current(chain)

	switch {
	case !open && t.Cancelled:
		_, err = step.ClearAll(ctx, c.Job, query.InTeardown(t.ID), []string{resources.TeardownType})

		return err
	case !open:
		return c.report(ctx, t, chain)
	}

	wait := c.gate(t, stage)

	if stage.Name == teardown.StepTurn && wait == nil {
		t.Started = true
	}

	if stage.Kind == teardown.KindGate || wait != nil || t.Blocker != nil || t.HeldBy != nil {
		err = job.Change(ctx, c.Job, resources.NewTeardown, t.ID, func(s *pb.TeardownSpec) {
			s.Blocker, s.HeldBy, s.Started = job.Blocker(s.Blocker, wait), nil, s.Started || t.Started

			if stage.Name == teardown.StepHolds {
				s.HeldBy = t.Holding()
			}
		})
	}

	if err != nil || wait != nil {
		return err
	}

	// A machine that leaves is cordoned first, so that no pod returns to it.
	if stage.Kind != teardown.KindGate && stage.Name != teardown.StepCordon && !t.Cancelled {
		err = c.powerOn(ctx, t, chain)
	}

	return cmp.Or(err, c.begin(ctx, t, stage, chain))
}

// gate returns what keeps a stage from beginning or ending, other than its own work.
func (c reconciler) gate(t teardown.Teardown, stage teardown.Step) error {
	switch {
	case t.Cancelled:
		return nil
	case t.Paused():
		return step.ErrPaused(c.ID, t)
	case t.Plan.Machine != "" && clusterspec.IsLocked(c.cluster):
		return job.Wait("the cluster to be unlocked", "omnictl cluster unlock "+c.ID)
	case stage.Name == teardown.StepApproval:
		return job.Wait("approval, since the machine has disks to lose",
			fmt.Sprintf("cleanslate teardown approve %s %s; or put the machine back and sync", c.ID, t.Plan.Machine))
	case stage.Name == teardown.StepHolds:
		return job.Wait("holds to be released: "+strings.Join(t.Holding(), ", "), step.Amending(t, "release", c.ID, t.Holding()[0]))
	}

	if stage.Name == teardown.StepTurn && t.Ahead(c.leaving) != "" {
		return job.Wait("machine "+t.Ahead(c.leaving)+" to have left", "see that machine's steps")
	}

	return nil
}

func (c reconciler) begin(ctx context.Context, t teardown.Teardown, stage teardown.Step, chain teardown.Chain) error {
	parent := c.parent(t.ID, t.Plan.Machine)

	switch stage.Kind {
	case teardown.KindFreeze:
		return c.freezeMachine(ctx, t)
	case teardown.KindHook:
		hook := resources.NewHookRun(t.StepID(stage.Name))
		*object.Spec(hook) = pb.HookRunSpec{Step: &pb.Step{}, Name: strings.TrimPrefix(stage.Name, teardown.HookPrefix)}

		return step.Start(ctx, c.Job, hook, parent)
	case teardown.KindNode:
		node := resources.NewNodeStep(t.StepID(stage.Name))
		*object.Spec(node) = pb.NodeStepSpec{Step: &pb.Step{}, Action: stage.Name}

		return step.Start(ctx, c.Job, node, parent)
	case teardown.KindStorage:
		storage := resources.NewStorageFinalizer(t.ID)
		*object.Spec(storage) = pb.StorageFinalizerSpec{Step: &pb.Step{}, Policy: t.Storage()}

		return step.Start(ctx, c.Job, storage, parent)
	case teardown.KindMachines:
		return c.advanceMachines(ctx, t, chain)
	default:
		return nil
	}
}

func (c reconciler) advanceMachines(ctx context.Context, t teardown.Teardown, chain teardown.Chain) error {
	var err error

	// A worker that reboots needs a control plane to get its API back, so the control planes go last.
	workersLeft := slices.ContainsFunc(t.Plan.Machines, func(m *pb.MachinePlan) bool { return !m.ControlPlane && !chain.IsDone(m) })

	for _, machine := range t.Plan.Machines {
		if chain.IsDone(machine) {
			continue
		}

		c.Following++

		switch abandoned, abandonErr := c.abandon(ctx, t, machine, chain); {
		case abandoned || abandonErr != nil:
			err = cmp.Or(err, abandonErr)
		case !machine.ControlPlane || !workersLeft:
			err = cmp.Or(err, step.WipeAndReset(ctx, c.Job, c.parent(t.ID, machine.Id), &pb.MachineResetSpec{
				Disks: teardown.OwnedIDs(machine), Policy: machine.Shutdown, ProviderId: machine.ProviderId,
				SystemWipe: machine.SystemWipe, SystemVolumes: machine.SystemVolumes,
			}, chain))
		}
	}

	return err
}
