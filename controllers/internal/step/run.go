package step

import (
	"cmp"
	context "context"
	"errors"
	"slices"
	"strings"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/protobuf"
	"github.com/cosi-project/runtime/pkg/resource/typed"
	timestamppb "google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/state/query"
	"cleanslate.dev/cleanslate/internal/state/store"
)

// Reads lists the types that any step may read.
var Reads = slices.Concat(connect.DialReads, query.ChainReads, []resource.Type{
	resources.DiskBindingType, omni.ClusterType, omni.MachineSetNodeType, resources.IncarnationType, resources.TeardownType, resources.TeardownRequestType,
})

type stepSpec[T any] interface {
	protobuf.Spec[T]
	GetStep() *pb.Step
}

// Run does what all steps share. It lets go of one that is dismissed, and stores how the work ended: with an
// outcome, the step has finished.
func Run[T any, P stepSpec[T], K typed.Extension](
	ctx context.Context, j *job.Job, kind func(resource.ID) *typed.Resource[resources.Spec[T, P], K], id resource.ID,
	work func(*typed.Resource[resources.Spec[T, P], K]) (outcome string, err error),
) error {
	res, err := query.Find[*typed.Resource[resources.Spec[T, P], K]](ctx, j, id)

	switch {
	case res == nil:
		return err
	case object.IsTearingDown(res):
		return j.RemoveFinalizer(ctx, res.Metadata(), Finalizer)
	case teardown.Finished(object.Spec(res).GetStep()):
		return nil
	}

	outcome, err := "", AwaitResume(ctx, j, res)
	if err == nil {
		err = awaitUndisputed(ctx, j, res)
	}

	if err == nil {
		outcome, err = work(res)
	}

	if ctx.Err() != nil {
		return ctx.Err()
	}

	err = OfferAbandon(res, err)

	return cmp.Or(job.Change(ctx, j, kind, id, func(spec P) { Conclude(spec.GetStep(), outcome, err) }), err)
}

// OfferAbandon adds the last resort to a teardown's wait for a silent machine.
func OfferAbandon(step resource.Resource, err error) error {
	switch silent, _ := errors.AsType[*connect.UnreachableError](err); {
	case silent == nil || resources.TeardownOf(step) == "":
		return err
	case teardown.IsOwed(step):
		return job.AwaitMachine(job.Blocker(nil, err).WaitsFor, teardown.WayOutDebt)
	default:
		return job.AwaitMachine(job.Blocker(nil, err).WaitsFor, connect.WayOutSilent(omni.ClusterOf(step), resources.MachineOf(step), silent.Power))
	}
}

// Amending returns the command that amends this teardown, and not those of other leaving machines.
func Amending(t teardown.Teardown, words ...string) string {
	if machine := t.GetPlan().GetMachine(); machine != "" {
		words = append(words, "--machine", machine)
	}

	return "cleanslate teardown " + strings.Join(words, " ")
}

func ErrPaused(cluster string, t teardown.Teardown) error {
	return job.Wait("the pause to end", Amending(t, "resume", cluster))
}

// AwaitResume holds a step whose teardown is paused.
func AwaitResume(ctx context.Context, j *job.Job, step resource.Resource) error {
	t, err := query.LoadTeardown(store.Shared(ctx), j, resources.TeardownOf(step))
	if t.Paused() && !t.GetCancelled() {
		return ErrPaused(omni.ClusterOf(step), t)
	}

	return err
}

func Conclude(s *pb.Step, outcome string, err error) {
	if s.Blocker = job.Blocker(s.Blocker, err); err == nil && outcome != "" {
		s.Finished, s.Outcome = timestamppb.Now(), outcome
	}
}
