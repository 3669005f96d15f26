package step

import (
	"context"
	"errors"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/protobuf"
	"github.com/cosi-project/runtime/pkg/resource/typed"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/state/query"
)

type stepSpec[T any] interface {
	protobuf.Spec[T]
	GetStep() *pb.Step
}

// Run does what all steps share. It lets go of one that is tearing down, and stores how the work ended: with an
// outcome, the step has finished.
func Run[T any, P stepSpec[T], K typed.Extension](
	ctx context.Context, j *job.Job, kind func(resource.ID) *typed.Resource[resources.Spec[T, P], K], id resource.ID,
	work func(*typed.Resource[resources.Spec[T, P], K]) (*teardown.Outcome, error),
) error {
	res, err := query.Find[*typed.Resource[resources.Spec[T, P], K]](ctx, j, id)

	switch {
	case res == nil:
		return err
	case object.IsTearingDown(res):
		return j.RemoveFinalizer(ctx, res.Metadata(), Finalizer)
	case teardown.Finished(object.Spec(res).GetStep()):
		return nil
	case !IsHeld(res):
		return Hold(ctx, j, res)
	}

	var outcome *teardown.Outcome

	err = AwaitResume(ctx, j, res)
	if err == nil {
		err = awaitUndisputed(ctx, j, res)
	}

	if err == nil {
		err = awaitRequest(ctx, j, res)
	}

	if err == nil {
		outcome, err = work(res)
	}

	if ctx.Err() != nil {
		return ctx.Err()
	}

	err = OfferAbandon(res, err)

	if err := Change(ctx, j, kind, id, func(spec P) { Conclude(j, spec.GetStep(), outcome, err) }); err != nil {
		return err
	}

	if err == nil && outcome != nil {
		LogFinished(j, res, outcome)
	}

	return err
}

// OfferAbandon adds the last resorts to a teardown's wait for a machine that does not answer. They are refused until the watcher has
// missed the machine too, and so are not offered before.
func OfferAbandon(step resource.Resource, err error) error {
	switch unreachable, _ := errors.AsType[*connect.UnreachableError](err); {
	case unreachable == nil || unreachable.Power == nil || resources.TeardownOf(step) == "":
		return err
	case teardown.IsRequested(step):
		return unreachable.WaitWith(append(wait.ForUnreachable(), wait.GiveUpDisk(step.Metadata().ID())))
	case teardown.IsOwed(step):
		return unreachable.WaitWith(wait.ForOwed())
	default:
		return unreachable.WaitWith(wait.ForUnreachableInTeardown(omni.ClusterOf(step), resources.MachineOf(step), power.Known(unreachable.Power)))
	}
}

// AwaitResume holds a step whose teardown is paused.
func AwaitResume(ctx context.Context, j *job.Job, step resource.Resource) error {
	t, err := query.LoadTeardown(ctx, query.NoCopy(j), resources.TeardownOf(step))
	if t.Paused() && !t.GetCancelled() {
		return wait.Paused.Try(wait.Resume(omni.ClusterOf(step), t.GetPlan().GetMachine()))
	}

	return err
}

// Conclude notes in a step how a run has ended: with an error it waits, and else with an outcome it has finished.
func Conclude(j *job.Job, s *pb.Step, outcome *teardown.Outcome, err error) {
	if s.Blocker = j.Blocker(s.Blocker, err); err == nil && outcome != nil {
		s.Finished, s.Outcome, s.Result = j.Timestamp(), outcome.Detail, outcome.Result
	}
}
