// Package progress says how far a cluster has come, task by task, and what is still owed.
package progress

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cosi-project/runtime/pkg/resource"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/binding"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/policy"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/service/connect"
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
}, query.ChainReads...)

// OfCluster says how far a cluster has come. It compares what was done with what is declared at this moment, so
// a cluster is never shown as ready for a change that the controllers have yet to see.
func OfCluster(ctx context.Context, r query.Reader, cluster *omni.Cluster) (*pb.WatchClusterResponse, error) {
	name := cluster.Metadata().ID()

	incarnation, err := query.Lookup(ctx, r, resources.NewIncarnation, name)
	if err != nil {
		return nil, err
	}

	chain, err := query.LoadChain(ctx, r, query.InCluster(name))
	if err != nil {
		return nil, err
	}

	deleting, err := query.DeletionRequested(ctx, r, cluster)
	if err != nil {
		return nil, err
	}

	progress := &pb.WatchClusterResponse{Cluster: name, Incarnation: incarnation.GetId(), Phase: pb.ClusterPhase_CLUSTER_PHASE_READY}

	if deleting {
		progress.Phase = pb.ClusterPhase_CLUSTER_PHASE_TEARING_DOWN
		progress.Tasks, err = teardownTasks(ctx, r, incarnation.GetId(), "", chain)

		if err != nil {
			return nil, err
		}

		return progress, explainFreeze(ctx, r, name, progress.Tasks)
	}

	members, err := query.Members(ctx, r, cluster)
	if err != nil {
		return nil, err
	}

	staying := slices.DeleteFunc(slices.Clone(members), func(m *clusterspec.Member) bool { return object.IsTearingDown(m.Node) })

	allocating, err := allocationTasks(ctx, r, name)
	if err != nil {
		return nil, err
	}

	joining, standings, err := provisionTasks(ctx, r, cluster, staying, incarnation, chain)
	if err != nil {
		return nil, err
	}

	applying, err := manifestTasks(ctx, r, name)
	if err != nil {
		return nil, err
	}

	if progress.Tasks = slices.Concat(allocating, joining, applying); slices.ContainsFunc(progress.Tasks, isOpen) {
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
			tasks, err := teardownTasks(ctx, r, teardown.MachineTeardownID(member.Node), member.ID(), chain)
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

func provisionTasks(ctx context.Context, r query.Reader, cluster *omni.Cluster, members []*clusterspec.Member, incarnation *pb.IncarnationSpec, chain teardown.Chain) ([]*pb.Task, []standing, error) {
	bootstrap := task(StepBootstrap, "", incarnation.GetBootstrapRequested(), incarnation.GetBootstrapped(), incarnation.GetBlocker())
	bootstrap.Detail = incarnation.GetEndpoint()
	tasks := []*pb.Task{bootstrap}

	declared, err := policy.Endpoint(cluster)
	if err != nil {
		return nil, nil, err
	}

	custom, err := query.Customizations(ctx, r, cluster, members)
	if err != nil {
		return nil, nil, err
	}

	standings := make([]standing, len(members))

	for i, member := range members {
		id := member.ID()

		machine, err := query.Lookup(ctx, r, resources.NewMachine, id)
		if err != nil {
			return nil, nil, err
		}

		bound, err := query.Lookup(ctx, r, resources.NewDiskBinding, id)
		if err != nil {
			return nil, nil, err
		}

		config, err := query.Lookup(ctx, r, resources.NewMachineConfig, id)
		if err != nil {
			return nil, nil, err
		}

		debt, err := query.Lookup(ctx, r, resources.NewDebt, id)
		if err != nil {
			return nil, nil, err
		}

		inputs, err := member.BoundInputs(cmp.Or(declared, incarnation.GetEndpoint()), machine, binding.State{Entries: bound.GetEntries(), Owned: chain.Owned}, custom[id])
		if err != nil {
			return nil, nil, err
		}

		if debt.GetOwed() {
			tasks = append(tasks, task(StepJoin, id, false, false, wait.MachineOwed.Since(debt.AbandonedAt)))

			continue
		}

		binds := withDiskTrouble(disksTask(member, bound), bound, machine, chain)
		tasks = append(tasks, binds)

		if release, ok := chain.Releases[id]; ok {
			disks := slices.Sorted(maps.Keys(release.Disks))
			tasks = slices.Concat(tasks, tasksOn(teardown.StepRelease, id, disks, chain), tasksOn(teardown.StepWipe, id, disks, chain))
		}

		current := incarnation.GetImported() || clusterspec.UpToDate(inputs, machine, config)
		join := joinTask(member, current, machine, config)
		tasks = append(tasks, join)

		standings[i] = standingOf(machine, config, incarnation)
		standings[i].healthy = standings[i].healthy && binds.Blocker.GetReason() != wait.DiskChanged.Name
		standings[i].outdated = isOpen(join) || isOpen(binds)
	}

	return tasks, standings, nil
}

// A member's task is done even with a blocker: an entry that cannot be bound is shown, and holds nothing up.
func disksTask(member *clusterspec.Member, binding *pb.DiskBindingSpec) *pb.Task {
	if binding.GetDeclarations() != member.Declarations() {
		return task(StepDisks, member.ID(), true, false, binding.GetBlocker())
	}

	t := task(StepDisks, member.ID(), true, binding.Phase == pb.BindingPhase_BINDING_PHASE_READY, binding.Blocker)

	owned, awaited := 0, ""

	for _, entry := range binding.Entries {
		if owned += len(entry.OwnedDisks); entry.Awaited != "" {
			awaited += "; the volume " + entry.Awaited + " has not appeared"
		}
	}

	t.Detail = fmt.Sprintf("%d owned%s", owned, awaited)

	return t
}

// withDiskTrouble opens a member's finished task again if an owned disk is missing or has changed.
func withDiskTrouble(t *pb.Task, bound *pb.DiskBindingSpec, machine *pb.MachineSpec, chain teardown.Chain) *pb.Task {
	if isOpen(t) {
		return t
	}

	if trouble, count := firstDiskTrouble(bound, machine, chain); trouble != nil {
		t.State, t.Blocker = pb.TaskState_TASK_STATE_WAITING, trouble
		t.Detail += fmt.Sprintf("; %d missing or changed", count)
	}

	return t
}

func joinTask(member *clusterspec.Member, current bool, machine *pb.MachineSpec, config *pb.MachineConfigSpec) *pb.Task {
	blocker := config.GetBlocker()
	running := isRunning(machine)

	switch {
	case current && running:
		blocker = nil
	case current && blocker == nil:
		blocker = notRunning(member.ID(), machine)
	}

	blocker = whileAway(member.ID(), blocker, machine, config)

	// A lock holds a change back on purpose, so the machine counts as it runs.
	t := task(StepJoin, member.ID(), config.GetSent() != nil, running && (current || (member.Locked() && config.GetApplied() != "")), blocker)
	t.Detail = machine.GetStage()

	if t.State == pb.TaskState_TASK_STATE_DONE {
		t.Detail = strings.Join(append([]string{t.Detail}, departures(member, current, machine, config)...), "; ")
	}

	return t
}

// departures words how a machine that counts as done differs from its template.
func departures(member *clusterspec.Member, current bool, machine *pb.MachineSpec, config *pb.MachineConfigSpec) []string {
	var notes []string

	if !current {
		notes = append(notes, "locked, so changes wait")
	} else if note := config.GetInstallation().GetNote(); note != "" {
		notes = append(notes, note)
	}

	declared := member.Cluster.TypedSpec().Value.KubernetesVersion

	if running := machineconfig.Images(machine.KubernetesImages).Versions(); len(running) > 0 && !slices.Equal(running, []string{declared}) {
		notes = append(notes, fmt.Sprintf("it runs Kubernetes v%s, and kubernetes.version is v%s", strings.Join(running, " and v"), declared))
	}

	return notes
}

func notRunning(id string, machine *pb.MachineSpec) *pb.Blocker {
	if machine.GetDispute() != nil {
		return disputeBlocker(id, machine, wait.ForDisputedMember(connect.Address(machine))...)
	}

	if power.Unreachable(machine) {
		return wait.MachineUnreachable.About(id).Since(machine.ModeSince)
	}

	if machine.GetMode() != pb.MachineMode_MACHINE_MODE_CONFIGURED {
		return wait.NotAMember.Since(machine.GetModeSince())
	}

	return wait.NotReady.About(machine.Stage).Note(machine.UnmetConditions...).Since(machine.ModeSince)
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
