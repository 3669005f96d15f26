package teardown

import (
	"cmp"
	"context"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/internal/fleet"
	"cleanslate.dev/cleanslate/internal/power"
	"cleanslate.dev/cleanslate/internal/store"
)

// needsPower tells whether a teardown has anything left to do that takes a running machine.
func needsPower(planned *pb.MachinePlan, chain fleet.Chain) bool {
	if chain.IsThrough(planned) || chain.Debts[planned.Id] != nil || chain.Resets[planned.Id].GetShutdown() != nil {
		return false
	}

	return !fleet.DeletesInstance(planned) || !chain.Wiped(fleet.OwnedIDs(planned)...) || (planned.ControlPlane && chain.Resets[planned.Id] == nil)
}

// powerOn starts the step for each stopped instance that is needed, anew if it has stopped again.
func (c conductor) powerOn(ctx context.Context, t fleet.Teardown, chain fleet.Chain) error {
	var err error

	for _, planned := range t.Plan.Machines {
		machine, machineErr := fleet.Lookup(store.Shared(ctx), c, resources.NewMachine, planned.Id)

		switch known := chain.PowerOns[planned.Id]; {
		case !power.Is(machine, power.Stopped) || !power.Proven(machine) || !needsPower(planned, chain):
			err = cmp.Or(err, machineErr)
		case known == nil:
			res := resources.NewPowerOn(planned.Id)
			fleet.Value(res).Step = &pb.Step{}
			err = cmp.Or(err, step.Start(ctx, c.Job, res, c.parent(t.ID, planned.Id)))
		case fleet.Finished(known.Step):
			err = cmp.Or(err, job.Change(ctx, c.Job, resources.NewPowerOn, planned.Id, func(s *pb.PowerOnSpec) { s.Step = &pb.Step{} }))
		}
	}

	return err
}

// NewPowerOn returns the controller that starts stopped instances.
func NewPowerOn(provider power.Provider) *job.Controller {
	return job.New(job.Spec{
		Name:     "PowerOn",
		Keys:     []resource.Type{resources.PowerOnType, resources.MachineType, resources.DebtType},
		Triggers: job.On(job.ItsSteps(resources.PowerOnType), resources.TeardownRequestType),
		Reads:    stepReads,
		Outputs:  []resource.Type{resources.PowerOnType},
		Run: func(ctx context.Context, j *job.Job) error {
			return runStep(ctx, j, resources.NewPowerOn, j.ID, func(res *resources.PowerOn) (string, error) { return start(ctx, j, provider, res) })
		},
	})
}

func start(ctx context.Context, j *job.Job, provider power.Provider, res *resources.PowerOn) (string, error) {
	machine, machineErr := fleet.Lookup(ctx, j, resources.NewMachine, j.ID)
	debt, debtErr := fleet.Lookup(ctx, j, resources.NewDebt, j.ID)
	reset, resetErr := fleet.Lookup(ctx, j, resources.NewMachineReset, j.ID)
	spec, wayOut := fleet.Value(res), fleet.WayOutSilent(omni.ClusterOf(res), j.ID, machine.GetPower())

	back := !power.Silent(machine) || reset.GetShutdown().GetAsked() != nil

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
		return "", job.AwaitVouched(ctx, j, j.ID)
	case !power.Is(machine, power.Stopped) || !power.Proven(machine):
	case time.Since(spec.Sent.AsTime()) < resendAfter && spec.Step.Blocker != nil:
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
