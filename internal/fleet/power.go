package fleet

import (
	"cmp"
	"context"
	"fmt"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/power"
	"cleanslate.dev/cleanslate/internal/store"
)

// DeletesInstance tells whether a machine's teardown ends with the deletion of its instance.
func DeletesInstance(machine *pb.MachinePlan) bool {
	return machine.Shutdown.GetAfter() == pb.After_AFTER_DELETE_INSTANCE && machine.ProviderId != ""
}

// EndsOff tells whether a policy has a machine shut down.
func EndsOff(policy *pb.ShutdownPolicy) bool {
	return policy.GetAfter() == pb.After_AFTER_POWER_OFF || policy.GetAfter() == pb.After_AFTER_DELETE_INSTANCE
}

// powerNotes words what a machine's power and provider mean for its teardown.
func powerNotes(planned *pb.MachinePlan, machine *pb.MachineSpec) []string {
	var notes []string

	switch {
	case power.Is(machine, power.Gone):
		return []string{"is " + power.Describe(machine.Power) + ", so none of its disks can be wiped"}
	case power.Is(machine, power.Stopped) && planned.ProviderId != "":
		notes = append(notes, "is "+power.Describe(machine.Power)+": its disks are shown as last seen, and the teardown starts it if it needs it")
	case machine.GetDispute() != nil:
		notes = append(notes, "is left alone until it is taken over or abandoned: "+machine.Dispute.Found)
	case power.Silent(machine):
		notes = append(notes, "did not answer when the plan was made: its disks are shown as last seen, and the teardown waits for it")
	}

	switch {
	case planned.ProviderId == "" && machine.GetProviderId() != "":
		notes = append(notes, "is not proven to be the instance "+machine.ProviderId+
			", so no instance is started, stopped or deleted; to prove it, first run `cleanslate machine add IP-ADDRESS --provider-id ID`")
	case !EndsOff(planned.Shutdown):
	case planned.ProviderId == "" && planned.Shutdown.After == pb.After_AFTER_DELETE_INSTANCE:
		notes = append(notes, "has no provider ID, so it is only shut down, and no instance is deleted")
	case planned.ProviderId != "" && !machine.InstanceSeen:
		notes = append(notes, "has an instance that its provider has never shown, so its shutdown may wait: check the ID and the server's credentials")
	}

	return notes
}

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
func LoadAbsence(ctx context.Context, r Reader, plan *pb.Plan) (Absence, error) {
	absence, ctx := Absence{GivenUp: map[string]bool{}}, store.Shared(ctx)

	for _, planned := range plan.GetMachines() {
		machine, machineErr := Lookup(ctx, r, resources.NewMachine, planned.Id)
		debt, debtErr := Lookup(ctx, r, resources.NewDebt, planned.Id)

		switch err := cmp.Or(machineErr, debtErr); {
		case err != nil:
			return absence, err
		case debt != nil || power.Is(machine, power.Gone):
			reset, err := Lookup(ctx, r, resources.NewMachineReset, planned.Id)
			if err != nil {
				return absence, err
			}

			absence.GivenUp[planned.Id] = power.IsOff(machine) || IsStateWiped(reset)
		case machine.GetDispute() != nil:
			absence.Awaited, absence.WayOut = append(absence.Awaited, planned.Id), cmp.Or(absence.WayOut, WayOutDisputed(plan.Cluster, planned.Id))
		case power.Silent(machine):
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

	return fmt.Sprintf("%s; %sto go on without it: cleanslate teardown abandon %s %s", WayOutUnreachable, confirm, cluster, machine)
}
