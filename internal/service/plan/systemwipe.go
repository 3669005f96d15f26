package plan

import (
	"errors"
	"fmt"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/infra/power"
)

// planSystemWipe promises the wipe of a machine's system volumes, or returns why they only lose their signatures.
func (p Planner) planSystemWipe(planned *pb.MachinePlan, machine *pb.MachineSpec, config *pb.MachineConfigSpec, method pb.WipeMethod) []string {
	obstacle := AgentObstacle(p.Agents, machine)

	switch {
	case config.GetSent() == nil:
		// A configuration may be on its way. If none arrives, there is nothing to wipe.
		obstacle = nil
		if _, err := p.Agents.For(machine.GetTalosVersion(), machine.GetArch(), machine.GetAgent()); err != nil {
			return nil
		}
	case power.Is(machine, power.Gone):
		return nil
	case obstacle != nil:
		obstacle = fmt.Errorf("cannot run cleanslate-wipe (%w)", obstacle)
	case power.Is(machine, power.Stopped) && teardown.DeletesInstance(planned) && len(teardown.ToWipe(planned)) == 0:
		return []string{"is not started for its deletion, so its system disk is NOT wiped first"}
	case machine.Mode == pb.MachineMode_MACHINE_MODE_MAINTENANCE && config.GetJoined() && len(teardown.ToWipe(planned)) == 0:
		obstacle = errors.New("is in maintenance mode already")
	}

	if obstacle != nil {
		return []string{fmt.Sprintf("%v, so its system volumes are NOT wiped: a reset erases their signatures, and their files can be recovered", obstacle)}
	}

	planned.SystemWipe = method

	return nil
}
