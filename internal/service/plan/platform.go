package plan

import (
	"github.com/siderolabs/talos/pkg/machinery/constants"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
)

// ConfigSource names where a machine may get a configuration from when STATE has none, or nothing. A machine in a cloud that
// was never seen in maintenance mode most likely has it in its user data, which Talos does not show.
func ConfigSource(machine *pb.MachineSpec) string {
	switch {
	case machine.GetFetchesConfig():
		return "the kernel argument talos.config="
	case machine.GetMaintenanceAddress() == "" && machine.GetPlatform() != "" && machine.Platform != constants.PlatformMetal:
		return "the user data of its platform, " + machine.Platform
	default:
		return ""
	}
}

// resetNotes words how a machine's reset ends otherwise than in maintenance mode.
func resetNotes(planned *pb.MachinePlan, machine *pb.MachineSpec) []string {
	source := ConfigSource(machine)
	if source == "" || teardown.DeletesInstance(planned) {
		return nil
	}

	return []string{"may get a configuration from " + source + " when it next boots after its reset. It then does not reach maintenance mode, " +
		"and tries to join that configuration's cluster; to have it back free, remove the configuration there first"}
}
