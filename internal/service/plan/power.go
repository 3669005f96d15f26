package plan

import (
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/infra/power"
)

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
	case power.Unreachable(machine):
		notes = append(notes, "did not answer when the plan was made, so the plan has its disks as they were last seen")
	}

	switch {
	case planned.ProviderId == "" && machine.GetProviderId() != "":
		notes = append(notes, "is not proven to be the instance "+machine.ProviderId+
			", so no instance is started, stopped or deleted; to prove it, first run `cleanslate machine add IP-ADDRESS --provider-id ID`")
	case !teardown.EndsOff(planned.Shutdown):
	case planned.ProviderId == "" && planned.Shutdown.After == pb.After_AFTER_DELETE_INSTANCE:
		notes = append(notes, "has no provider ID, so it is only shut down, and no instance is deleted")
	case planned.ProviderId != "" && !machine.InstanceSeen:
		notes = append(notes, "has an instance that its provider has never shown, so its shutdown may wait: check the ID and the server's credentials")
	}

	return notes
}
