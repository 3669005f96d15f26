package server

import (
	"context"
	"fmt"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/service/auth"
	"cleanslate.dev/cleanslate/internal/service/progress"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// checkPeers refuses a rebind to a drive that another machine owns, unless somebody has said that they are different disks.
func (s *service) checkPeers(ctx context.Context, request *pb.RebindDiskRequest, owned *pb.OwnedDiskSpec, drive *disk.Drive) error {
	if owned.ExclusiveByEntry || exclusiveBy(ctx, request, owned, drive) != "" {
		return nil
	}

	place, err := progress.Machine(ctx, s.state, owned.Machine, nil)
	if err != nil {
		return err
	}

	peers, err := query.Peers(ctx, s.state, owned.Machine, disk.Drives{drive})
	if owner := peers.Owner(drive, place.Cluster); owner != nil {
		return refusal(fmt.Errorf("%w; if they are different disks, add --exclusive", owner.OwnedError(drive)))
	}

	return err
}

// exclusiveBy returns who has said that no other machine uses the drive. An earlier word holds only for the same disk.
func exclusiveBy(ctx context.Context, request *pb.RebindDiskRequest, owned *pb.OwnedDiskSpec, drive *disk.Drive) string {
	switch {
	case request.Exclusive:
		return auth.Caller(ctx)
	case drive.Is(owned.Identity):
		return owned.ExclusiveBy
	default:
		return ""
	}
}

// presentBoot is empty unless the machine is configured.
func presentBoot(machine *pb.MachineSpec) string {
	if machine.GetMode() != pb.MachineMode_MACHINE_MODE_CONFIGURED {
		return ""
	}

	return machine.BootId
}
