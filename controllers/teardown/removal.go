package teardown

import (
	"context"
	"errors"
	"slices"

	"github.com/cosi-project/runtime/pkg/resource"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/mark"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// removeMachines takes machines and sets out of a living cluster.
func (c reconciler) removeMachines(ctx context.Context, known *underWay) error {
	if known != nil && known.planned == nil && len(c.leaving) == 0 {
		c.memory.Keep(c.Job, known)

		return nil
	}

	sets, err := query.List[*omni.MachineSet](ctx, query.NoCopy(c), query.InCluster(c.ID))
	if err != nil {
		return err
	}

	nodes, err := query.List[*omni.MachineSetNode](ctx, query.NoCopy(c), query.InCluster(c.ID))
	if err != nil {
		return err
	}

	leaving := map[string]*omni.MachineSetNode{}

	for _, node := range nodes {
		if object.IsTearingDown(node) {
			leaving[teardown.MachineTeardownID(node)] = node
		}
	}

	if len(leaving)+len(c.leaving) == 0 && !slices.ContainsFunc(sets, func(set *omni.MachineSet) bool { return object.IsTearingDown(set) }) {
		c.memory.Keep(c.Job, &underWay{})
	}

	for _, t := range c.leaving {
		err = errors.Join(err, c.syncRemoval(ctx, t, leaving[t.ID]))

		delete(leaving, t.ID)
	}

	for _, node := range nodes {
		if leaving[teardown.MachineTeardownID(node)] != nil {
			err = errors.Join(err, c.planRemoval(ctx, node))
		}
	}

	for _, set := range sets {
		if object.IsTearingDown(set) && !slices.ContainsFunc(nodes, func(n *omni.MachineSetNode) bool { return clusterspec.SetOf(n) == set.Metadata().ID() }) {
			err = errors.Join(err, c.whileLeaving(ctx, set, func(f *resource.Finalizers) { f.Remove(object.ChainFinalizer) }))
		}
	}

	return err
}

// planRemoval plans the teardown of a machine that has begun to leave. The plan follows the declarations only while it awaits approval.
func (c reconciler) planRemoval(ctx context.Context, node *omni.MachineSetNode) error {
	sync, err := query.LoadSyncState(ctx, query.NoCopy(c), c.ID)
	if err != nil {
		return err
	}

	t, err := query.LoadTeardown(ctx, c, teardown.MachineTeardownID(node))
	if err != nil {
		return err
	}

	report, err := query.Lookup(ctx, c, resources.NewTeardownReport, t.ID)
	if err != nil {
		return err
	}

	// Half a template would give the wrong plan.
	if report != nil || (sync.Open && t.FixedPlan() == nil) {
		return nil
	}

	planned, err := c.planner(t).Removal(ctx, t, node.Metadata().ID())
	if err != nil {
		return err
	}

	// The sync that has begun meanwhile causes another run.
	if current, err := sync.IsCurrent(ctx, query.NoCopy(c)); !current {
		return err
	}

	// It never became a member.
	if len(planned.Plan.Machines) == 0 {
		_, err = c.commit(ctx, node)

		if err != nil {
			return err
		}

		return job.Remove(ctx, c.Job, resources.NewTeardownRequest(t.ID))
	}

	fixed := t.Request.GetFixed() != nil

	if t.TeardownSpec = planned; !fixed && t.Approved() {
		return c.fix(ctx, t, planned)
	}

	return job.Put(ctx, c.Job, job.Inherit(resources.NewTeardown(t.ID), c.parent(t.ID, node.Metadata().ID())), func(s *pb.TeardownSpec) {
		s.Plan, s.Hooks, s.Fixed = planned.Plan, planned.Hooks, fixed
	})
}

// syncRemoval takes a machine's teardown one step further. The node is nil if the machine is no longer leaving.
func (c reconciler) syncRemoval(ctx context.Context, t teardown.Teardown, node *omni.MachineSetNode) error {
	if done, err := c.clearMachine(ctx, t); done || err != nil {
		return err
	}

	switch fixed := t.Request.GetFixed(); {
	case t.Cancelled:
	case node == nil:
		return c.cancel(ctx, t)
	case t.Frozen, t.Fixed && fixed != nil && proto.Equal(teardown.Fix(t.TeardownSpec), teardown.Fix(fixed)):
	case fixed != nil || t.Approved():
		// No step begins until the Teardown has the plan that its request has fixed.
		return c.planRemoval(ctx, node)
	default:
		if err := c.planRemoval(ctx, node); err != nil {
			return err
		}
	}

	return c.advance(ctx, t)
}

// cancel stops the steps of a machine that was put back. If it was cordoned, that is then undone.
func (c reconciler) cancel(ctx context.Context, t teardown.Teardown) error {
	if gone, err := step.ClearAll(ctx, c.Job, query.InTeardown(t.ID), step.OwnTypes); !gone {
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
func (c reconciler) freezeMachine(ctx context.Context, t teardown.Teardown) error {
	member, err := query.LoadMember(ctx, c, t.Plan.Machine)
	if err != nil {
		return err
	}

	if stopped, err := c.commit(ctx, member.Node); !stopped {
		return err
	}

	return c.freeze(ctx, t, []*clusterspec.Member{member})
}
