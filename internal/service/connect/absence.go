package connect

import (
	"context"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// Absence is those machines of a teardown that do not answer.
type Absence struct {
	// Awaited are the ones that the teardown waits for.
	Awaited []string
	// Disputed and PowerKnown describe the first of them.
	Disputed, PowerKnown bool
	// GivenUp has the ones that are abandoned or gone, and tells for each whether it is known to run no pod.
	GivenUp map[string]bool
}

// LoadAbsence reads which machines of a plan are absent.
func LoadAbsence(ctx context.Context, r query.Reader, plan *pb.Plan) (Absence, error) {
	absence, r := Absence{GivenUp: map[string]bool{}}, query.NoCopy(r)

	for _, planned := range plan.GetMachines() {
		machine, err := query.Lookup(ctx, r, resources.NewMachine, planned.Id)
		if err != nil {
			return Absence{}, err
		}

		debt, err := query.Lookup(ctx, r, resources.NewDebt, planned.Id)
		if err != nil {
			return Absence{}, err
		}

		switch {
		case debt != nil || power.Is(machine, power.Gone):
			reset, err := query.Lookup(ctx, r, resources.NewMachineReset, planned.Id)
			if err != nil {
				return absence, err
			}

			absence.GivenUp[planned.Id] = power.IsOff(machine) || teardown.IsStateWiped(reset)
		case machine.GetDispute() != nil || power.Unreachable(machine):
			if len(absence.Awaited) == 0 {
				absence.Disputed, absence.PowerKnown = machine.GetDispute() != nil, power.Known(machine.GetPower())
			}

			absence.Awaited = append(absence.Awaited, planned.Id)
		}
	}

	return absence, nil
}

// Remedies end the wait for the first of the awaited machines.
func (a Absence) Remedies(cluster string) []*wait.Remedy {
	if a.Disputed {
		return []*wait.Remedy{wait.TakeOver(""), wait.Abandon(cluster, a.Awaited[0])}
	}

	return wait.ForUnreachableInTeardown(cluster, a.Awaited[0], a.PowerKnown)
}
