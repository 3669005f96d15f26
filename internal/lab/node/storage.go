package node

import (
	"context"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/siderolabs/talos/pkg/machinery/api/storage"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"
	"google.golang.org/protobuf/types/known/emptypb"

	"cleanslate.dev/cleanslate/internal/lab/apid"
)

type storageService struct {
	storage.UnimplementedStorageServiceServer
	*boot
}

func (s storageService) Disks(ctx context.Context, _ *emptypb.Empty) (*storage.DisksResponse, error) {
	disks, err := safe.StateListAll[*block.Disk](ctx, s.state)
	if err != nil {
		return nil, err
	}

	system, err := block.GetSystemDisk(ctx, s.state)
	if err != nil {
		return nil, err
	}

	reply := &storage.Disks{}

	for disk := range disks.All() {
		spec := disk.TypedSpec()
		reply.Disks = append(reply.Disks, &storage.Disk{
			DeviceName: spec.DevPath, Size: spec.Size, Type: diskType(spec), Readonly: spec.Readonly,
			Model: spec.Model, Serial: spec.Serial, Wwid: spec.WWID, BusPath: spec.BusPath, Subsystem: spec.SubSystem,
			SystemDisk: system != nil && system.DevPath == spec.DevPath,
		})
	}

	return &storage.DisksResponse{Messages: []*storage.Disks{reply}}, nil
}

func diskType(spec *block.DiskSpec) storage.Disk_DiskType {
	byTransport := map[string]storage.Disk_DiskType{"": storage.Disk_UNKNOWN, "nvme": storage.Disk_NVME, "mmc": storage.Disk_SD}

	if kind, found := byTransport[spec.Transport]; spec.CDROM {
		return storage.Disk_CD
	} else if found {
		return kind
	}

	if spec.Rotational {
		return storage.Disk_HDD
	}

	return storage.Disk_SSD
}

func (s storageService) BlockDeviceWipe(ctx context.Context, req *storage.BlockDeviceWipeRequest) (*storage.BlockDeviceWipeResponse, error) {
	if s.view().config != nil && !apid.IsAdmin(ctx) {
		return nil, apid.ErrNotAuthorized
	}

	// The boot's context, because neither a deadline nor a disconnect stops a wipe.
	if err := s.blocks.Wipe(s.ctx, req.GetDevices()); err != nil {
		return nil, err
	}

	return &storage.BlockDeviceWipeResponse{Messages: []*storage.BlockDeviceWipe{{}}}, nil
}
