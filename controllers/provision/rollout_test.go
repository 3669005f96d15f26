package provision

import (
	"strings"
	"testing"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/omnipb"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/job/jobtest"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/state/query"
	"cleanslate.dev/cleanslate/internal/state/storetest"
)

var rollingWorkers = []string{"a", "b", "c", "d"}

// rollingSet is a cluster whose workers are changed one at a time. A machine with no applied configuration counts as needing none.
type rollingSet struct {
	*jobtest.Rig

	t      *testing.T
	memory job.Memory[slots]
}

func newRollingSet(t *testing.T, queued ...string) *rollingSet {
	t.Helper()

	r := &rollingSet{Rig: jobtest.New(t, "test", resources.MachineConfigType), t: t}
	set := storetest.Set("test", "test-workers", omni.LabelWorker)
	set.TypedSpec().Value.UpdateStrategy = omnipb.MachineSetSpec_STRATEGY_ROLLING

	require.NoError(t, r.Store.Create(t.Context(), storetest.Cluster("test")))
	require.NoError(t, r.Store.Create(t.Context(), set))
	storetest.Create(t, r.Store, resources.NewIncarnation("test"), &pb.IncarnationSpec{})

	controlPlanes := storetest.Set("test", "test-control-planes", omni.LabelControlPlane)
	require.NoError(t, r.Store.Create(t.Context(), controlPlanes))
	require.NoError(t, r.Store.Create(t.Context(), clusterspec.NewNode(controlPlanes, "cp")))

	for _, id := range rollingWorkers {
		require.NoError(t, r.Store.Create(t.Context(), clusterspec.NewNode(set, id)))
	}

	for _, id := range append([]string{"cp"}, rollingWorkers...) {
		storetest.Create(t, r.Store, resources.NewMachine(id), &pb.MachineSpec{Mode: pb.MachineMode_MACHINE_MODE_CONFIGURED})
		storetest.Create(t, r.Store, resources.NewMachineConfig(id), &pb.MachineConfigSpec{}, omni.LabelCluster, "test")
	}

	for _, id := range queued {
		r.setRoll(id, &pb.Roll{})
	}

	return r
}

func (r *rollingSet) setRoll(id string, roll *pb.Roll) {
	storetest.Change(r.t, r.Store, resources.NewMachineConfig, id, func(s *pb.MachineConfigSpec) { s.Roll = roll })
}

func (r *rollingSet) setMode(id string, mode pb.MachineMode) {
	storetest.Change(r.t, r.Store, resources.NewMachine, id, func(s *pb.MachineSpec) { s.Mode = mode })
}

// outdate gives a machine a configuration that is not the declared one, and that it has yet to notice.
func (r *rollingSet) outdate(id string) {
	storetest.Change(r.t, r.Store, resources.NewMachineConfig, id, func(s *pb.MachineConfigSpec) { s.Roll, s.Applied = nil, "old" })
}

// run has heard only of some machines' changes. It returns those that have a slot afterwards.
func (r *rollingSet) run(heard ...resource.ID) string {
	r.Job.Changes = query.Changes{}

	for _, id := range heard {
		r.Job.Changes.Note(resources.NewMachineConfig(id).Metadata(), nil)
	}

	require.NoError(r.t, grantSlots(r.t.Context(), r.Job, &r.memory))

	var granted []string

	for _, id := range rollingWorkers {
		if storetest.Get(r.t, r.Store, resources.NewMachineConfig, id).Roll.GetGranted() {
			granted = append(granted, id)
		}
	}

	return strings.Join(granted, " ")
}

func TestAnEmptyQueueIsLeftOnlyForAMachineThatHasChanged(t *testing.T) {
	t.Parallel()

	r := newRollingSet(t)
	assert.Empty(t, r.run())

	r.setRoll("b", &pb.Roll{})
	assert.Empty(t, r.run("a"))
	assert.Equal(t, "b", r.run("b"))
}

func TestASlotIsPassedOnWithoutALookAtTheOtherMachines(t *testing.T) {
	t.Parallel()

	r := newRollingSet(t, "b", "c", "d")
	assert.Equal(t, "b", r.run())

	r.setRoll("a", &pb.Roll{})
	r.setRoll("b", nil)
	assert.Equal(t, "c", r.run("b"))

	r.setRoll("c", nil)
	assert.Equal(t, "a", r.run("a", "c"))
}

func TestAGrantCountsBeforeItsEventHasCome(t *testing.T) {
	t.Parallel()

	r := newRollingSet(t, "a", "b")
	r.setMode("a", pb.MachineMode_MACHINE_MODE_UNSPECIFIED)
	require.Equal(t, "b", r.run())

	r.setMode("a", pb.MachineMode_MACHINE_MODE_CONFIGURED)
	assert.Equal(t, "b", r.run("a"))
}

func TestNoSlotIsGrantedForLackOfAnEvent(t *testing.T) {
	t.Parallel()

	for name, change := range map[string]func(*rollingSet){
		"a control plane is outdated": func(r *rollingSet) { r.outdate("cp") },
		"a worker is being drained": func(r *rollingSet) {
			node, err := query.Find[*omni.MachineSetNode](r.t.Context(), r.Store, "a")
			require.NoError(r.t, err)

			storetest.Create(r.t, r.Store, resources.NewNodeStep(teardown.Teardown{ID: teardown.MachineTeardownID(node)}.StepID(teardown.StepCordon)), &pb.NodeStepSpec{})
		},
	} {
		r := newRollingSet(t, "b", "c")
		r.setRoll("c", &pb.Roll{Reboots: true})
		storetest.Change(t, r.Store, resources.NewMachineConfig, "c", func(s *pb.MachineConfigSpec) { s.Applied, s.Joined = "old", true })

		_, err := r.Store.Teardown(t.Context(), omni.NewMachineSetNode("a").Metadata())
		require.NoError(t, err)
		require.Equal(t, "b", r.run())

		change(r)
		r.setRoll("b", nil)
		assert.Empty(t, r.run("b"), name)
	}
}

func TestAMachineThatNeedNotQueueAfterAllIsNotWaitedFor(t *testing.T) {
	t.Parallel()

	r := newRollingSet(t, "b")
	r.outdate("a")
	require.Empty(t, r.run())

	storetest.Change(t, r.Store, resources.NewMachineConfig, "a", func(s *pb.MachineConfigSpec) { s.Applied = "" })
	assert.Equal(t, "b", r.run("d"))
}

func TestANewRequestOrDeclarationHasTheWholeQueueReadAgain(t *testing.T) {
	t.Parallel()

	for name, change := range map[string]func(*rollingSet){
		"a machine asks for more": func(r *rollingSet) { r.setRoll("d", &pb.Roll{Reboots: true}) },
		"a machine is outdated":   func(r *rollingSet) { r.outdate("d") },
		"the cluster": func(r *rollingSet) {
			cluster, err := query.Find[*omni.Cluster](r.t.Context(), r.Store, "test")
			require.NoError(r.t, err)

			cluster.TypedSpec().Value.TalosVersion = "1.14.0"
			require.NoError(r.t, r.Store.Update(r.t.Context(), cluster))
		},
		"the incarnation": func(r *rollingSet) {
			storetest.Change(r.t, r.Store, resources.NewIncarnation, "test", func(s *pb.IncarnationSpec) { s.Endpoint = "https://192.0.2.1:6443" })
		},
		"a sync": func(r *rollingSet) {
			storetest.Create(r.t, r.Store, resources.NewTemplateSync("test"), &pb.TemplateSyncSpec{})
		},
	} {
		r := newRollingSet(t, "b", "c", "d")
		require.Equal(t, "b", r.run())

		r.setRoll("a", &pb.Roll{})
		r.setRoll("b", nil)
		change(r)
		assert.Equal(t, "a", r.run("b", "d"), name)
	}
}
