package provision

import (
	"slices"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/kvutils"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/omnipb"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/service/progress"
)

// stages has omnictl's name for each stage of Talos's that it knows.
var stages = map[string]omnipb.ClusterMachineStatusSpec_Stage{
	"maintenance":   omnipb.ClusterMachineStatusSpec_STAGE_CONFIGURING,
	"installing":    omnipb.ClusterMachineStatusSpec_STAGE_INSTALLING,
	"booting":       omnipb.ClusterMachineStatusSpec_STAGE_BOOTING,
	"running":       omnipb.ClusterMachineStatusSpec_STAGE_RUNNING,
	"upgrading":     omnipb.ClusterMachineStatusSpec_STAGE_UPGRADING,
	"rebooting":     omnipb.ClusterMachineStatusSpec_STAGE_REBOOTING,
	"shutting down": omnipb.ClusterMachineStatusSpec_STAGE_SHUTTING_DOWN,
}

// summary is a cluster's progress in omnictl's terms.
type summary struct {
	notifications []*omni.Notification
	members       []*omni.ClusterMachineStatus
	sets          []*omni.MachineSetStatus
	// cluster has one, or none for a cluster that is gone.
	cluster []*omni.ClusterStatus
}

func summarise(cluster *omni.Cluster, sets []*omni.MachineSet, nodes []*omni.MachineSetNode, machines map[string]*pb.MachineSpec, current *pb.WatchClusterResponse) summary {
	var s summary

	deleting, whole := current.Phase == pb.ClusterPhase_CLUSTER_PHASE_TEARING_DOWN, clusterStatus(cluster, current)
	joined, short := map[string]bool{}, map[string]bool{}

	for _, task := range current.Tasks {
		done := task.State == pb.TaskState_TASK_STATE_DONE
		joined[task.Machine] = joined[task.Machine] || (task.Step == progress.StepJoin && done)
		short[task.Set] = !done
	}

	for _, set := range sets {
		status := withRole(omni.NewMachineSetStatus(set.Metadata().ID()), set)
		counts, shrinks := &omnipb.MachineCounts{}, false

		for _, node := range nodes {
			if id := node.Metadata().ID(); clusterspec.SetOf(node) == set.Metadata().ID() {
				member := memberStatus(node, machines[id], joined[id], deleting)
				s.members, shrinks = append(s.members, member), shrinks || object.IsTearingDown(node)

				tally(member, counts, whole.TypedSpec().Value.Machines)
			}
		}

		phase := omnipb.MachineSetStatusSpec_PHASE_RUNNING

		switch {
		case deleting || object.IsTearingDown(set):
			phase = omnipb.MachineSetStatusSpec_PHASE_DESTROYING
		case shrinks:
			phase = omnipb.MachineSetStatusSpec_PHASE_SCALING_DOWN
		case counts.Healthy < counts.Total || short[set.Metadata().ID()]:
			phase = omnipb.MachineSetStatusSpec_PHASE_SCALING_UP
		}

		counts.Requested = max(counts.Total, clusterspec.AllocationOf(set).GetMachineCount())
		whole.TypedSpec().Value.Machines.Requested += counts.Requested
		status.TypedSpec().Value = &omnipb.MachineSetStatusSpec{Phase: phase, Ready: phase == omnipb.MachineSetStatusSpec_PHASE_RUNNING, Machines: counts}
		s.sets = append(s.sets, status)
	}

	s.cluster = []*omni.ClusterStatus{whole}

	return s
}

func withRole[R resource.Resource](status R, of resource.Resource) R {
	status.Metadata().Labels().Do(func(labels kvutils.TempKV) {
		for _, key := range []string{omni.LabelCluster, omni.LabelMachineSet, omni.LabelControlPlane, omni.LabelWorker} {
			if value, ok := of.Metadata().Labels().Get(key); ok {
				labels.Set(key, value)
			}
		}
	})

	return status
}

func tally(member *omni.ClusterMachineStatus, into ...*omnipb.MachineCounts) {
	for _, counts := range into {
		if counts.Total++; member.TypedSpec().Value.Ready {
			counts.Healthy++
		}

		if object.HasLabel(member, omni.LabelConnected) {
			counts.Connected++
		}
	}
}

func memberStatus(node *omni.MachineSetNode, machine *pb.MachineSpec, joined, deleting bool) *omni.ClusterMachineStatus {
	status := withRole(omni.NewClusterMachineStatus(node.Metadata().ID()), node)

	spec := status.TypedSpec().Value
	spec.Ready, spec.ConfigUpToDate, spec.Stage, spec.ConfigApplyStatus = joined, joined, stages[machine.GetStage()], omnipb.ClusterMachineStatusSpec_APPLY_PENDING

	switch {
	case deleting || object.IsTearingDown(node):
		spec.Stage, spec.ConfigUpToDate, spec.ConfigApplyStatus = omnipb.ClusterMachineStatusSpec_STAGE_DESTROYING, true, omnipb.ClusterMachineStatusSpec_APPLY_UNKNOWN
	case joined:
		spec.ConfigApplyStatus = omnipb.ClusterMachineStatusSpec_APPLY_APPLIED
	}

	if !power.Unreachable(machine) {
		status.Metadata().Labels().Set(omni.LabelConnected, "")
	}

	if _, locked := node.Metadata().Annotations().Get(omni.AnnotationMachineLocked); locked {
		status.Metadata().Annotations().Set(omni.AnnotationMachineLocked, "")
	}

	return status
}

func clusterStatus(cluster *omni.Cluster, current *pb.WatchClusterResponse) *omni.ClusterStatus {
	status := omni.NewClusterStatus(current.Cluster)

	status.TypedSpec().Value = &omnipb.ClusterStatusSpec{
		Machines: &omnipb.MachineCounts{}, Ready: current.Phase == pb.ClusterPhase_CLUSTER_PHASE_READY,
		InitialTalosVersion: cluster.TypedSpec().Value.TalosVersion,
		Available: slices.ContainsFunc(current.Tasks, func(t *pb.Task) bool {
			return t.Step == progress.StepBootstrap && t.State == pb.TaskState_TASK_STATE_DONE
		}),
		Phase: map[pb.ClusterPhase]omnipb.ClusterStatusSpec_Phase{
			pb.ClusterPhase_CLUSTER_PHASE_PROVISIONING: omnipb.ClusterStatusSpec_PHASE_SCALING_UP,
			pb.ClusterPhase_CLUSTER_PHASE_READY:        omnipb.ClusterStatusSpec_PHASE_RUNNING,
			pb.ClusterPhase_CLUSTER_PHASE_UPGRADING:    omnipb.ClusterStatusSpec_PHASE_RUNNING,
			pb.ClusterPhase_CLUSTER_PHASE_UPDATING:     omnipb.ClusterStatusSpec_PHASE_RUNNING,
			pb.ClusterPhase_CLUSTER_PHASE_DEGRADED:     omnipb.ClusterStatusSpec_PHASE_RUNNING,
			pb.ClusterPhase_CLUSTER_PHASE_UNREACHABLE:  omnipb.ClusterStatusSpec_PHASE_RUNNING,
			pb.ClusterPhase_CLUSTER_PHASE_SHRINKING:    omnipb.ClusterStatusSpec_PHASE_SCALING_DOWN,
			pb.ClusterPhase_CLUSTER_PHASE_TEARING_DOWN: omnipb.ClusterStatusSpec_PHASE_DESTROYING,
		}[current.Phase],
	}

	return status
}
