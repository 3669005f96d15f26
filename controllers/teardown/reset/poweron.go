package reset

import (
	"cmp"
	context "context"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	timestamppb "google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// NewPowerOn returns the controller that starts stopped instances.
func NewPowerOn(provider power.Provider) *job.Controller {
	return job.New(job.Spec{
		Name:     "PowerOn",
		Keys:     []resource.Type{resources.PowerOnType, resources.MachineType, resources.DebtType},
		Triggers: job.On(job.ItsSteps(resources.PowerOnType), resources.TeardownRequestType),
		Reads:    step.Reads,
		Outputs:  []resource.Type{resources.PowerOnType},
		Run: func(ctx context.Context, j *job.Job) error {
			return step.Run(ctx, j, resources.NewPowerOn, j.ID, func(res *resources.PowerOn) (string, error) { return start(ctx, j, provider, res) })
		},
	})
}

func start(ctx context.Context, j *job.Job, provider power.Provider, res *resources.PowerOn) (string, error) {
	machine, machineErr := query.Lookup(ctx, j, resources.NewMachine, j.ID)
	debt, debtErr := query.Lookup(ctx, j, resources.NewDebt, j.ID)
	reset, resetErr := query.Lookup(ctx, j, resources.NewMachineReset, j.ID)
	spec, wayOut := object.Spec(res), connect.WayOutSilent(omni.ClusterOf(res), j.ID, machine.GetPower())

	back := !power.Unreachable(machine) || reset.GetShutdown().GetAsked() != nil

	switch err := cmp.Or(machineErr, debtErr, resetErr); {
	case err != nil:
		return "", err
	case back && spec.Sent == nil:
		return "was stopped, and came back by itself", nil
	case back:
		return "was stopped, and was started through its provider", nil
	case debt != nil || power.Is(machine, power.Gone) || reset.GetShutdown() != nil:
		return "was stopped, and did not come back", nil
	case machine.Restored:
		return "", job.AwaitTrusted(ctx, j, j.ID)
	case !power.Is(machine, power.Stopped) || !power.Proven(machine):
	case time.Since(spec.Sent.AsTime()) < step.ResendAfter && spec.Step.Blocker != nil:
		return "", job.Wait(spec.Step.Blocker.WaitsFor, wayOut)
	default:
		if err = job.Change(ctx, j, resources.NewPowerOn, j.ID, func(s *pb.PowerOnSpec) { s.Sent = timestamppb.Now() }); err != nil {
			return "", err
		}

		if err = provider.Start(ctx, machine.ProviderId); err != nil {
			return "", job.Wait("its instance to start: "+err.Error(), wayOut)
		}
	}

	return "", job.Wait("the machine to answer after its start; its power is "+power.Describe(machine.Power), wayOut)
}
