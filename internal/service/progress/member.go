package progress

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/binding"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/encryption"
	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
	"cleanslate.dev/cleanslate/internal/domain/rollout"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/service/memberconfig"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// provisionTasks returns that of the bootstrap first.
func provisionTasks(ctx context.Context, r query.Reader, cluster *omni.Cluster, members []*clusterspec.Member, incarnation *pb.IncarnationSpec, chain teardown.Chain) ([]*pb.Task, []standing, error) {
	bootstrap := task(StepBootstrap, "", incarnation.GetBootstrapRequested(), incarnation.GetBootstrapped(), incarnation.GetBlocker())
	bootstrap.Detail = incarnation.GetEndpoint()

	if restore := incarnation.GetEtcdRestore(); restore != nil {
		bootstrap.Detail += "; from the backup " + restore.Backup.Snapshot

		if !restore.NodesCleared && !isOpen(bootstrap) {
			bootstrap.State = pb.TaskState_TASK_STATE_RUNNING
		}
	}

	subjects, bindings, err := loadSubjects(ctx, r, cluster, members, chain)
	if err != nil {
		return nil, nil, err
	}

	queue, err := queueOf(ctx, r, subjects, incarnation)
	if err != nil {
		return nil, nil, err
	}

	tasks := []*pb.Task{bootstrap}

	var standings []standing

	for _, s := range slices.DeleteFunc(subjects, memberconfig.Subject.Leaving) {
		id := s.Declared.ID()

		debt, err := query.Lookup(ctx, r, resources.NewDebt, id)
		if err != nil {
			return nil, nil, err
		}

		if debt.GetOwed() {
			tasks, standings = append(tasks, task(StepJoin, id, false, false, wait.MachineOwed.Since(debt.AbandonedAt))), append(standings, standing{})

			continue
		}

		binds := withDiskTrouble(disksTask(s.Declared, bindings[id]), bindings[id], s.Machine, chain)
		tasks = append(tasks, binds)

		if release, ok := chain.Releases[id]; ok {
			disks := slices.Sorted(maps.Keys(release.Disks))
			tasks = slices.Concat(tasks, tasksOn(teardown.StepRelease, id, disks, chain), tasksOn(teardown.StepWipe, id, disks, chain))
		}

		join, own := joinTask(s, incarnation.GetImported() || s.Current(), queue[id]), standingOf(s.Machine, s.Spec, incarnation)
		own.healthy, own.outdated = own.healthy && binds.Blocker.GetReason() != wait.DiskChanged.Name, isOpen(join) || isOpen(binds)
		tasks, standings = append(tasks, join), append(standings, own)
	}

	// Until the server has stored that the cluster is up, it would send a change as to a new one: with no drain, and with the declared Kubernetes.
	if !incarnation.GetCameUp() && !slices.ContainsFunc(tasks, isOpen) {
		bootstrap.State = pb.TaskState_TASK_STATE_RUNNING
	}

	return tasks, standings, nil
}

// loadSubjects is memberconfig.LoadAll with fewer reads, since it runs after each change of any machine.
func loadSubjects(
	ctx context.Context, r query.Reader, cluster *omni.Cluster, members []*clusterspec.Member, chain teardown.Chain,
) ([]memberconfig.Subject, map[string]*pb.DiskBindingSpec, error) {
	custom, err := query.Customizations(ctx, r, cluster, members)
	if err != nil {
		return nil, nil, err
	}

	bindings, err := query.Specs(ctx, r, resources.NewDiskBinding, query.InCluster(cluster.Metadata().ID()))
	if err != nil {
		return nil, nil, err
	}

	subjects := make([]memberconfig.Subject, len(members))

	for i, member := range members {
		id := member.ID()
		s := memberconfig.Subject{Declared: member, Custom: custom[id]}

		if s.Machine, err = query.Lookup(ctx, r, resources.NewMachine, id); err != nil {
			return nil, nil, err
		}

		if s.Spec, err = query.Lookup(ctx, r, resources.NewMachineConfig, id); err != nil {
			return nil, nil, err
		}

		if s.Inputs, err = member.BoundInputs(s.Machine, binding.State{Entries: bindings[id].GetEntries(), Owned: chain.Owned}, s.Custom); err != nil {
			return nil, nil, err
		}

		subjects[i] = s
	}

	return subjects, bindings, nil
}

func queueOf(ctx context.Context, r query.Reader, subjects []memberconfig.Subject, incarnation *pb.IncarnationSpec) (map[string]*wait.Error, error) {
	if !slices.ContainsFunc(subjects, func(s memberconfig.Subject) bool { return rollout.IsQueued(s.Spec) }) {
		return nil, nil
	}

	members, err := memberconfig.InRollout(ctx, r, subjects)

	return rollout.NewQueue(members).Waits(incarnation.GetRolloutPause()), err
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
	} else if unsupported := firstUnsupportedPurge(bound, machine, chain); unsupported != nil {
		t.State, t.Blocker = pb.TaskState_TASK_STATE_WAITING, unsupported
	}

	return t
}

func joinTask(s memberconfig.Subject, current bool, queued *wait.Error) *pb.Task {
	member, machine, config := s.Declared, s.Machine, s.Spec

	blocker := config.GetBlocker()
	if blocker == nil && queued != nil {
		blocker = queued.Since(config.Roll.Queued)
	}

	running := isRunning(machine)

	switch {
	case current && running:
		blocker = nil
	case current && blocker == nil:
		blocker = notRunning(member.ID(), machine)
	}

	if blocker = whileAway(member.ID(), blocker, machine, config); !running && machine.GetKmsRefused() != "" {
		blocker = wait.KeyRefused.About(machine.KmsRefused).Since(machine.ModeSince)
	}

	// A lock holds a change back on purpose, so the machine counts as it runs.
	t := task(StepJoin, member.ID(), config.GetSent() != nil, running && (current || (member.Locked() && config.GetApplied() != "")), blocker)
	t.Detail = machine.GetStage()

	if t.State == pb.TaskState_TASK_STATE_DONE {
		t.Detail = strings.Join(append([]string{t.Detail}, departures(member, current, machine, config)...), "; ")
	}

	return t
}

const lockedNote = "locked, so changes wait"

// IsHeldByLock tells whether a task counts as done only because its machine is locked.
func IsHeldByLock(t *pb.Task) bool {
	return t.Step == StepJoin && strings.Contains(t.Detail, lockedNote)
}

// departures words how a machine that counts as done differs from its template.
func departures(member *clusterspec.Member, current bool, machine *pb.MachineSpec, config *pb.MachineConfigSpec) []string {
	var notes []string

	if !current {
		notes = append(notes, lockedNote)
	} else if note := config.GetInstallation().GetNote(); note != "" {
		notes = append(notes, note)
	}

	if next := encryption.NextReboot(machine.Volumes); next != "" && current && member.Incarnation.GetKmsSince() != nil && !member.Incarnation.KmsOnly {
		notes = append(notes, next)
	}

	declared := member.Cluster.TypedSpec().Value.KubernetesVersion

	if running := machineconfig.Images(machine.KubernetesImages).Versions(); len(running) > 0 && !clusterspec.UpgradesKubernetes(member.Cluster, member.Incarnation) && !slices.Equal(running, []string{declared}) {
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
