// Package teardown is the chain that releases volumes, wipes disks and resets machines: those of a cluster that is
// deleted, or of one machine that leaves it.
package teardown

import (
	"cmp"
	"context"
	"slices"

	"github.com/cosi-project/runtime/pkg/controller"
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/fleet"
	"cleanslate.dev/cleanslate/internal/program"
	"cleanslate.dev/cleanslate/internal/store"
)

// NewConductor returns the controller that starts each step of a teardown when its time has come, and lets the
// cluster or machine go when all have finished. It never touches a machine itself.
func NewConductor(programs *program.Set) *job.Controller {
	written := slices.Concat(fleet.Attachments, fleet.ChainReads, []resource.Type{
		omni.MachineSetType, omni.MachineSetNodeType, resources.TemplateSyncType,
		resources.TeardownRequestType, resources.TeardownType, resources.TeardownReportType,
	})

	return job.New(job.Spec{
		Name:     "Teardown",
		Keys:     []resource.Type{omni.ClusterType, resources.IncarnationType},
		Triggers: job.On(job.ItsCluster, written...).With(job.ItsCluster, omni.ClusterMachineType).With(itsDependant, resources.MachineType),
		Reads:    []resource.Type{resources.DiskBindingType, resources.MachineConfigType},
		Outputs:  append(written, omni.ClusterType, resources.MachineType),
		Run:      func(ctx context.Context, j *job.Job) error { return conduct(ctx, j, programs) },
		Inward:   true,
		Wide:     true,
	})
}

// conductor is one run for one cluster. All of a cluster's teardowns share it, so none races another.
type conductor struct {
	*job.Job

	programs    *program.Set
	cluster     *omni.Cluster
	incarnation *resources.Incarnation
	// leaving has the teardowns of single machines.
	leaving []fleet.Teardown
}

func conduct(ctx context.Context, j *job.Job, programs *program.Set) error {
	cluster, clusterErr := fleet.Find[*omni.Cluster](ctx, j, j.ID)
	incarnation, incarnationErr := fleet.Find[*resources.Incarnation](ctx, j, j.ID)

	if err := cmp.Or(clusterErr, incarnationErr); err != nil || cluster == nil || incarnation == nil ||
		!cluster.Metadata().Finalizers().Has(fleet.ChainFinalizer) {
		return err
	}

	whole, wholeErr := fleet.LoadTeardown(store.Shared(ctx), j, fleet.Value(incarnation).Id)
	report, reportErr := fleet.Lookup(store.Shared(ctx), j, resources.NewTeardownReport, whole.ID)
	all, allErr := fleet.Teardowns(store.Shared(ctx), j, j.ID)

	c := conductor{Job: j, programs: programs, cluster: cluster, incarnation: incarnation}
	c.leaving = slices.DeleteFunc(all, func(t fleet.Teardown) bool { return t.ID == whole.ID })

	// A run changes these. The whole cluster's, which is large, it only reads.
	for i, t := range c.leaving {
		c.leaving[i].TeardownSpec = proto.CloneOf(t.TeardownSpec)
	}

	switch err := cmp.Or(wholeErr, reportErr, allErr, c.reviewDebts(ctx)); {
	case err != nil:
		return err
	case !fleet.Leaving(cluster) && whole.Request == nil:
		return c.shrink(ctx)
	case !fleet.Leaving(cluster):
		_, err = job.Dismiss(ctx, j, cluster)

		return err
	case report != nil:
		return c.clearCluster(ctx)
	case whole.TeardownSpec == nil:
		return c.freezeCluster(ctx, whole)
	}

	if superseded, err := c.supersede(ctx, whole); !superseded {
		return err
	}

	return c.advance(ctx, whole)
}

// parent returns what the resources of a teardown take their labels from.
func (c conductor) parent(teardown, machine string) resource.Resource {
	parent := job.Inherit(omni.NewClusterMachine(machine), c.incarnation)
	parent.Metadata().Labels().Set(resources.LabelTeardown, teardown)

	if machine != "" {
		parent.Metadata().Labels().Set(resources.LabelMachine, machine)
	}

	return parent
}

// whileLeaving changes the finalizers of a set or node, unless it has been put back.
func (c conductor) whileLeaving(ctx context.Context, res resource.Resource, change func(*resource.Finalizers)) error {
	// Modify would create a resource that has gone, from the very value that it is given.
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
func (c conductor) commit(ctx context.Context, node *omni.MachineSetNode) (bool, error) {
	if finalizers := node.Metadata().Finalizers(); !finalizers.Has(fleet.CommittedFinalizer) {
		if !finalizers.Has(fleet.MembershipFinalizer) {
			return false, nil
		}

		return false, c.whileLeaving(ctx, node, func(f *resource.Finalizers) { f.Add(fleet.CommittedFinalizer) })
	}

	member, err := fleet.Find[*omni.ClusterMachine](ctx, c, node.Metadata().ID())
	if member == nil {
		return false, err
	}

	finalizers := member.Metadata().Finalizers()

	return fleet.Leaving(member) && !finalizers.Has(fleet.BindingFinalizer) && !finalizers.Has(fleet.ConfigFinalizer), nil
}

// freezeCluster fixes the plan if none was approved, and stops provisioning.
func (c conductor) freezeCluster(ctx context.Context, t fleet.Teardown) error {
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

	nodes, err := fleet.List[*omni.MachineSetNode](ctx, c, fleet.InCluster(c.ID))
	still := true

	for _, node := range nodes {
		stopped := false

		if err == nil && fleet.Leaving(node) {
			stopped, err = c.commit(ctx, node)
		} else if err == nil {
			_, err = job.Dismiss(ctx, c.Job, node)
		}

		still = still && stopped
	}

	if err != nil || !still {
		return err
	}

	if t.Request.GetForget() {
		return c.reportForgotten(ctx, t)
	}

	members, err := fleet.Members(ctx, c, c.cluster)
	if err != nil {
		return err
	}

	return c.freeze(ctx, t, members)
}

// supersede ends the teardowns of single machines. What they have done to disks, the cluster's takes over.
func (c conductor) supersede(ctx context.Context, whole fleet.Teardown) (bool, error) {
	for _, t := range c.leaving {
		steps, err := fleet.Children(ctx, c, fleet.InTeardown(t.ID), diskSteps...)

		for _, step := range steps {
			err = cmp.Or(err, c.Modify(ctx, step, func(res resource.Resource) error {
				res.Metadata().Labels().Set(resources.LabelTeardown, whole.ID)

				return nil
			}, controller.WithModifyNoOwner()))
		}

		if err == nil {
			_, err = clearAll(ctx, c.Job, fleet.InTeardown(t.ID), ownSteps, bookkeeping)
		}

		if err != nil {
			return false, err
		}
	}

	return len(c.leaving) == 0, nil
}
