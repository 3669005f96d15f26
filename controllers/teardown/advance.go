package teardown

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cosi-project/runtime/pkg/resource"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/internal/fleet"
	"cleanslate.dev/cleanslate/internal/store"
)

// advance begins a teardown's current stage, or stores why it may not.
func (c conductor) advance(ctx context.Context, t fleet.Teardown) error {
	scope := fleet.InCluster(c.ID)
	if t.Plan.Machine != "" {
		scope = fleet.OnMachine(t.Plan.Machine)
	}

	chain, err := fleet.LoadChain(store.Shared(ctx), c, scope)
	if err != nil {
		return err
	}

	stage, open := t.Current(chain)

	switch {
	case !open && t.Cancelled:
		_, err = clearAll(ctx, c.Job, fleet.InTeardown(t.ID), []string{resources.TeardownType})

		return err
	case !open:
		return c.report(ctx, t, chain)
	}

	wait := c.gate(t, stage)

	if stage.Name == fleet.StepTurn && wait == nil {
		t.Started = true
	}

	if stage.Kind == fleet.KindGate || wait != nil || t.Blocker != nil || t.HeldBy != nil {
		err = job.Change(ctx, c.Job, resources.NewTeardown, t.ID, func(s *pb.TeardownSpec) {
			s.Blocker, s.HeldBy, s.Started = job.Blocker(s.Blocker, wait), nil, s.Started || t.Started

			if stage.Name == fleet.StepHolds {
				s.HeldBy = t.Holding()
			}
		})
	}

	if err != nil || wait != nil {
		return err
	}

	// A machine that leaves is cordoned first, so that no pod returns to it.
	if stage.Kind != fleet.KindGate && stage.Name != fleet.StepCordon && !t.Cancelled {
		err = c.powerOn(ctx, t, chain)
	}

	return cmp.Or(err, c.begin(ctx, t, stage, chain))
}

// gate returns what keeps a stage from beginning or ending, other than its own work.
func (c conductor) gate(t fleet.Teardown, stage fleet.Stage) error {
	switch {
	case t.Cancelled:
		return nil
	case t.Paused():
		return errPaused(c.ID, t)
	case t.Plan.Machine != "" && fleet.IsLocked(c.cluster):
		return job.Wait("the cluster to be unlocked", "omnictl cluster unlock "+c.ID)
	case stage.Name == fleet.StepApproval:
		return job.Wait("approval, since the machine has disks to lose",
			fmt.Sprintf("cleanslate teardown approve %s %s; or put the machine back and sync", c.ID, t.Plan.Machine))
	case stage.Name == fleet.StepHolds:
		return job.Wait("holds to be released: "+strings.Join(t.Holding(), ", "), amending(t, "release", c.ID, t.Holding()[0]))
	}

	if stage.Name == fleet.StepTurn && t.Ahead(c.leaving) != "" {
		return job.Wait("machine "+t.Ahead(c.leaving)+" to have left", "see that machine's steps")
	}

	return nil
}

func (c conductor) begin(ctx context.Context, t fleet.Teardown, stage fleet.Stage, chain fleet.Chain) error {
	parent := c.parent(t.ID, t.Plan.Machine)

	switch stage.Kind {
	case fleet.KindFreeze:
		return c.freezeMachine(ctx, t)
	case fleet.KindHook:
		hook := resources.NewHookRun(t.StepID(stage.Name))
		*fleet.Value(hook) = pb.HookRunSpec{Step: &pb.Step{}, Name: strings.TrimPrefix(stage.Name, fleet.HookPrefix)}

		return step.Start(ctx, c.Job, hook, parent)
	case fleet.KindNode:
		node := resources.NewNodeStep(t.StepID(stage.Name))
		*fleet.Value(node) = pb.NodeStepSpec{Step: &pb.Step{}, Action: stage.Name}

		return step.Start(ctx, c.Job, node, parent)
	case fleet.KindStorage:
		storage := resources.NewStorageFinalizer(t.ID)
		*fleet.Value(storage) = pb.StorageFinalizerSpec{Step: &pb.Step{}, Policy: t.Storage()}

		return step.Start(ctx, c.Job, storage, parent)
	case fleet.KindMachines:
		return c.advanceMachines(ctx, t, chain)
	default:
		return nil
	}
}

func (c conductor) advanceMachines(ctx context.Context, t fleet.Teardown, chain fleet.Chain) error {
	var err error

	// A worker that reboots needs a control plane to get its API back, so the control planes go last.
	workersLeft := slices.ContainsFunc(t.Plan.Machines, func(m *pb.MachinePlan) bool { return !m.ControlPlane && !chain.IsThrough(m) })

	for _, machine := range t.Plan.Machines {
		if chain.IsThrough(machine) {
			continue
		}

		c.Following++

		switch abandoned, abandonErr := c.abandon(ctx, t, machine, chain); {
		case abandoned || abandonErr != nil:
			err = cmp.Or(err, abandonErr)
		case !machine.ControlPlane || !workersLeft:
			err = cmp.Or(err, wipeAndReset(ctx, c.Job, c.parent(t.ID, machine.Id), &pb.MachineResetSpec{
				Disks: fleet.OwnedIDs(machine), Policy: machine.Shutdown, ProviderId: machine.ProviderId,
				SystemWipe: machine.SystemWipe, SystemVolumes: machine.SystemVolumes,
			}, chain))
		}
	}

	return err
}

// wipeAndReset starts the next steps of one machine.
func wipeAndReset(ctx context.Context, j *job.Job, parent resource.Resource, spec *pb.MachineResetSpec, chain fleet.Chain) error {
	if wiped, err := step.Wipe(ctx, j, parent, spec.Disks, chain); !wiped || chain.Resets[parent.Metadata().ID()] != nil {
		return err
	}

	reset := resources.NewMachineReset(parent.Metadata().ID())
	reset.TypedSpec().Value, spec.Step = spec, &pb.Step{}

	return step.Start(ctx, j, reset, parent)
}
