package reset

import (
	"cmp"
	context "context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"
	timestamppb "google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/state/query"
	"cleanslate.dev/cleanslate/internal/state/store"
)

// shutdown is one run of a reset that ends with the machine off or deleted. Talos takes no shutdown in maintenance mode,
// so the request is the reset itself, unless a provider can pass it on afterwards and there is a reason to prefer that.
type shutdown struct {
	*reset

	provider power.Provider
	machine  *pb.MachineSpec
	deadline time.Time
}

func (s *shutdown) note(ctx context.Context, change func(*pb.Shutdown)) error {
	next := proto.CloneOf(cmp.Or(s.spec.Shutdown, &pb.Shutdown{}))
	change(next)

	return s.change(ctx, func(spec *pb.MachineResetSpec) { spec.Shutdown = next })
}

// hasInstance tells whether the machine still has the provider ID that its plan showed. No other is stopped or deleted.
func (s *shutdown) hasInstance() bool {
	return power.SameInstance(s.spec.ProviderId, s.machine.ProviderId)
}

func (s *shutdown) deletes() bool {
	return s.spec.Policy.After == pb.After_AFTER_DELETE_INSTANCE && s.hasInstance()
}

func (s *shutdown) run(ctx context.Context) (string, error) {
	request, requestErr := query.Lookup(store.Shared(ctx), s, resources.NewTeardownRequest, resources.TeardownOf(s.res))
	machine, machineErr := query.Lookup(ctx, s, resources.NewMachine, s.ID)

	if err := cmp.Or(requestErr, machineErr); err != nil || s.spec.Interrupted != "" {
		return "", err
	}

	so := s.spec.Shutdown
	s.machine, s.deadline = machine, teardown.Teardown{Request: request}.Deadline(so.GetAsked().AsTime(), s.spec.Policy.Timeout.AsDuration())
	stopped, instance := power.Is(machine, power.Stopped), s.hasInstance()

	switch {
	case so != nil && power.Is(machine, power.Gone):
		return s.outcome(), nil
	case machine.Restored, machine.Dispute != nil && !power.IsOff(machine):
		return "", job.AwaitTrusted(ctx, s.Job, s.ID)
	case instance && !power.Proven(machine):
		return "", job.Wait("its provider to show that "+machine.ProviderId+" is this machine, so that no other instance is stopped",
			fmt.Sprintf("check the server's credentials; or, to go on and touch no instance: cleanslate machine add ADDRESS --provider-id none; "+
				"or, if the machine is silent: cleanslate teardown abandon %s %s", omni.ClusterOf(s.res), s.ID))
	case machine.Reading.GetState() == power.Stopped && so.GetAsked() != nil && so.Stopped == "" && so.Forced == nil:
		return "", cmp.Or(s.note(ctx, func(so *pb.Shutdown) { so.Stopped = machine.Power.Detail }), job.ErrAgain)
	case s.deletes() && (stopped || so.GetStopped() != "" || so.GetForced() != nil):
		return "", s.end(ctx, "deleted", func() error { return s.provider.Delete(ctx, machine.ProviderId) })
	case stopped && so != nil:
		return s.finishOff(ctx)
	case instance && so.GetForced() != nil:
		return "", s.end(ctx, "forced off", func() error { return s.force(ctx) })
	case instance && so.GetAsked() != nil && !time.Now().Before(s.deadline):
		return "", cmp.Or(s.note(ctx, func(so *pb.Shutdown) { so.Forced = timestamppb.Now() }), job.ErrAgain)
	case !instance && so.GetAccepted() && (power.Unreachable(machine) || s.spec.Policy.Timeout.AsDuration() == 0):
		return s.finishOff(ctx)
	default:
		return s.ask(ctx)
	}
}

// ask makes the request, again if need be, and waits for its effect.
func (s *shutdown) ask(ctx context.Context) (string, error) {
	if s.spec.Seen == "" {
		seen, err := s.advance(ctx, func(node *talos.Node, volumes []string) error { return s.askTalos(ctx, node, volumes) })

		switch {
		case errors.Is(err, job.ErrAgain):
			return "", err
		case err != nil && s.spec.Shutdown.GetAccepted():
			return "", s.await(err)
		case err != nil:
			return "", err
		}

		// If it was asked already, it has come back on, and its time counts anew.
		if err = s.change(ctx, func(spec *pb.MachineResetSpec) { spec.Seen, spec.Shutdown = seen, nil }); err != nil {
			return "", err
		}
	}

	if !s.hasInstance() {
		return s.spec.Seen + "; " + teardown.OutcomeNot + "shut down: Talos takes no such request in maintenance mode, and the plan has no instance to stop", nil
	}

	if s.spec.Shutdown.GetAccepted() {
		return "", s.await(nil)
	}

	err := s.note(ctx, func(so *pb.Shutdown) { so.Asked = cmp.Or(so.Asked, timestamppb.Now()) })
	if err != nil {
		return "", err
	}

	if err = s.provider.Stop(ctx, s.machine.ProviderId, false); err != nil {
		return "", s.wait("its provider to take the request to stop: " + err.Error())
	}

	return "", cmp.Or(s.note(ctx, func(so *pb.Shutdown) { so.Accepted = true }), job.ErrAgain)
}

func (s *shutdown) askTalos(ctx context.Context, node *talos.Node, volumes []string) error {
	// Without time to wait, the power would be cut in mid-reset. And a cloud may delete an instance whose guest halts.
	if power.Proven(s.machine) && !s.deletes() {
		if survives, _ := s.provider.SurvivesHalt(ctx, s.machine.ProviderId); !survives || (s.hasInstance() && s.spec.Policy.Timeout.AsDuration() == 0) {
			return node.Reset(ctx, volumes, false)
		}
	}

	err := s.note(ctx, func(so *pb.Shutdown) { so.Asked, so.ThroughTalos = cmp.Or(so.Asked, timestamppb.Now()), true })
	if err == nil {
		err = node.Reset(ctx, volumes, true)
	}

	if err != nil {
		return err
	}

	return cmp.Or(s.note(ctx, func(so *pb.Shutdown) { so.Accepted = true }), job.ErrAgain)
}

// await words the wait for a machine that has taken the request. Only a cause that needs a person comes through.
func (s *shutdown) await(cause error) error {
	if wait, ok := errors.AsType[*job.WaitError](cause); ok && wait.ForPerson {
		return cause
	}

	if !s.hasInstance() {
		return job.Wait("the machine to go down, and the plan has no instance to force off", "power it off, and run: cleanslate machine confirm stopped "+s.ID)
	}

	return s.wait(fmt.Sprintf("the machine to stop, until %s", s.deadline.Format(time.RFC3339)))
}

func (s *shutdown) wait(waitsFor string) error {
	done := map[bool]string{false: "stopped", true: "gone"}[s.deletes()]

	return job.Wait(waitsFor+"; its power is "+power.Describe(s.machine.Power), fmt.Sprintf(
		"check that it is the instance %s, and the server's credentials; or see to it by hand and, if the provider cannot say so: cleanslate machine confirm %s %s; "+
			"or, once it is silent: cleanslate teardown abandon %s %[3]s", s.machine.ProviderId, done, s.ID, omni.ClusterOf(s.res)))
}

func (s *shutdown) force(ctx context.Context) error {
	err := s.provider.Stop(ctx, s.machine.ProviderId, true)
	if !errors.Is(err, power.ErrCannotForce) {
		return err
	}

	return cmp.Or(s.note(ctx, func(so *pb.Shutdown) { so.CannotForce = true }), s.provider.Stop(ctx, s.machine.ProviderId, false))
}

// end has the provider put an end to the instance, and again if that shows no effect.
func (s *shutdown) end(ctx context.Context, what string, call func() error) error {
	if time.Since(s.spec.Shutdown.GetEnded().AsTime()) > time.Minute {
		if err := s.note(ctx, func(*pb.Shutdown) {}); err != nil {
			return err
		}

		if err := call(); err != nil {
			return s.wait("its instance to be " + what + ": " + err.Error())
		}

		if err := s.note(ctx, func(so *pb.Shutdown) { so.Ended = timestamppb.Now() }); err != nil {
			return err
		}
	}

	return s.wait("its provider to show the instance as " + what)
}

// finishOff ends the step for a machine that is off. Talos powers off only after a reset that worked, so one that no provider
// saw stop by itself may still have its configuration.
func (s *shutdown) finishOff(ctx context.Context) (string, error) {
	if so := s.spec.Shutdown; s.spec.Seen != "" || (so.Accepted && so.Stopped != "") {
		return s.outcome(), nil
	}

	outcome := s.outcome()

	return "", s.change(ctx, func(spec *pb.MachineResetSpec) { spec.Interrupted = outcome })
}

func (s *shutdown) outcome() string { return describeShutdown(s.spec, s.machine, s.deletes()) }
