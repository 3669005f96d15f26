package connect

import (
	"cmp"
	context "context"
	"fmt"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/state/query"
	"cleanslate.dev/cleanslate/internal/state/store"
)

// Absence is those machines of a teardown that do not answer.
type Absence struct {
	// Awaited are the ones that the teardown waits for.
	Awaited []string
	// WayOut ends the wait for the first of them.
	WayOut string
	// GivenUp has the ones that are abandoned or gone, and tells for each whether it is known to run no pod.
	GivenUp map[string]bool
}

// LoadAbsence reads which machines of a plan are absent.
func LoadAbsence(ctx context.Context, r query.Reader, plan *pb.Plan) (Absence, error) {
	absence, ctx := Absence{GivenUp: map[string]bool{}}, store.Shared(ctx)

	for _, planned := range plan.GetMachines() {
		machine, machineErr := query.Lookup(ctx, r, resources.NewMachine, planned.Id)
		debt, debtErr := query.Lookup(ctx, r, resources.NewDebt, planned.Id)

		switch err := cmp.Or(machineErr, debtErr); {
		case err != nil:
			return absence, err
		case debt != nil || power.Is(machine, power.Gone):
			reset, err := query.Lookup(ctx, r, resources.NewMachineReset, planned.Id)
			if err != nil {
				return absence, err
			}

			absence.GivenUp[planned.Id] = power.IsOff(machine) || teardown.IsStateWiped(reset)
		case machine.GetDispute() != nil:
			absence.Awaited, absence.WayOut = append(absence.Awaited, planned.Id), cmp.Or(absence.WayOut, wait.WayOutDisputed(plan.Cluster, planned.Id))
		case power.Unreachable(machine):
			absence.Awaited, absence.WayOut = append(absence.Awaited, planned.Id), cmp.Or(absence.WayOut, WayOutSilent(plan.Cluster, planned.Id, machine.Power))
		}
	}

	return absence, nil
}

// WayOutSilent ends a teardown's wait for a machine that does not answer. It offers only what can still help.
func WayOutSilent(cluster, machine string, word *pb.Power) string {
	confirm := ""

	if !power.Known(word) {
		confirm = "if it stays off or no longer exists: cleanslate machine confirm stopped|gone " + machine + "; "
	}

	return fmt.Sprintf("%s; %sto go on without it: cleanslate teardown abandon %s %s", wait.WayOutUnreachable, confirm, cluster, machine)
}
