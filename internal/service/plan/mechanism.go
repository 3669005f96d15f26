package plan

import (
	"errors"
	"fmt"

	"github.com/siderolabs/gen/xslices"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/infra/wipeagent"
)

// AgentObstacle says why cleanslate-wipe is not going to do a machine's wipes, or nothing.
func AgentObstacle(agents *wipeagent.Builds, machine *pb.MachineSpec) error {
	if _, obstacle := agents.For(machine.GetTalosVersion(), machine.GetArch(), machine.GetAgent()); obstacle != nil {
		return obstacle
	}

	if disk.Group(machine.GetDisks()).System() == nil {
		return errors.New("it has no system disk")
	}

	return nil
}

// chooseMechanisms says how each disk is going to be wiped, and returns what is unusual about that.
func (p Planner) chooseMechanisms(planned *pb.MachinePlan, machine *pb.MachineSpec) []string {
	drives, obstacle, toWipe := disk.Group(machine.GetDisks()), AgentObstacle(p.Agents, machine), teardown.ToWipe(planned)

	for _, d := range toWipe {
		drive, err := drives.Find(d.Identity)
		if err != nil || d.WrittenOff {
			continue
		}

		d.Mechanism = drive.Mechanism(d.Wipe, obstacle == nil)

		switch doubt := drives.CheckSurelyUnshared(drive, xslices.Map(toWipe, (*pb.DiskSummary).GetIdentity)); {
		case doubt == nil || d.Note != "":
		case obstacle == nil:
			d.Note = "wiped once its metadata shows that it shares no volume group with a spared disk"
		default:
			d.Note = "its wipe will wait: " + doubt.Error()
		}
	}

	switch {
	case len(toWipe) == 0:
		return nil
	case obstacle != nil:
		return []string{fmt.Sprintf("cannot run cleanslate-wipe (%v), so Talos wipes its disks and nothing is read back", obstacle)}
	case machine.Mode == pb.MachineMode_MACHINE_MODE_MAINTENANCE:
		return []string{"is in maintenance mode, so it gets a configuration that serves only the wipe, and is reset afterwards"}
	case machine.Agent == nil:
		return []string{"has not been seen to run cleanslate-wipe yet; if it refuses to, its wipes wait for you"}
	case machine.Agent.Failure != "":
		return []string{"failed to run cleanslate-wipe at the last try, so its wipes may wait: " + machine.Agent.Failure}
	default:
		return nil
	}
}
