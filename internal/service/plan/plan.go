// Package plan works out what deleting a cluster or removing a machine will do.
package plan

import (
	"context"
	"fmt"
	"slices"

	"github.com/siderolabs/gen/xslices"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/omnipb"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/naming"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/policy"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/wipeagent"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// Planner says what teardowns do to machines. It leaves the volumes to Survey.
type Planner struct {
	query.Reader

	Agents *wipeagent.Builds
	// Confirmed limits the disks to be wiped, unless it is nil.
	Confirmed *pb.TeardownRequestSpec_Confirmation
	// Unseen is set for a plan that takes effect although nobody was shown it.
	Unseen bool

	// awaitsApproval is set for a machine that is waiting for one already. It does not leave unasked because an entry was renamed.
	awaitsApproval bool
}

func (p Planner) start(ctx context.Context, cluster *omni.Cluster, hookFits func(*pb.Hook) bool) (*pb.TeardownSpec, policy.Teardown, error) {
	declared, err := policy.TeardownOf(cluster)
	if err != nil {
		return nil, policy.Teardown{}, err
	}

	incarnation, err := query.Lookup(ctx, p, resources.NewIncarnation, cluster.Metadata().ID())
	if err != nil {
		return nil, policy.Teardown{}, err
	}

	spec := &pb.TeardownSpec{Hooks: xslices.Filter(declared.Hooks, hookFits), Plan: &pb.Plan{
		Cluster: cluster.Metadata().ID(), Incarnation: incarnation.GetId(), Teardown: incarnation.GetId(), Storage: declared.Storage, Holds: declared.Holds,
	}}

	for _, hook := range spec.Hooks {
		hook = proto.CloneOf(hook)
		hook.Job = ""
		spec.Plan.Hooks = append(spec.Plan.Hooks, hook)
	}

	return spec, declared, nil
}

// Cluster plans the deletion of a cluster.
func (p Planner) Cluster(ctx context.Context, cluster *omni.Cluster) (*pb.TeardownSpec, error) {
	spec, declared, err := p.start(ctx, cluster, func(h *pb.Hook) bool { return h.When == policy.WhenCluster })
	if err != nil {
		return nil, err
	}

	spec.Plan.EtcdBackup, spec.Plan.SecondPerson = declared.EtcdBackup, declared.SecondPerson

	members, err := query.Members(ctx, p, cluster)
	if err != nil {
		return nil, err
	}

	for _, member := range members {
		leaving, err := query.LoadTeardown(ctx, p, teardown.MachineTeardownID(member.Node))
		if err != nil {
			return nil, err
		}

		// A machine that was leaving goes on as it was planned. Its wipe may have begun.
		if fixed := leaving.FixedPlan(); leaving.GetFrozen() || (fixed != nil && object.IsTearingDown(member.Node) && p.Confirmed == nil) {
			spec.Plan.Machines, spec.Plan.Warnings = append(spec.Plan.Machines, fixed.Plan.Machines...), append(spec.Plan.Warnings, fixed.Plan.Warnings...)
		} else if err = p.add(ctx, spec.Plan, member); err != nil {
			return nil, err
		}
	}

	return spec, p.doubtRestored(ctx, spec.Plan)
}

// Machine plans the leaving of one machine. The plan has no machine if that is not a member yet.
func (p Planner) Machine(ctx context.Context, id string) (*pb.TeardownSpec, error) {
	member, err := query.LoadMember(ctx, p, id)
	if err != nil {
		return nil, err
	}

	spec, declared, err := p.start(ctx, member.Cluster, func(h *pb.Hook) bool { return h.When != policy.WhenCluster })
	if err != nil {
		return nil, err
	}

	plan := spec.Plan
	plan.Teardown, plan.Machine, plan.Storage.RemoveDeadWebhooks = teardown.MachineTeardownID(member.Node), id, false
	plan.ChecksReplicas = true
	p.Unseen = p.Unseen && declared.AutoRemoval

	if err = p.add(ctx, plan, member); err != nil || len(plan.Machines) == 0 {
		return spec, err
	}

	owns := teardown.Destroys(plan.Machines[0])
	plan.NeedsApproval = (owns || p.awaitsApproval || (declared.SecondPerson && plan.Machines[0].Joined)) && !declared.AutoRemoval
	plan.SecondPerson = plan.NeedsApproval && declared.SecondPerson

	if !plan.Machines[0].Joined {
		spec.Hooks, plan.Hooks = nil, nil

		if !owns {
			plan.Holds = nil
		}
	}

	return spec, p.doubtRestored(ctx, spec.Plan)
}

func (p Planner) add(ctx context.Context, plan *pb.Plan, member *clusterspec.Member) error {
	id := member.ID()

	joined, err := query.Find[*omni.ClusterMachine](ctx, p, id)
	if err != nil {
		return err
	}

	machine, err := query.Lookup(ctx, query.NoCopy(p.Reader), resources.NewMachine, id)
	if err != nil {
		return err
	}

	config, err := query.Lookup(ctx, p, resources.NewMachineConfig, id)
	if err != nil {
		return err
	}

	bound, err := query.Binding(ctx, p, id)
	if err != nil {
		return err
	}

	entries, err := member.Entries()
	if err != nil {
		return err
	}

	declared, err := policy.TeardownOf(member.Cluster, member.Set, member.Node)
	if err != nil {
		return err
	}

	if joined == nil {
		return nil
	}

	warn := func(format string, args ...any) { plan.Warnings = append(plan.Warnings, fmt.Sprintf(format, args...)) }

	// The binding may lag behind the declarations, and an entry that is gone owns nothing.
	for _, owned := range bound.IDs() {
		if entry := bound.Owned[owned].Entry; policy.Find(entries, entry) == nil {
			warn("disk %s is spared and keeps its data: its entry %q is no longer declared", owned, entry)
		}
	}

	bound = bound.StillDeclared(entries)

	// Only its owner's own tools can have reset it, and what is on its disks since may not be the cluster's.
	retired := object.HasLabel(joined, resources.LabelImported) && machine.GetMode() == pb.MachineMode_MACHINE_MODE_MAINTENANCE

	for _, owned := range bound.IDs() {
		switch {
		case retired && p.Unseen:
			warn("disk %s is spared: its machine was reset outside cleanslate, and nobody has confirmed a plan that says so", owned)
		case bound.Owned[owned].Provisional:
			warn("disk %s has not been scanned for older data, so it is spared", owned)
		case p.Confirmed != nil && !slices.Contains(p.Confirmed.OwnedDisks, owned):
			warn("disk %s was bound after the plan was confirmed, so it is spared", owned)
		default:
			continue
		}

		delete(bound.Owned, owned)
	}

	drives := disk.Group(machine.GetDisks())
	planned := &pb.MachinePlan{
		Id: id, ControlPlane: omni.IsControlPlane(member.Node), Drain: declared.Drain, Joined: config.GetJoined(),
		Set: member.Set.Metadata().ID(), MaxLeaving: maxLeaving(member.Set), Shutdown: declared.Shutdown, ProviderId: power.ProvenID(machine),
		Disks: bound.Summarise(plan.Cluster, drives), SystemVolumes: drives.ToReset(), Hostname: naming.Hostname(machine, plan.Incarnation),
	}
	plan.Machines = append(plan.Machines, planned)

	if power.HasBMC(machine) && planned.Shutdown.GetAfter() == pb.After_AFTER_DELETE_INSTANCE {
		planned.Shutdown = &pb.ShutdownPolicy{After: pb.After_AFTER_POWER_OFF, Timeout: planned.Shutdown.Timeout}

		warn("machine %s has a BMC and no instance to delete, so it is only shut down", id)
	}

	if retired && len(teardown.ToWipe(planned)) > 0 {
		warn("machine %s was reset outside cleanslate, and ITS DISKS MAY HOLD NEW DATA; to spare them, first take their entries out of the template", id)
	}

	request, err := query.OpenRequest(ctx, p, id)
	if err != nil {
		return err
	}

	for _, requested := range teardown.RequestedIDs(request) {
		warn("machine %s first finishes the `disk wipe` of its disk with %s, which is ERASED whatever this plan says of it", id, disk.Describe(request.Disks[requested].Identity))
	}

	if machine.GetRestored() {
		warn("machine %s may have served another cluster since the backup, so nothing is done to it until `cleanslate machine add ADDRESS --trust-backup`", id)
	}

	for _, note := range slices.Concat(p.chooseMechanisms(planned, machine), powerNotes(planned, machine), resetNotes(planned, machine),
		p.planSystemWipe(planned, machine, config, declared.SystemDisk)) {
		warn("machine %s %s", id, note)
	}

	if _, locked := member.Node.Metadata().Annotations().Get(omni.AnnotationMachineLocked); locked {
		warn("machine %s is locked, which does not keep it when its whole cluster is deleted", id)
	}

	for _, entry := range entries {
		if len(bound.Entry(entry.Name).GetOwnedDisks()) == 0 {
			warn("machine %s: entry %q is bound to no disk, so it wipes nothing", id, entry.Name)
		}
	}

	return nil
}

func maxLeaving(set *omni.MachineSet) uint32 {
	if spec := set.TypedSpec().Value; spec.DeleteStrategy == omnipb.MachineSetSpec_STRATEGY_ROLLING {
		return max(spec.DeleteStrategyConfig.GetRolling().GetMaxParallelism(), 1)
	}

	return 0
}
