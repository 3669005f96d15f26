package reset

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"google.golang.org/protobuf/types/known/durationpb"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/job/jobtest"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/state/query"
	"cleanslate.dev/cleanslate/internal/state/storetest"
)

const instance = "aws:///eu-west-1a/i-0123456789abcdef0"

// cloud notes the calls that change an instance.
type cloud struct {
	power.Provider

	calls []string
}

func (c *cloud) note(call, id string) error {
	c.calls = append(c.calls, strings.TrimSuffix(call+" "+id, " "+instance))

	return nil
}

func (c *cloud) Start(_ context.Context, id string) error  { return c.note("start", id) }
func (c *cloud) Delete(_ context.Context, id string) error { return c.note("delete", id) }

func (c *cloud) Stop(_ context.Context, id string, force bool) error {
	if force {
		return c.note("force", id)
	}

	return c.note("stop", id)
}

// shutdownRig has a machine without an address that was seen in maintenance mode after its reset, and is a proven instance.
type shutdownRig struct {
	*jobtest.Rig

	t     *testing.T
	cloud cloud
}

func newShutdownRig(t *testing.T, after pb.After) *shutdownRig {
	r := &shutdownRig{Rig: jobtest.New(t, "m", resources.MachineResetType, resources.PowerOnType), t: t}

	storetest.Create(t, r.Store, resources.NewMachine("m"), &pb.MachineSpec{ProviderId: instance, ProvenProviderId: instance, Mode: pb.MachineMode_MACHINE_MODE_MAINTENANCE})
	storetest.Create(t, r.Store, resources.NewMachineReset("m"), &pb.MachineResetSpec{
		Step: &pb.Step{}, ProviderId: instance, Policy: &pb.ShutdownPolicy{After: after, Timeout: durationpb.New(5 * time.Minute)}, Seen: "in maintenance mode", SeenResult: done,
		Rebinds: new(uint32(0)),
	}, omni.LabelCluster, "c", resources.LabelMachine, "m", resources.LabelTeardown, "t")

	return r
}

func (r *shutdownRig) machine(change func(*pb.MachineSpec)) {
	storetest.Change(r.t, r.Store, resources.NewMachine, "m", change)
}

func (r *shutdownRig) reset(change func(*pb.MachineResetSpec)) {
	storetest.Change(r.t, r.Store, resources.NewMachineReset, "m", change)
}

func (r *shutdownRig) providerSays(word pb.PowerState) {
	r.machine(func(m *pb.MachineSpec) {
		m.Mode, m.Reading = pb.MachineMode_MACHINE_MODE_UNREACHABLE, &pb.Power{State: word, Detail: word.String()}
		power.Judge(m)
	})
}

// run runs the step until it waits or ends.
func (r *shutdownRig) run() (*teardown.Outcome, error) {
	for range 10 {
		res, err := query.Find[*resources.MachineReset](r.t.Context(), r.Store, "m")
		require.NoError(r.t, err)

		outcome, err := (&reset{Job: r.Job, res: res, spec: object.Spec(res)}).run(r.t.Context(), &r.cloud)
		if !errors.Is(err, job.ErrAgain) {
			return outcome, err
		}
	}

	return nil, errors.New("it never comes to rest")
}

// waits asserts what a run waits for, and all calls that the provider has had by then.
func (r *shutdownRig) waits(reason error, calls ...string) {
	r.t.Helper()

	outcome, err := r.run()
	require.ErrorIs(r.t, err, reason)
	assert.Nil(r.t, outcome)
	assert.Equal(r.t, calls, r.cloud.calls)
}

func (r *shutdownRig) ends(want pb.StepResult, calls ...string) {
	r.t.Helper()

	outcome, err := r.run()
	require.NoError(r.t, err)
	require.NotNil(r.t, outcome)
	assert.Equal(r.t, want, outcome.Result, outcome.Detail)
	assert.Equal(r.t, calls, r.cloud.calls)
}

func TestAnInstanceIsAskedOnceForcedAfterItsTimeoutAndDoneOnlyWhenSeenStopped(t *testing.T) {
	t.Parallel()

	r := newShutdownRig(t, pb.After_AFTER_POWER_OFF)
	r.waits(wait.InstanceStopping, "stop")

	r.Clock.Step(5*time.Minute - time.Second)
	r.waits(wait.InstanceStopping, "stop")

	r.Clock.Step(time.Second)
	r.waits(wait.InstanceEnding, "stop", "force")
	r.waits(wait.InstanceEnding, "stop", "force")

	r.Clock.Step(24 * time.Hour)
	r.providerSays(power.Unknown)
	r.waits(wait.InstanceEnding, "stop", "force", "force")

	r.providerSays(power.Stopped)
	r.ends(done, "stop", "force", "force")
}

func TestAnInstanceIsDeletedOnceItHasStoppedAndDoneOnlyWhenSeenGone(t *testing.T) {
	t.Parallel()

	r := newShutdownRig(t, pb.After_AFTER_DELETE_INSTANCE)
	r.waits(wait.InstanceStopping, "stop")

	r.providerSays(power.Stopped)
	r.waits(wait.InstanceEnding, "stop", "delete")
	r.waits(wait.InstanceEnding, "stop", "delete")

	r.providerSays(power.Gone)
	r.ends(done, "stop", "delete")

	assert.Equal(t, 2, r.Logs.FilterField(zap.String("cluster", "c")).FilterField(zap.String("machine", "m")).FilterField(zap.String("instance", instance)).Len(),
		"the deletion's start and end")
}

func TestTheProviderIsNotCalledUnlessTheIntentIsStored(t *testing.T) {
	t.Parallel()

	for name, before := range map[string]func(*shutdownRig){
		"stop":   func(*shutdownRig) {},
		"delete": func(r *shutdownRig) { r.providerSays(power.Stopped) },
		"force": func(r *shutdownRig) {
			r.reset(func(s *pb.MachineResetSpec) { s.Shutdown = &pb.Shutdown{Asked: r.Job.Timestamp(), Accepted: true} })
			r.Clock.Step(time.Hour)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newShutdownRig(t, pb.After_AFTER_DELETE_INSTANCE)
			before(r)
			r.RefuseWrites()
			r.waits(jobtest.ErrFull)
		})
	}
}

func TestNoInstanceIsTouchedThatIsInDoubtOrNotThePlans(t *testing.T) {
	t.Parallel()

	for reason, change := range map[*wait.Error]func(*pb.MachineSpec){
		wait.InstanceUnproven: func(m *pb.MachineSpec) { m.ProvenProviderId = "" },
		wait.MachineRestored:  func(m *pb.MachineSpec) { m.Restored = true },
		wait.MachineDisputed:  func(m *pb.MachineSpec) { m.Dispute = &pb.Dispute{Found: "it has another server's mark"} },
	} {
		r := newShutdownRig(t, pb.After_AFTER_DELETE_INSTANCE)
		r.machine(change)
		r.waits(reason)
	}

	r := newShutdownRig(t, pb.After_AFTER_DELETE_INSTANCE)
	r.machine(func(m *pb.MachineSpec) { m.ProviderId, m.OwnProviderId = "aws:///eu-west-1a/i-0fffffffffffffff0", true })
	r.ends(notDone)
}

func TestAnInstanceOutlivesTheWipesThatItIsOwed(t *testing.T) {
	t.Parallel()

	r := newShutdownRig(t, pb.After_AFTER_DELETE_INSTANCE)
	r.reset(func(s *pb.MachineResetSpec) { s.Disks = []string{"d"} })
	r.providerSays(power.Stopped)
	r.waits(nil)

	storetest.Create(t, r.Store, resources.NewDiskWipe("d"), &pb.DiskWipeSpec{Step: &pb.Step{Finished: r.Job.Timestamp()}}, resources.LabelMachine, "m")
	r.waits(wait.InstanceEnding, "delete")
}

func TestAShutdownMakesNoResetDoneThatWasNot(t *testing.T) {
	t.Parallel()

	t.Run("a volume was left", func(t *testing.T) {
		r := newShutdownRig(t, pb.After_AFTER_POWER_OFF)
		r.reset(func(s *pb.MachineResetSpec) { s.SeenResult = notDone })
		r.waits(wait.InstanceStopping, "stop")
		r.providerSays(power.Stopped)
		r.ends(notDone, "stop")
	})

	t.Run("it was forced off in mid-reset", func(t *testing.T) {
		r := newShutdownRig(t, pb.After_AFTER_POWER_OFF)
		r.reset(func(s *pb.MachineResetSpec) {
			s.Seen, s.Shutdown = "", &pb.Shutdown{Asked: r.Job.Timestamp(), ThroughTalos: true, Accepted: true, Forced: r.Job.Timestamp()}
		})
		r.providerSays(power.Stopped)
		r.waits(nil)
		assert.NotEmpty(t, storetest.Get(t, r.Store, resources.NewMachineReset, "m").Interrupted)
	})

	t.Run("its debt was written off", func(t *testing.T) {
		r := newShutdownRig(t, pb.After_AFTER_POWER_OFF)
		storetest.Create(t, r.Store, resources.NewDebt("m"), &pb.DebtSpec{Owed: true, WrittenOffBy: "ann"}, resources.LabelMachine, "m")
		r.ends(notDone)
	})
}

func TestARetiredMachineThatWentAwayUnaskedWaitsForTheWordThatItIsOff(t *testing.T) {
	t.Parallel()

	r := newShutdownRig(t, pb.After_AFTER_POWER_OFF)
	r.reset(func(s *pb.MachineResetSpec) { s.ProviderId, s.Retire = "", true })
	r.machine(func(m *pb.MachineSpec) {
		m.ProviderId, m.ProvenProviderId, m.Mode = "", "", pb.MachineMode_MACHINE_MODE_UNREACHABLE
	})

	outcome, err := r.run()
	require.ErrorIs(t, err, wait.MachineUnreachable)
	assert.Nil(t, outcome)
	assert.Contains(t, wait.Sentence(wait.Of(err).Remedies...), "cleanslate machine confirm stopped m")

	r.providerSays(power.Stopped)
	r.ends(done)
}

func TestAStoppedInstanceIsStartedOnlyIfItIsProvenAndStillNeeded(t *testing.T) {
	t.Parallel()

	for name, c := range map[string]struct {
		before func(*shutdownRig)
		calls  []string
	}{
		"needed":      {func(*shutdownRig) {}, []string{"start"}},
		"unproven":    {func(r *shutdownRig) { r.machine(func(m *pb.MachineSpec) { m.ProvenProviderId = "" }) }, nil},
		"restored":    {func(r *shutdownRig) { r.machine(func(m *pb.MachineSpec) { m.Restored = true }) }, nil},
		"shut down":   {func(r *shutdownRig) { r.reset(func(s *pb.MachineResetSpec) { s.Shutdown = &pb.Shutdown{} }) }, nil},
		"abandoned":   {func(r *shutdownRig) { storetest.Create(t, r.Store, resources.NewDebt("m"), &pb.DebtSpec{}) }, nil},
		"state fails": {func(r *shutdownRig) { r.RefuseWrites() }, nil},
	} {
		r, res := newShutdownRig(t, pb.After_AFTER_POWER_OFF), resources.NewPowerOn("m")

		storetest.Create(t, r.Store, res, &pb.PowerOnSpec{Step: &pb.Step{}})
		r.providerSays(power.Stopped)
		c.before(r)

		outcome, err := start(t.Context(), r.Job, &r.cloud, res)
		assert.NotEqual(t, outcome == nil, err == nil, name)
		assert.Equal(t, c.calls, r.cloud.calls, name)
	}
}
