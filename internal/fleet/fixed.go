package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/siderolabs/gen/xslices"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/binding"
	"cleanslate.dev/cleanslate/internal/disk"
)

// FixedPlan returns the plan that the teardown carries out, or nil while that still follows the declarations.
func (t Teardown) FixedPlan() *pb.TeardownSpec {
	switch {
	case t.GetFrozen():
		return t.TeardownSpec
	case t.Request.GetFixed() != nil:
		return t.Request.Fixed
	case t.TeardownSpec == nil || t.Fixed || t.Cancelled || !t.Approved():
		return nil
	}

	// An earlier release stored only the IDs of the disks that it showed. The plan is the stored one if that has those disks.
	if confirmed := t.Request.GetConfirmed(); confirmed != nil && !slices.Equal(confirmed.OwnedDisks, Confirm(t.Plan).OwnedDisks) {
		return nil
	}

	return t.TeardownSpec
}

// Fix returns a plan as a request stores it.
func Fix(planned *pb.TeardownSpec) *pb.TeardownSpec {
	fixed := proto.CloneOf(&pb.TeardownSpec{Plan: planned.Plan, Hooks: planned.Hooks})
	fixed.Plan.Digest = PlanDigest(fixed.Plan)

	return fixed
}

// Asked returns a teardown's request as its report keeps it, which is without the plan and its hooks' jobs.
func (t Teardown) Asked() *pb.TeardownRequestSpec {
	asked := proto.CloneOf(t.Request)
	if asked != nil {
		asked.Fixed = nil
	}

	return asked
}

// Deletion returns a copy of the plan of a cluster's teardown: the fixed one, or else what the declarations say now.
func (p Planner) Deletion(ctx context.Context, t Teardown, cluster *omni.Cluster) (*pb.TeardownSpec, error) {
	if fixed := t.FixedPlan(); fixed != nil {
		return Fix(fixed), nil
	}

	p.Confirmed = t.Request.GetConfirmed()

	return p.Cluster(ctx, cluster)
}

// Removal is Deletion for a machine that leaves.
func (p Planner) Removal(ctx context.Context, t Teardown, machine string) (*pb.TeardownSpec, error) {
	if fixed := t.FixedPlan(); fixed != nil {
		return Fix(fixed), nil
	}

	p.Confirmed, p.awaitsApproval = t.Request.GetConfirmed(), t.GetPlan().GetNeedsApproval() && !t.Cancelled

	return p.Machine(ctx, machine)
}

// IsBeingRemoved tells whether a machine is leaving its cluster, or the cluster's deletion has been asked for.
func IsBeingRemoved(ctx context.Context, r Reader, machine string) (bool, error) {
	member, err := LoadMember(ctx, r, machine)
	if err != nil {
		return false, err
	}

	if Leaving(member.Node) {
		return true, nil
	}

	return Doomed(ctx, r, member.Cluster)
}

// Freeze returns a fixed plan for these members, once provisioning has let go of them. It adds no disk and no instance, and
// drops none. A machine that is no member any more has a report of its own.
func (p Planner) Freeze(ctx context.Context, fixed *pb.TeardownSpec, members []*Member) (*pb.TeardownSpec, error) {
	frozen := Fix(fixed)
	plan := frozen.Plan
	planned := xslices.ToMap(plan.Machines, func(m *pb.MachinePlan) (string, *pb.MachinePlan) { return m.Id, m })
	plan.Machines = nil

	for _, member := range members {
		var err error

		if machine := planned[member.ID()]; machine != nil {
			err = p.keep(ctx, plan, machine)
		} else {
			err = p.addLatecomer(ctx, plan, member)
		}

		if err != nil {
			return nil, fmt.Errorf("planning for machine %s: %w", member.ID(), err)
		}
	}

	return frozen, nil
}

// keep adds a machine as it was planned, with what a configuration that was on its way has made of it.
func (p Planner) keep(ctx context.Context, plan *pb.Plan, planned *pb.MachinePlan) error {
	member, memberErr := Find[*omni.ClusterMachine](ctx, p, planned.Id)
	owned, ownedErr := Specs(ctx, p, resources.NewOwnedDisk, OnMachine(planned.Id))

	if err := cmp.Or(memberErr, ownedErr); err != nil || member == nil {
		return err
	}

	plan.Machines = append(plan.Machines, planned)
	bound := binding.State{Owned: owned}

	// A binding that was under way when the plan was fixed may have given a disk another ID.
	for _, d := range ToWipe(planned) {
		if !IsPlannedDisk(owned[d.OwnedDisk], d) {
			d.OwnedDisk = cmp.Or(bound.Owner(d.Identity), d.OwnedDisk)
		}
	}

	for _, id := range bound.IDs() {
		if !slices.Contains(OwnedIDs(planned), id) && !slices.ContainsFunc(plan.Warnings, func(w string) bool { return strings.HasPrefix(w, "disk "+id+" ") }) {
			plan.Warnings = append(plan.Warnings, "disk "+id+" is not in the plan, so it is spared")
		}
	}

	if planned.Joined {
		return nil
	}

	machine, machineErr := Lookup(ctx, p, resources.NewMachine, planned.Id)
	config, configErr := Lookup(ctx, p, resources.NewMachineConfig, planned.Id)
	planned.Joined, planned.SystemVolumes = config.GetJoined(), disk.Group(machine.GetDisks()).ToReset()

	return cmp.Or(machineErr, configErr)
}

// addLatecomer adds a machine that became a member after the plan was fixed. It loses only the configuration that it was sent.
func (p Planner) addLatecomer(ctx context.Context, plan *pb.Plan, member *Member) error {
	own := &pb.Plan{Cluster: plan.Cluster}
	p.Confirmed = &pb.TeardownRequestSpec_Confirmation{}

	if err := p.add(ctx, own, member); err != nil || len(own.Machines) == 0 {
		return err
	}

	machine := own.Machines[0]
	machine.Shutdown.After, machine.ProviderId = pb.After_AFTER_MAINTENANCE, ""

	plan.Machines = append(plan.Machines, machine)
	plan.Warnings = append(plan.Warnings, "machine "+machine.Id+" became a member after the plan was made, so it is only reset, and its disks are spared")

	return nil
}

// IsPlannedDisk tells whether an OwnedDisk is the disk that a plan has, or one that an operator has put in its place.
func IsPlannedDisk(owned *pb.OwnedDiskSpec, planned *pb.DiskSummary) bool {
	return owned != nil && (len(owned.Rebinds) > 0 || disk.Matches(owned.Identity, planned.Identity))
}
