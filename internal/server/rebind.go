package server

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/binding"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/service/auth"
	"cleanslate.dev/cleanslate/internal/service/progress"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// followResize has these copies of an OwnedDisk mean the disk at its present size, so that a rebind finds it.
func followResize(id string, owned *pb.OwnedDiskSpec, bound binding.State, drives disk.Drives) {
	resized := disk.Resized(drives, owned.Identity)
	if resized == nil || bound.Owned[id] == nil || bound.Owner(resized.Identity) != "" {
		return
	}

	owned.Identity, bound.Owned[id].Identity = resized.Identity, resized.Identity
}

// noteReplaced keeps the disk that an OwnedDisk is about to be pointed away from, for its record. A disk with a weak identity
// has that of its slot, so there it is the operator's naming of a disk that says that it is another.
func noteReplaced(ctx context.Context, owned *pb.OwnedDiskSpec, next *disk.Drive, named bool) {
	owned.UserSpaceBy = ""

	moved := disk.Drives{next}.Moved(owned) != nil
	if owned.Provisional || moved || (disk.SameButForSize(owned.Identity, next.Identity) && (!named || !disk.IsWeak(owned.Identity))) {
		return
	}

	owned.Replaced = append(owned.Replaced, &pb.ReplacedDisk{
		Identity: owned.Identity, Generation: owned.Generation, WrittenOffBy: owned.WrittenOffBy, WriteOffReason: owned.WriteOffReason, ReplacedBy: auth.Caller(ctx),
	})
}

// expectMissing notes that a driver in user space has a disk. A teardown gets it back with a reboot, and wipes it.
func (s *service) expectMissing(ctx context.Context, request *pb.RebindDiskRequest, owned *pb.OwnedDiskSpec, drives disk.Drives) (*pb.RebindDiskResponse, error) {
	if request.Serial != "" || request.Wwid != "" || request.Path != "" {
		return nil, status.Error(codes.InvalidArgument, "--user-space keeps the disk that is bound, so it takes no --serial, --wwid or --path")
	}

	if _, err := drives.Find(owned.Identity); !errors.Is(err, disk.ErrMissing) || disk.Resized(drives, owned.Identity) != nil {
		return nil, refusal(fmt.Errorf("the kernel of machine %s shows disk %s, so no driver has taken it; see `cleanslate machine disks %[1]s`", owned.Machine, request.Id))
	}

	if owned.WrittenOffBy != "" {
		return nil, refusal(fmt.Errorf("disk %s is written off; a rebind takes that back once the kernel shows the disk", request.Id))
	}

	response := &pb.RebindDiskResponse{Disk: &pb.DiskSummary{
		Identity: owned.Identity, Size: disk.SizeOf(owned.Identity), Content: "unknown", Note: "a teardown reboots its machine without pods, and then wipes it",
	}}

	if request.DryRun {
		return response, nil
	}

	return response, s.changeOwned(ctx, request.Id, owned, func(d *pb.OwnedDiskSpec) { d.UserSpaceBy = auth.Caller(ctx) })
}

// awaitsRebind tells whether pointing an OwnedDisk at the disk that it has already would change anything.
func (s *service) awaitsRebind(ctx context.Context, id string, owned *pb.OwnedDiskSpec, machine *pb.MachineSpec, drives disk.Drives) (bool, error) {
	decided := owned.WrittenOffBy != "" || owned.UserSpaceBy != "" || owned.ExclusiveBy != "" || owned.WipeOnJoin || owned.Provisional
	if decided || disk.KnownByContent(owned) || machine.GetAgent().GetRefusal() != "" || progress.DiskTrouble(id, owned, machine, drives) != nil {
		return true, nil
	}

	return s.isWipeDue(ctx, owned.Machine)
}

// isWipeDue tells whether a machine is leaving its cluster, is deleted with it, or owes a wipe.
func (s *service) isWipeDue(ctx context.Context, machine string) (bool, error) {
	node, err := query.Find[*omni.MachineSetNode](ctx, s.state, machine)
	if err != nil {
		return false, err
	}

	// Without a node, the disk is a debt's.
	if node == nil || object.IsTearingDown(node) {
		return true, nil
	}

	debt, err := query.Lookup(ctx, s.state, resources.NewDebt, machine)
	if err != nil || debt != nil {
		return true, err
	}

	cluster, err := findCluster(ctx, s.state, omni.ClusterOf(node))
	if err != nil {
		return false, err
	}

	return query.DeletionRequested(ctx, s.state, cluster)
}

// checkMethodChange lets a rebind change the method only of a wipe that has been started. Until then, the entry has the last word.
func (s *service) checkMethodChange(ctx context.Context, request *pb.RebindDiskRequest, owned *pb.OwnedDiskSpec) error {
	if request.Method == pb.WipeMethod_WIPE_METHOD_UNSPECIFIED {
		return nil
	}

	wipe, err := query.Lookup(ctx, s.state, resources.NewDiskWipe, request.Id)

	switch {
	case err != nil:
		return err
	case disk.Strength(request.Method) < disk.Strength(pb.WipeMethod_WIPE_METHOD_FULL):
		return status.Error(codes.InvalidArgument, "a rebind changes the method only to full, purge or best")
	case wipe == nil || owned.WipeOnJoin:
		return refusal(fmt.Errorf("no teardown is wiping disk %s; change the `wipe` of its entry %q, and sync", request.Id, owned.Entry))
	default:
		return nil
	}
}
