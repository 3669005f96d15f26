// Package teardown is the chain that releases volumes, wipes disks and resets machines: those of a cluster that is
// deleted, or of one machine that leaves it.
package teardown

import (
	"context"
	"slices"

	"github.com/cosi-project/runtime/pkg/controller"
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/infra/wipeagent"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// NewController returns the controller that starts each step of a teardown when its time has come, and lets the
// cluster or machine go when all have finished. It never touches a machine itself.
func NewController(agents *wipeagent.Builds) *job.Controller {
	written := slices.Concat(clusterspec.Attachments, query.ChainReads, []resource.Type{
		omni.MachineSetType, omni.MachineSetNodeType, resources.TemplateSyncType,
		resources.TeardownRequestType, resources.TeardownType, resources.TeardownReportType,
	})

	var memory job.Memory[underWay]

	return job.New(job.Spec{
		Name:          "Teardown",
		Keys:          []resource.Type{omni.ClusterType, resources.IncarnationType},
		Triggers:      job.On(job.ItsCluster, written...).With(job.ItsCluster, omni.ClusterMachineType).With(itsDependant, resources.MachineType),
		Outputs:       append(written, omni.ClusterType, resources.MachineType),
		Run:           func(ctx context.Context, j *job.Job) error { return reconcile(ctx, j, agents, &memory) },
		StateOnly:     true,
		ClusterScoped: true,
		Urgent:        true,
	})
}

// reconciler is one run for one cluster. All of a cluster's teardowns share it, so none races another.
type reconciler struct {
	*job.Job

	agents      *wipeagent.Builds
	memory      *job.Memory[underWay]
	cluster     *omni.Cluster
	incarnation *resources.Incarnation
	// leaving has the teardowns of single machines.
	leaving []teardown.Teardown
}

func reconcile(ctx context.Context, j *job.Job, agents *wipeagent.Builds, memory *job.Memory[underWay]) error {
	known := memory.Take(j)

	cluster, err := query.Find[*omni.Cluster](ctx, j, j.ID)
	if err != nil {
		return err
	}

	incarnation, err := query.Find[*resources.Incarnation](ctx, j, j.ID)
	if err != nil {
		return err
	}

	if cluster == nil || incarnation == nil ||
		!cluster.Metadata().Finalizers().Has(object.ChainFinalizer) {
		return nil
	}

	whole, err := query.LoadTeardown(ctx, query.NoCopy(j), object.Spec(incarnation).Id)
	if err != nil {
		return err
	}

	report, err := query.Lookup(ctx, query.NoCopy(j), resources.NewTeardownReport, whole.ID)
	if err != nil {
		return err
	}

	all, err := query.Teardowns(ctx, query.NoCopy(j), j.ID)
	if err != nil {
		return err
	}

	c := reconciler{Job: j, agents: agents, memory: memory, cluster: cluster, incarnation: incarnation}
	c.leaving = slices.DeleteFunc(all, func(t teardown.Teardown) bool { return t.ID == whole.ID })

	// A run changes these. The whole cluster's, which is large, it only reads.
	for i, t := range c.leaving {
		c.leaving[i].TeardownSpec = proto.CloneOf(t.TeardownSpec)
	}

	switch err := c.reviewDebts(ctx); {
	case err != nil:
		return err
	case !object.IsTearingDown(cluster) && whole.Request == nil:
		return c.removeMachines(ctx, known)
	case !object.IsTearingDown(cluster):
		_, err = job.TeardownAndDestroy(ctx, j, cluster)

		return err
	case report != nil:
		return c.clearCluster(ctx)
	case whole.TeardownSpec == nil:
		return c.freezeCluster(ctx, whole)
	}

	if superseded, err := c.supersede(ctx, whole); !superseded {
		return err
	}

	if done, err := c.advanceChanged(ctx, whole, known); done || err != nil {
		return err
	}

	return c.advance(ctx, whole)
}

// parent returns what the resources of a teardown take their labels from.
func (c reconciler) parent(teardown, machine string) resource.Resource {
	parent := job.Inherit(omni.NewClusterMachine(machine), c.incarnation)
	parent.Metadata().Labels().Set(resources.LabelTeardown, teardown)

	if machine != "" {
		parent.Metadata().Labels().Set(resources.LabelMachine, machine)
	}

	return parent
}

// whileLeaving changes the finalizers of a set or node, unless it has been put back.
func (c reconciler) whileLeaving(ctx context.Context, res resource.Resource, change func(*resource.Finalizers)) error {
	// Modify would create a resource that has gone, from the very value that it is given.
	res = res.DeepCopy()
	err := c.Modify(ctx, res, func(stored resource.Resource) error {
		if stored == res || !stored.Metadata().Version().Equal(res.Metadata().Version()) {
			return job.ErrAgain
		}

		change(stored.Metadata().Finalizers())

		return nil
	}, controller.WithModifyNoOwner(), controller.WithExpectedPhase(resource.PhaseTearingDown))
	if state.IsPhaseConflictError(err) {
		return job.ErrAgain
	}

	return err
}

// commit ends the time in which a leaving machine can be put back, and tells whether provisioning has let go of it.
func (c reconciler) commit(ctx context.Context, node *omni.MachineSetNode) (bool, error) {
	if finalizers := node.Metadata().Finalizers(); !finalizers.Has(object.CommittedFinalizer) {
		if !finalizers.Has(object.MembershipFinalizer) {
			return false, nil
		}

		return false, c.whileLeaving(ctx, node, func(f *resource.Finalizers) { f.Add(object.CommittedFinalizer) })
	}

	member, err := query.Find[*omni.ClusterMachine](ctx, query.NoCopy(c), node.Metadata().ID())
	if member == nil {
		return false, err
	}

	finalizers := member.Metadata().Finalizers()

	return object.IsTearingDown(member) && !finalizers.Has(object.BindingFinalizer) && !finalizers.Has(object.ConfigFinalizer), nil
}

// freezeCluster fixes the plan if none was approved, and stops provisioning.
func (c reconciler) freezeCluster(ctx context.Context, t teardown.Teardown) error {
	if t.Request.GetFixed() == nil && !t.Request.GetForget() {
		planned, err := c.planner(t).Deletion(ctx, t, c.cluster)
		if err != nil {
			return err
		}

		return c.fix(ctx, t, planned)
	}

	for _, leaving := range c.leaving {
		if done, err := c.clearMachine(ctx, leaving); done || err != nil {
			return err
		}
	}

	nodes, err := query.List[*omni.MachineSetNode](ctx, query.NoCopy(c), query.InCluster(c.ID))
	still := true

	for _, node := range nodes {
		stopped := false

		if err == nil && object.IsTearingDown(node) {
			stopped, err = c.commit(ctx, node)
		} else if err == nil {
			_, err = job.TeardownAndDestroy(ctx, c.Job, node)
		}

		still = still && stopped
	}

	if err != nil || !still {
		return err
	}

	if t.Request.GetForget() {
		return c.reportForgotten(ctx, t)
	}

	members, err := query.Members(ctx, query.NoCopy(c), c.cluster)
	if err != nil {
		return err
	}

	return c.freeze(ctx, t, members)
}

// supersede ends the teardowns of single machines. What they have done to disks, the cluster's takes over.
func (c reconciler) supersede(ctx context.Context, whole teardown.Teardown) (bool, error) {
	for _, t := range c.leaving {
		steps, err := query.Children(ctx, c, query.InTeardown(t.ID), step.DiskTypes...)
		if err != nil {
			return false, err
		}

		if err = c.relabel(ctx, steps, func(labels *resource.Labels) { labels.Set(resources.LabelTeardown, whole.ID) }); err != nil {
			return false, err
		}

		if _, err = step.ClearAll(ctx, c.Job, query.InTeardown(t.ID), step.OwnTypes, step.TeardownTypes); err != nil {
			return false, err
		}
	}

	return len(c.leaving) == 0, nil
}
