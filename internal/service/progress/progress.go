// Package progress says how far a cluster has come, task by task, and what is still owed.
package progress

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/cosi-project/runtime/pkg/resource"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// The steps of provisioning.
const (
	StepBootstrap = "bootstrap"
	StepDisks     = "disks"
	StepJoin      = "join"
)

// Inputs lists the types that OfCluster reads.
var Inputs = append([]resource.Type{
	omni.ClusterType, omni.MachineSetType, omni.MachineSetNodeType, omni.ConfigPatchType, omni.ExtensionsConfigurationType, omni.KernelArgsType,
	resources.MachineType, resources.IncarnationType, resources.DiskBindingType, resources.MachineConfigType,
	resources.TeardownRequestType, resources.TeardownType, resources.TeardownReportType,
	omni.ClusterMachineType, omni.MachineClassType, omni.MachineLabelsType, omni.KubernetesManifestGroupType, resources.ManifestSyncType,
	resources.EtcdScheduleType,
}, query.ChainReads...)

// OfCluster says how far a cluster has come. It compares what was done with what is declared at this moment, so
// a cluster is never shown as ready for a change that the controllers have yet to see.
func OfCluster(ctx context.Context, r query.Reader, cluster *omni.Cluster) (*pb.WatchClusterResponse, error) {
	name := cluster.Metadata().ID()

	incarnation, err := query.Lookup(ctx, r, resources.NewIncarnation, name)
	if err != nil {
		return nil, err
	}

	deleting, err := query.DeletionRequested(ctx, r, cluster)
	if err != nil {
		return nil, err
	}

	progress := &pb.WatchClusterResponse{Cluster: name, Incarnation: incarnation.GetId(), Phase: pb.ClusterPhase_CLUSTER_PHASE_READY, RolloutPause: incarnation.GetRolloutPause()}

	teardowns, err := query.Teardowns(ctx, r, name)
	if err != nil {
		return nil, err
	}

	// A cluster's teardown takes the place of those of its machines.
	progress.TeardownPaused = slices.ContainsFunc(teardowns, func(t teardown.Teardown) bool { return t.Paused() && deleting == (t.Plan.GetMachine() == "") })

	if deleting {
		progress.Phase = pb.ClusterPhase_CLUSTER_PHASE_TEARING_DOWN
		progress.Tasks, err = teardownTasks(ctx, r, incarnation.GetId(), "")

		if err != nil {
			return nil, err
		}

		return progress, explainFreeze(ctx, r, name, progress.Tasks)
	}

	chain, err := query.LoadChain(ctx, r, query.InCluster(name))
	if err != nil {
		return nil, err
	}

	members, err := query.Members(ctx, r, cluster)
	if err != nil {
		return nil, err
	}

	allocating, err := allocationTasks(ctx, r, name)
	if err != nil {
		return nil, err
	}

	joining, standings, err := provisionTasks(ctx, r, cluster, members, incarnation, chain)
	if err != nil {
		return nil, err
	}

	applying, err := manifestTasks(ctx, r, name)
	if err != nil {
		return nil, err
	}

	backingUp, err := backupTasks(ctx, r, name)
	if err != nil {
		return nil, err
	}

	changing, upgrading := slices.Concat(endpointTasks(cluster, incarnation), keysTasks(cluster, incarnation)), kubernetesTasks(cluster, incarnation)
	if changing != nil {
		joining[0].Blocker = nil // the incarnation has one blocker, which those tasks show
	}

	// What the cluster as a whole lacks, each member does.
	for i := range standings {
		standings[i].upgrading, standings[i].outdated = standings[i].upgrading || upgrading != nil, standings[i].outdated || upgrading != nil || changing != nil
	}

	if progress.Tasks = slices.Concat(allocating, joining, changing, upgrading, applying, backingUp); slices.ContainsFunc(progress.Tasks, isOpen) {
		progress.Phase = phaseOf(standings)
	}

	if progress.Phase == pb.ClusterPhase_CLUSTER_PHASE_UNREACHABLE && len(standings) > 1 {
		suspectNetwork(progress.Tasks)
	}

	for _, member := range members {
		// A machine that was put back has a teardown until it is uncordoned.
		stored, err := query.Lookup(ctx, r, resources.NewTeardown, teardown.MachineTeardownID(member.Node))
		if err != nil {
			return nil, err
		}

		if object.IsTearingDown(member.Node) || stored != nil {
			tasks, err := teardownTasks(ctx, r, teardown.MachineTeardownID(member.Node), member.ID())
			if err != nil {
				return nil, err
			}

			progress.Phase, progress.Tasks = pb.ClusterPhase_CLUSTER_PHASE_SHRINKING, append(progress.Tasks, tasks...)
		}
	}

	if err == nil && progress.Phase == pb.ClusterPhase_CLUSTER_PHASE_SHRINKING {
		err = explainFreeze(ctx, r, name, progress.Tasks)
	}

	return progress, err
}

// explainFreeze shows an upgrade that keeps a teardown from starting.
func explainFreeze(ctx context.Context, r query.Reader, cluster string, tasks []*pb.Task) error {
	if !slices.ContainsFunc(tasks, func(t *pb.Task) bool { return t.Step == teardown.StepFreeze && isOpen(t) }) {
		return nil
	}

	configs, err := query.Specs(ctx, r, resources.NewMachineConfig, query.InCluster(cluster))

	for _, id := range slices.Sorted(maps.Keys(configs)) {
		if configs[id].Upgrade == nil || configs[id].Blocker == nil {
			continue
		}

		for _, t := range tasks {
			if t.Step == teardown.StepFreeze && t.State == pb.TaskState_TASK_STATE_RUNNING && cmp.Or(t.Machine, id) == id {
				t.State, t.Blocker = pb.TaskState_TASK_STATE_WAITING, configs[id].Blocker
			}
		}
	}

	return err
}

func task(step, machine string, started, done bool, blocker *pb.Blocker) *pb.Task {
	t := &pb.Task{Step: step, Machine: machine, Blocker: blocker}

	switch {
	case done:
		t.State = pb.TaskState_TASK_STATE_DONE
	case blocker != nil:
		t.State = pb.TaskState_TASK_STATE_WAITING
	case started:
		t.State = pb.TaskState_TASK_STATE_RUNNING
	default:
		t.State = pb.TaskState_TASK_STATE_PENDING
	}

	return t
}

// MachinesOf counts the machines that some tasks are for. Each machine's tasks stand together.
func MachinesOf(tasks []*pb.Task) (machines int) {
	last := ""

	for _, t := range tasks {
		if t.Machine != last {
			machines, last = machines+1, t.Machine
		}
	}

	return machines
}
