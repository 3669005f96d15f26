package reset

import (
	"context"
	"errors"

	"github.com/cosi-project/runtime/pkg/resource"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// NewPowerOn returns the controller that starts stopped instances.
func NewPowerOn(provider power.Provider) *job.Controller {
	return job.New(job.Spec{
		Name:     "PowerOn",
		Keys:     []resource.Type{resources.PowerOnType, resources.MachineType, resources.DebtType},
		Needs:    resources.PowerOnType,
		Triggers: job.On(job.ItsSteps(resources.PowerOnType), resources.TeardownRequestType),
		Outputs:  []resource.Type{resources.PowerOnType},
		Run: func(ctx context.Context, j *job.Job) error {
			return step.Run(ctx, j, resources.NewPowerOn, j.ID, func(res *resources.PowerOn) (*teardown.Outcome, error) { return start(ctx, j, provider, res) })
		},
	})
}

func start(ctx context.Context, j *job.Job, provider power.Provider, res *resources.PowerOn) (*teardown.Outcome, error) {
	machine, err := query.Lookup(ctx, j, resources.NewMachine, j.ID)
	if err != nil {
		return nil, err
	}

	debt, err := query.Lookup(ctx, j, resources.NewDebt, j.ID)
	if err != nil {
		return nil, err
	}

	reset, err := query.Lookup(ctx, j, resources.NewMachineReset, j.ID)
	if err != nil {
		return nil, err
	}

	spec, remedies := object.Spec(res), wait.ForUnreachableInTeardown(omni.ClusterOf(res), j.ID, power.Known(machine.GetPower()))

	givenUp := debt != nil

	// Somebody who switches the machine off again and again has a reason.
	if teardown.IsOwed(res) {
		remedies, givenUp = append(wait.ForOwed(), wait.WriteOffMachine(j.ID)), teardown.Closed(debt) || (spec.Starts >= step.MaxBoots && j.Since(spec.Sent.AsTime()) > step.ResendAfter)
	}

	back := !power.Unreachable(machine) || reset.GetShutdown().GetAsked() != nil

	switch {
	case back && spec.Sent == nil:
		return teardown.Done("was stopped, and came back by itself"), nil
	case back:
		return teardown.Done("was stopped, and was started through its provider"), nil
	case givenUp || power.Is(machine, power.Gone) || reset.GetShutdown() != nil:
		return teardown.Done("was stopped, and did not come back"), nil
	case machine.Restored:
		return nil, job.AwaitTrusted(ctx, j, j.ID)
	case !power.Is(machine, power.Stopped) || !power.Proven(machine):
	case j.Since(spec.Sent.AsTime()) < step.ResendAfter && spec.Step.Blocker != nil:
		if last := spec.Step.Blocker; last.Reason == wait.InstanceNotStarted.Name {
			return nil, wait.InstanceNotStarted.Because(errors.New(last.Cause)).Try(remedies...)
		}
	default:
		if err = job.Change(ctx, j, resources.NewPowerOn, j.ID, func(s *pb.PowerOnSpec) { s.Sent, s.Starts = j.Timestamp(), s.Starts+1 }); err != nil {
			return nil, err
		}

		if err = provider.Start(ctx, machine.ProviderId); err != nil {
			return nil, wait.InstanceNotStarted.Because(err).Try(remedies...)
		}
	}

	return nil, wait.InstanceStarting.About(power.Describe(machine.Power)).Try(remedies...)
}
