package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/siderolabs/gen/xslices"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/omnipb"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/binding"
	"cleanslate.dev/cleanslate/internal/disk"
	"cleanslate.dev/cleanslate/internal/policy"
	"cleanslate.dev/cleanslate/internal/power"
	"cleanslate.dev/cleanslate/internal/program"
)

// Planner says what teardowns do to machines. It leaves the volumes to Survey.
type Planner struct {
	Reader

	Programs *program.Set
	// Confirmed limits the disks to be wiped, unless it is nil.
	Confirmed *pb.TeardownRequestSpec_Confirmation
	// Unseen is set for a plan that takes effect although nobody was shown it.
	Unseen bool

	// awaitsApproval is set for a machine that is waiting for one already. It does not leave unasked because an entry was renamed.
	awaitsApproval bool
}

func (p Planner) start(ctx context.Context, cluster *omni.Cluster, hookFits func(*pb.Hook) bool) (*pb.TeardownSpec, policy.Teardown, error) {
	declared, declaredErr := policy.TeardownOf(cluster)
	incarnation, incarnationErr := Lookup(ctx, p, resources.NewIncarnation, cluster.Metadata().ID())

	spec := &pb.TeardownSpec{Hooks: xslices.Filter(declared.Hooks, hookFits), Plan: &pb.Plan{
		Cluster: cluster.Metadata().ID(), Incarnation: incarnation.GetId(), Teardown: incarnation.GetId(), Storage: declared.Storage, Holds: declared.Holds,
	}}

	for _, hook := range spec.Hooks {
		hook = proto.CloneOf(hook)
		hook.Job = ""
		spec.Plan.Hooks = append(spec.Plan.Hooks, hook)
	}

	return spec, declared, cmp.Or(declaredErr, incarnationErr)
}

// Cluster plans the deletion of a cluster.
func (p Planner) Cluster(ctx context.Context, cluster *omni.Cluster) (*pb.TeardownSpec, error) {
	spec, _, specErr := p.start(ctx, cluster, func(h *pb.Hook) bool { return h.When == policy.WhenCluster })
	members, membersErr := Members(ctx, p, cluster)

	if err := cmp.Or(specErr, membersErr); err != nil {
		return nil, err
	}

	for _, member := range members {
		leaving, err := LoadTeardown(ctx, p, TeardownID(member.Node))

		// A machine that was leaving goes on as it was planned. Its wipe may have begun.
		if fixed := leaving.FixedPlan(); leaving.GetFrozen() || (fixed != nil && Leaving(member.Node) && p.Confirmed == nil) {
			spec.Plan.Machines, spec.Plan.Warnings = append(spec.Plan.Machines, fixed.Plan.Machines...), append(spec.Plan.Warnings, fixed.Plan.Warnings...)
		} else if err = cmp.Or(err, p.add(ctx, spec.Plan, member)); err != nil {
			return nil, err
		}
	}

	return spec, p.doubtRestored(ctx, spec.Plan)
}

// Machine plans the leaving of one machine. The plan has no machine if that is not a member yet.
func (p Planner) Machine(ctx context.Context, id string) (*pb.TeardownSpec, error) {
	member, err := LoadMember(ctx, p, id)
	if err != nil {
		return nil, err
	}

	spec, declared, err := p.start(ctx, member.Cluster, func(h *pb.Hook) bool { return h.When != policy.WhenCluster })
	if err != nil {
		return nil, err
	}

	plan := spec.Plan
	plan.Teardown, plan.Machine, plan.Storage.RemoveDeadWebhooks = TeardownID(member.Node), id, false
	p.Unseen = p.Unseen && declared.AutoRemoval

	if err = p.add(ctx, plan, member); err != nil || len(plan.Machines) == 0 {
		return spec, err
	}

	owns := Destroys(plan.Machines[0])
	plan.NeedsApproval = (owns || p.awaitsApproval) && !declared.AutoRemoval

	if !plan.Machines[0].Joined {
		spec.Hooks, plan.Hooks = nil, nil

		if !owns {
			plan.Holds = nil
		}
	}

	return spec, p.doubtRestored(ctx, spec.Plan)
}

func (p Planner) add(ctx context.Context, plan *pb.Plan, member *Member) error {
	id := member.ID()

	joined, joinedErr := Find[*omni.ClusterMachine](ctx, p, id)
	machine, machineErr := Lookup(ctx, p, resources.NewMachine, id)
	config, configErr := Lookup(ctx, p, resources.NewMachineConfig, id)
	bound, boundErr := Binding(ctx, p, id)
	entries, entriesErr := member.Entries()
	declared, declaredErr := policy.TeardownOf(member.Cluster, member.Set, member.Node)

	if err := cmp.Or(joinedErr, machineErr, configErr, boundErr, entriesErr, declaredErr); err != nil || joined == nil {
		return err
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
	retired := Has(joined, resources.LabelImported) && machine.GetMode() == pb.MachineMode_MACHINE_MODE_MAINTENANCE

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
		Disks: bound.Summarise(plan.Cluster, drives), SystemVolumes: drives.ToReset(),
	}
	plan.Machines = append(plan.Machines, planned)

	if retired && len(ToWipe(planned)) > 0 {
		warn("machine %s was reset outside cleanslate, and ITS DISKS MAY HOLD NEW DATA; to spare them, first take their entries out of the template", id)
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

// Binding reads what is bound on a machine.
func Binding(ctx context.Context, r Reader, id string) (binding.State, error) {
	spec, specErr := Lookup(ctx, r, resources.NewDiskBinding, id)
	owned, ownedErr := Specs(ctx, r, resources.NewOwnedDisk, OnMachine(id))
	member, memberErr := Find[*omni.ClusterMachine](ctx, r, id)

	return binding.State{
		Entries: spec.GetEntries(), Owned: owned, Install: spec.GetInstallDisk(), InstallSelector: spec.GetInstallSelector(), Scans: spec.GetScans(),
		Member: spec.GetPhase() == pb.BindingPhase_BINDING_PHASE_READY || (member != nil && Has(member, resources.LabelImported)),
	}, cmp.Or(specErr, ownedErr, memberErr)
}

// ToWipe lists the disks of a machine's plan that are to be wiped.
func ToWipe(machine *pb.MachinePlan) []*pb.DiskSummary {
	return xslices.Filter(machine.Disks, func(d *pb.DiskSummary) bool { return d.Role == pb.DiskRole_DISK_ROLE_OWNED })
}

// Destroys tells whether a machine has more to lose than what a reset erases.
func Destroys(machine *pb.MachinePlan) bool {
	return len(ToWipe(machine)) > 0 || DeletesInstance(machine)
}

// PlanDigest covers all that a plan does to machines and what holds that back, and no disk name.
func PlanDigest(plan *pb.Plan) string {
	storage := plan.Storage
	text := fmt.Appendf(nil, "%s %s %t %t %s %q %q", plan.Teardown, storage.GetVolumes(), storage.GetRemoveDeadWebhooks(),
		storage.GetContinueOnTimeout(), storage.GetTimeout().AsDuration(), storage.GetNamespaces(), plan.Holds)

	for _, hook := range plan.Hooks {
		text = fmt.Appendf(text, " %q %s %q %t %s", hook.Name, hook.When, hook.Namespace, hook.ContinueOnFailure, hook.Timeout.AsDuration())
	}

	for _, machine := range plan.Machines {
		drain := machine.Drain
		text = fmt.Appendf(text, " %s %s %t %s %s", machine.Id, machine.Shutdown.GetAfter(),
			drain.GetContinueOnTimeout(), drain.GetTimeout().AsDuration(), drain.GetGracePeriod().AsDuration())

		if machine.SystemWipe != pb.WipeMethod_WIPE_METHOD_UNSPECIFIED {
			text = fmt.Appendf(text, " system %s", machine.SystemWipe)
		}

		if EndsOff(machine.Shutdown) {
			text = fmt.Appendf(text, " %q %s", machine.ProviderId, machine.Shutdown.Timeout.AsDuration())
		}

		disks := xslices.ToMap(ToWipe(machine), func(d *pb.DiskSummary) (string, *pb.DiskSummary) { return d.OwnedDisk, d })

		for _, id := range slices.Sorted(maps.Keys(disks)) {
			// Which of Talos's two wipes it is follows the disk's content until the wipe begins.
			byTalos := disks[id].Mechanism == pb.WipeMechanism_WIPE_MECHANISM_TALOS_FAST || disks[id].Mechanism == pb.WipeMechanism_WIPE_MECHANISM_TALOS_ZEROES
			text = fmt.Appendf(text, " %s %q %s %t", id, disk.Describe(disks[id].Identity), disks[id].Wipe, byTalos)
		}
	}

	return digest(text)
}

// RemovalsDigest covers which machines a sync takes out, and the plan of each.
func RemovalsDigest(plans []*pb.Plan) string {
	return digest(fmt.Append(nil, xslices.Map(plans, PlanDigest)))
}

// OwnedIDs lists the OwnedDisks of a machine's plan.
func OwnedIDs(machine *pb.MachinePlan) []string {
	return xslices.Map(ToWipe(machine), (*pb.DiskSummary).GetOwnedDisk)
}

// Confirm returns the confirmation of exactly a plan's disks.
func Confirm(plan *pb.Plan) *pb.TeardownRequestSpec_Confirmation {
	return &pb.TeardownRequestSpec_Confirmation{OwnedDisks: xslices.FlatMap(plan.Machines, OwnedIDs)}
}
