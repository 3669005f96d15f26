package plan

import (
	"errors"
	"fmt"

	"github.com/siderolabs/gen/xslices"
	"google.golang.org/protobuf/proto"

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

		chooseMechanism(d, drive, obstacle, machine.GetPurgeSupport(), toPurge(toWipe))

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

func toPurge(disks []*pb.DiskSummary) []*pb.DiskIdentity {
	return xslices.Map(xslices.Filter(disks, func(d *pb.DiskSummary) bool { return disk.MayPurge(d.Wipe) && !d.WrittenOff }), (*pb.DiskSummary).GetIdentity)
}

// chooseMechanism says how one disk is going to be wiped. The obstacle is why cleanslate-wipe does not run, if it does not.
func chooseMechanism(d *pb.DiskSummary, drive *disk.Drive, obstacle error, known []*pb.PurgeSupport, together []*pb.DiskIdentity) {
	switch d.Mechanism = drive.Mechanism(d.Wipe, obstacle == nil); {
	case !disk.MayPurge(d.Wipe):
	case obstacle != nil:
		d.Purge = &pb.PurgeSupport{Obstacle: fmt.Sprintf("its machine cannot run cleanslate-wipe: %v", obstacle)}
	case drive.Method(d.Wipe) != d.Wipe:
		d.Purge = &pb.PurgeSupport{Obstacle: "it is a partition, or may be several disks"}
	default:
		if d.Purge = proto.CloneOf(disk.PurgeSupport(known, d.Identity, together)); d.Purge.GetCommand() != "" {
			d.Mechanism = pb.WipeMechanism_WIPE_MECHANISM_PROGRAM_PURGE
		}
	}
}

// CheckPurges refuses the disks of a machine if one is to be purged, and is known not to allow that.
func CheckPurges(machine string, disks []*pb.DiskSummary) error {
	for _, d := range disks {
		if d.Wipe == pb.WipeMethod_WIPE_METHOD_PURGE && !d.WrittenOff && d.Purge.GetObstacle() != "" {
			return fmt.Errorf("the disk with %s of machine %s cannot be purged: %s; choose the method best or full or, "+
				"if the cause is gone, run `cleanslate machine add ADDRESS` to have the drive asked again", disk.Describe(d.Identity), machine, d.Purge.Obstacle)
		}
	}

	return nil
}

// CheckPlan is CheckPurges for each machine of a teardown.
func CheckPlan(plan *pb.Plan) error {
	for _, machine := range plan.Machines {
		if err := CheckPurges(machine.Id, machine.Disks); err != nil {
			return err
		}
	}

	return nil
}
