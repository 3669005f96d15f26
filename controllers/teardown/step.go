package teardown

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/protobuf"
	"github.com/cosi-project/runtime/pkg/resource/typed"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/internal/fleet"
	"cleanslate.dev/cleanslate/internal/store"
)

const (
	// Talos accepts a reset or reboot that it then drops, so one that shows no effect is sent again after this long.
	resendAfter = 10 * time.Second
	// A machine that comes back from this many boots no better off needs a person.
	maxBoots = 3
)

// stepReads lists the types that any step may read.
var stepReads = slices.Concat(fleet.DialReads, fleet.ChainReads, []resource.Type{
	resources.DiskBindingType, omni.ClusterType, omni.MachineSetNodeType, resources.IncarnationType, resources.TeardownType, resources.TeardownRequestType,
})

type stepSpec[T any] interface {
	protobuf.Spec[T]
	GetStep() *pb.Step
}

// runStep does what all steps share. It lets go of one that is dismissed, and stores how the work ended: with an
// outcome, the step has finished.
func runStep[T any, P stepSpec[T], K typed.Extension](
	ctx context.Context, j *job.Job, kind func(resource.ID) *typed.Resource[resources.Spec[T, P], K], id resource.ID,
	work func(*typed.Resource[resources.Spec[T, P], K]) (outcome string, err error),
) error {
	res, err := fleet.Find[*typed.Resource[resources.Spec[T, P], K]](ctx, j, id)

	switch {
	case res == nil:
		return err
	case fleet.Leaving(res):
		return j.RemoveFinalizer(ctx, res.Metadata(), step.Finalizer)
	case fleet.Finished(fleet.Value(res).GetStep()):
		return nil
	}

	outcome, err := "", awaitResume(ctx, j, res)
	if err == nil {
		err = awaitUndisputed(ctx, j, res)
	}

	if err == nil {
		outcome, err = work(res)
	}

	if ctx.Err() != nil {
		return ctx.Err()
	}

	err = offerAbandon(res, err)

	return cmp.Or(job.Change(ctx, j, kind, id, func(spec P) { conclude(spec.GetStep(), outcome, err) }), err)
}

// offerAbandon adds the last resort to a teardown's wait for a silent machine.
func offerAbandon(step resource.Resource, err error) error {
	switch silent, _ := errors.AsType[*fleet.UnreachableError](err); {
	case silent == nil || resources.TeardownOf(step) == "":
		return err
	case fleet.IsOwed(step):
		return job.AwaitMachine(job.Blocker(nil, err).WaitsFor, fleet.WayOutDebt)
	default:
		return job.AwaitMachine(job.Blocker(nil, err).WaitsFor, fleet.WayOutSilent(omni.ClusterOf(step), resources.MachineOf(step), silent.Power))
	}
}

// amending returns the command that amends this teardown, and not those of other leaving machines.
func amending(t fleet.Teardown, words ...string) string {
	if machine := t.GetPlan().GetMachine(); machine != "" {
		words = append(words, "--machine", machine)
	}

	return "cleanslate teardown " + strings.Join(words, " ")
}

func errPaused(cluster string, t fleet.Teardown) error {
	return job.Wait("the pause to end", amending(t, "resume", cluster))
}

// awaitResume holds a step whose teardown is paused.
func awaitResume(ctx context.Context, j *job.Job, step resource.Resource) error {
	t, err := fleet.LoadTeardown(store.Shared(ctx), j, resources.TeardownOf(step))
	if t.Paused() && !t.GetCancelled() {
		return errPaused(omni.ClusterOf(step), t)
	}

	return err
}

func conclude(s *pb.Step, outcome string, err error) {
	if s.Blocker = job.Blocker(s.Blocker, err); err == nil && outcome != "" {
		s.Finished, s.Outcome = timestamppb.Now(), outcome
	}
}

// pending tells whether a call that ends this boot was sent so lately that it may yet take effect.
func pending(act *pb.BootAct, boot string) bool {
	return act.GetFromBootId() == boot && time.Since(act.Sent.AsTime()) < resendAfter
}

// nextAct returns the record of a call that is about to end this boot, or nil if too many boots were tried.
func nextAct(last *pb.BootAct, boot string) *pb.BootAct {
	act := &pb.BootAct{FromBootId: boot, Sent: timestamppb.Now(), Attempts: last.GetAttempts()}

	if last.GetFromBootId() != boot {
		act.Attempts++
	}

	if act.Attempts > maxBoots {
		return nil
	}

	return act
}

func rebootOf(act *pb.BootAct, timeout time.Duration, forcing func() error) job.Reboot {
	return job.Reboot{FromBoot: act.GetFromBootId(), Sent: act.GetSent().AsTime(), Timeout: timeout, Forcing: forcing}
}
