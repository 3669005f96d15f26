package teardown

import (
	"slices"

	"github.com/siderolabs/gen/xslices"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/disk"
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
	if t.Request == nil {
		return nil
	}

	// A copy of the whole would include the plan, of some 3 kB for each machine.
	asked := &pb.TeardownRequestSpec{}
	for field, value := range t.Request.ProtoReflect().Range {
		asked.ProtoReflect().Set(field, value)
	}

	asked.Fixed = nil

	return proto.CloneOf(asked)
}

// IsPlannedDisk tells whether an OwnedDisk is the disk that a plan has, or one that an operator has put in its place.
func IsPlannedDisk(owned *pb.OwnedDiskSpec, planned *pb.DiskSummary) bool {
	return owned != nil && (len(owned.Rebinds) > 0 || disk.Matches(owned.Identity, planned.Identity))
}

// ToWipe lists the disks of a machine's plan that are to be wiped.
func ToWipe(machine *pb.MachinePlan) []*pb.DiskSummary {
	return xslices.Filter(machine.Disks, func(d *pb.DiskSummary) bool { return d.Role == pb.DiskRole_DISK_ROLE_OWNED })
}

// OwnedIDs lists the OwnedDisks of a machine's plan.
func OwnedIDs(machine *pb.MachinePlan) []string {
	return xslices.Map(ToWipe(machine), (*pb.DiskSummary).GetOwnedDisk)
}

// Destroys tells whether a machine has more to lose than what a reset erases.
func Destroys(machine *pb.MachinePlan) bool {
	return len(ToWipe(machine)) > 0 || DeletesInstance(machine)
}

// DeletesInstance tells whether a machine's teardown ends with the deletion of its instance.
func DeletesInstance(machine *pb.MachinePlan) bool {
	return machine.Shutdown.GetAfter() == pb.After_AFTER_DELETE_INSTANCE && machine.ProviderId != ""
}

// EndsOff tells whether a policy has a machine shut down.
func EndsOff(policy *pb.ShutdownPolicy) bool {
	return policy.GetAfter() == pb.After_AFTER_POWER_OFF || policy.GetAfter() == pb.After_AFTER_DELETE_INSTANCE
}

// Confirm returns the confirmation of exactly a plan's disks.
func Confirm(plan *pb.Plan) *pb.TeardownRequestSpec_Confirmation {
	return &pb.TeardownRequestSpec_Confirmation{OwnedDisks: xslices.FlatMap(plan.Machines, OwnedIDs)}
}

// IsToGo tells whether a volume is one that its provisioner is still to remove.
func IsToGo(v *pb.Volume) bool {
	return v.Fate == pb.VolumeFate_VOLUME_FATE_TO_DELETE || v.Fate == pb.VolumeFate_VOLUME_FATE_TO_ARCHIVE
}
