package step_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/job/jobtest"
	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/state/query"
	"cleanslate.dev/cleanslate/internal/state/storetest"
)

func ownLabels() []string {
	return []string{omni.LabelCluster, "c", resources.LabelMachine, "m", resources.LabelTeardown, "t"}
}

func parent() resource.Resource {
	res := resources.NewMachine("m")
	for pair := range slices.Chunk(ownLabels(), 2) {
		res.Metadata().Labels().Set(pair[0], pair[1])
	}

	return res
}

// wipeRig has begun the wipe of the disk "d".
type wipeRig struct {
	*jobtest.Rig

	t    *testing.T
	runs int
}

func newWipeRig(t *testing.T) *wipeRig {
	t.Parallel()

	r := &wipeRig{Rig: jobtest.New(t, "m", resources.DiskWipeType), t: t}
	r.start()

	return r
}

func (r *wipeRig) start() {
	wipe := resources.NewDiskWipe("d")
	step.Restart(object.Spec(wipe), "d", nil)
	require.NoError(r.t, step.Start(r.t.Context(), r.Job, wipe, parent()))
}

func (r *wipeRig) run(outcome *teardown.Outcome, err error) error {
	return step.Run(r.t.Context(), r.Job, resources.NewDiskWipe, "d", func(*resources.DiskWipe) (*teardown.Outcome, error) {
		r.runs++

		return outcome, err
	})
}

func (r *wipeRig) stored() *pb.Step {
	return storetest.Get(r.t, r.Store, resources.NewDiskWipe, "d").Step
}

func TestAStepsStartAndEndAreLoggedOnceWithItsClusterMachineAndDisk(t *testing.T) {
	r := newWipeRig(t)

	for range 2 {
		r.start()
		require.NoError(t, r.run(teardown.Failed("a quoted secret"), nil))
	}

	assert.Equal(t, 1, r.runs, "a step that has finished does no more work")
	assert.Equal(t, pb.StepResult_STEP_RESULT_FAILED, r.stored().Result)
	assert.Equal(t, r.Clock.Now(), r.stored().Finished.AsTime())

	lines := r.Logs.All()
	require.Len(t, lines, 2)

	for i, message := range []string{"step started", "step finished"} {
		assert.Equal(t, message, lines[i].Message)
		assert.Subset(t, lines[i].ContextMap(), map[string]string{"step": "wipe", "cluster": "c", "machine": "m", "disk": "d"})
		assert.NotContains(t, fmt.Sprint(lines[i].ContextMap()), "secret")
	}

	assert.Equal(t, "STEP_RESULT_FAILED", lines[1].ContextMap()["result"])
}

// Most actions return their outcome together with the error of the call that was to bring it about.
func TestAnOutcomeThatComesWithAnErrorEndsNothing(t *testing.T) {
	r := newWipeRig(t)

	for _, err := range []error{errors.New("refused"), wait.Resetting, job.ErrAgain} {
		require.ErrorIs(t, r.run(teardown.Done("wiped"), err), err)
		assert.False(t, teardown.Finished(r.stored()), err)
		assert.Equal(t, errors.Is(err, job.ErrAgain), r.stored().Blocker == nil, err)
	}

	require.NoError(t, r.run(nil, nil))
	assert.False(t, teardown.Finished(r.stored()))

	r.RefuseWrites()
	require.ErrorIs(t, r.run(teardown.Done("wiped"), nil), jobtest.ErrFull)
	assert.Zero(t, r.Logs.FilterMessage("step finished").Len())
}

func TestAWaitIsAsOldAsItsReasonByTheJobsClock(t *testing.T) {
	r := newWipeRig(t)
	began := r.Clock.Now()

	for _, c := range []struct {
		err   error
		since time.Duration
	}{
		{wait.MachineBusy.About("booting"), 0},
		{wait.MachineBusy.About("upgrading"), 0},
		{errors.New("refused"), 2 * time.Hour},
		{errors.New("refused otherwise"), 2 * time.Hour},
	} {
		require.Error(t, r.run(nil, c.err))
		assert.Equal(t, began.Add(c.since), r.stored().Blocker.Since.AsTime(), c.err)
		r.Clock.Step(time.Hour)
	}

	require.NoError(t, r.run(teardown.Done("wiped"), nil))
	assert.Nil(t, r.stored().Blocker)
}

func TestAStepThatIsPausedOrBeingRemovedDoesNoWork(t *testing.T) {
	r := newWipeRig(t)

	storetest.Create(t, r.Store, resources.NewTeardownRequest("t"), &pb.TeardownRequestSpec{Amendments: []*pb.Amendment{{Pause: true}}})
	require.ErrorIs(t, r.run(teardown.Done("wiped"), nil), wait.Paused)
	require.NoError(t, r.Store.Destroy(t.Context(), resources.NewTeardownRequest("t").Metadata()))

	for _, wantGone := range []bool{false, true} {
		gone, err := step.DestroyWipes(t.Context(), r.Job, query.OnMachine("m"))
		require.NoError(t, err)
		assert.Equal(t, wantGone, gone, "it is gone only once its controller has let go")
		require.NoError(t, r.run(teardown.Done("wiped"), nil))
	}

	assert.Zero(t, r.runs)
}

func TestOnlyATeardownOffersToAbandonAnUnreachableMachine(t *testing.T) {
	t.Parallel()

	for label, offered := range map[string]bool{"t": true, teardown.DebtTeardown: false, "": false} {
		res := parent()
		res.Metadata().Labels().Set(resources.LabelTeardown, label)

		offers := func(stored *pb.Power) bool {
			w := wait.Of(step.OfferAbandon(res, &connect.UnreachableError{Machine: "m", Err: errors.New("refused"), Power: stored}))
			require.ErrorIs(t, w, wait.MachineUnreachable)

			return slices.ContainsFunc(w.Remedies, func(r *wait.Remedy) bool { return r.Action == pb.RemedyAction_REMEDY_ACTION_ABANDON })
		}

		assert.Equal(t, offered, offers(&pb.Power{}), label)
		assert.False(t, offers(nil), "the command is refused while the state has it that the machine answers")
	}
}

func TestACallIsSentAgainAfterAWhileAndOnlyBootsCountAsTries(t *testing.T) {
	t.Parallel()

	now := time.Unix(1000, 0)
	call := step.NextBoot(nil, "0", now)

	assert.True(t, step.IsPending(call, "0", now.Add(step.ResendAfter-1)))
	assert.False(t, step.IsPending(call, "0", now.Add(step.ResendAfter)))
	assert.False(t, step.IsPending(call, "1", now))

	for boot := range step.MaxBoots {
		for range 5 {
			call = step.NextBoot(call, fmt.Sprint(boot), now)
			require.NotNil(t, call)
		}
	}

	assert.Nil(t, step.NextBoot(call, "one more", now))
}

func TestAFinishedStepGoesAtOnceAndOneThatIsOpenedAgainIsHeldBeforeItWorks(t *testing.T) {
	r := newWipeRig(t)
	isGone := func() bool {
		gone, err := step.DestroyWipes(t.Context(), r.Job, query.OnMachine("m"))
		require.NoError(t, err)

		return gone
	}

	require.NoError(t, r.run(teardown.Done("wiped"), nil))
	assert.True(t, isGone())

	r.start()
	require.NoError(t, r.run(teardown.Done("wiped"), nil))
	storetest.Change(t, r.Store, resources.NewDiskWipe, "d", func(s *pb.DiskWipeSpec) { s.Step = &pb.Step{} })
	require.ErrorIs(t, r.run(nil, nil), job.ErrAgain)
	assert.Equal(t, 2, r.runs)
	assert.False(t, isGone())
}
