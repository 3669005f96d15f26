package teardown

import (
	"cmp"
	"context"
	"slices"

	"github.com/cosi-project/runtime/pkg/resource"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/fleet"
	"cleanslate.dev/cleanslate/internal/mark"
	"cleanslate.dev/cleanslate/internal/store"
)

// shrink takes machines and sets out of a living cluster.
func (c conductor) shrink(ctx context.Context) error {
	sets, setsErr := fleet.List[*omni.MachineSet](ctx, c, fleet.InCluster(c.ID))
	nodes, nodesErr := fleet.List[*omni.MachineSetNode](ctx, c, fleet.InCluster(c.ID))

	err := cmp.Or(setsErr, nodesErr)
	if err != nil {
		return err
	}

	leaving := map[string]*omni.MachineSetNode{}

	for _, node := range nodes {
		if fleet.Leaving(node) {
			leaving[fleet.TeardownID(node)] = node
		}
	}

	for _, t := range c.leaving {
		err = cmp.Or(err, c.tend(ctx, t, leaving[t.ID]))

		delete(leaving, t.ID)
	}

	for _, node := range nodes {
		if leaving[fleet.TeardownID(node)] != nil {
			err = cmp.Or(err, c.open(ctx, node))
		}
	}

	for _, set := range sets {
		if fleet.Leaving(set) && !slices.ContainsFunc(nodes, func(n *omni.MachineSetNode) bool { return fleet.SetOf(n) == set.Metadata().ID() }) {
			err = cmp.Or(err, c.whileLeaving(ctx, set, func(f *resource.Finalizers) { f.Remove(fleet.ChainFinalizer) }))
		}
	}

	return err
}

// open plans the teardown of a machine that has begun to leave. The plan follows the declarations only while it awaits approval.
func (c conductor) open(ctx context.Context, node *omni.MachineSetNode) error {
	before, syncErr := fleet.Find[*resources.TemplateSync](store.Shared(ctx), c, c.ID)
	t, teardownErr := fleet.LoadTeardown(ctx, c, fleet.TeardownID(node))
	report, reportErr := fleet.Lookup(ctx, c, resources.NewTeardownReport, t.ID)

	// Half a template would give the wrong plan.
	if err := cmp.Or(syncErr, teardownErr, reportErr); err != nil || report != nil || (fleet.Value(before).GetOpen() && t.FixedPlan() == nil) {
		return err
	}

	planned, err := c.planner(t).Removal(ctx, t, node.Metadata().ID())
	if err != nil {
		return err
	}

	// The sync that has begun meanwhile causes another run.
	after, err := fleet.Find[*resources.TemplateSync](store.Shared(ctx), c, c.ID)
	if err != nil || (after != nil && (before == nil || !after.Metadata().Version().Equal(before.Metadata().Version()))) {
		return err
	}

	// It never became a member.
	if len(planned.Plan.Machines) == 0 {
		_, err = c.commit(ctx, node)

		return cmp.Or(err, job.Remove(ctx, c.Job, resources.NewTeardownRequest(t.ID)))
	}

	fixed := t.Request.GetFixed() != nil

	if t.TeardownSpec = planned; !fixed && t.Approved() {
		return c.fix(ctx, t, planned)
	}

	return job.Put(ctx, c.Job, job.Inherit(resources.NewTeardown(t.ID), c.parent(t.ID, node.Metadata().ID())), func(s *pb.TeardownSpec) {
		s.Plan, s.Hooks, s.Fixed = planned.Plan, planned.Hooks, fixed
	})
}

// tend takes a machine's teardown one step further. The node is nil if the machine is no longer leaving.
func (c conductor) tend(ctx context.Context, t fleet.Teardown, node *omni.MachineSetNode) error {
	if done, err := c.clearMachine(ctx, t); done || err != nil {
		return err
	}

	switch fixed := t.Request.GetFixed(); {
	case t.Cancelled:
	case node == nil:
		return c.cancel(ctx, t)
	case t.Frozen, t.Fixed && fixed != nil && proto.Equal(fleet.Fix(t.TeardownSpec), fleet.Fix(fixed)):
	case fixed != nil || t.Approved():
		// No step begins until the Teardown has the plan that its request has fixed.
		return c.open(ctx, node)
	default:
		if err := c.open(ctx, node); err != nil {
			return err
		}
	}

	return c.advance(ctx, t)
}

// cancel stops the steps of a machine that was put back. If it was cordoned, that is then undone.
func (c conductor) cancel(ctx context.Context, t fleet.Teardown) error {
	if gone, err := clearAll(ctx, c.Job, fleet.InTeardown(t.ID), ownSteps); !gone {
		return err
	}

	// An operator who gave up on it meant this teardown.
	if err := job.Remove(ctx, c.Job, resources.NewDebt(t.Plan.Machine)); err != nil {
		return err
	}

	if err := job.Change(ctx, c.Job, resources.NewMachine, t.Plan.Machine, func(m *pb.MachineSpec) { mark.Renew(m.Claim) }); err != nil {
		return err
	}

	if !t.Plan.Machines[0].Joined || (t.TakesTurns() && !t.Started) {
		return job.Remove(ctx, c.Job, resources.NewTeardown(t.ID))
	}

	return job.Change(ctx, c.Job, resources.NewTeardown, t.ID, func(s *pb.TeardownSpec) { s.Cancelled = true })
}

// freezeMachine stops the provisioning of a machine, and then makes its plan final.
func (c conductor) freezeMachine(ctx context.Context, t fleet.Teardown) error {
	member, err := fleet.LoadMember(ctx, c, t.Plan.Machine)
	if err != nil {
		return err
	}

	if stopped, err := c.commit(ctx, member.Node); !stopped {
		return err
	}

	return c.freeze(ctx, t, []*fleet.Member{member})
}
