package node

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"google.golang.org/protobuf/types/known/emptypb"

	"cleanslate.dev/cleanslate/internal/lab/controlplane"
)

const (
	bootIDPath = "/proc/sys/kernel/random/boot_id"
	// probeSectors stands for what Talos reads of every device when it boots.
	probeSectors = 2048
)

func (s machineService) Version(context.Context, *emptypb.Empty) (*machine.VersionResponse, error) {
	version := &machine.Version{
		Version:  &machine.VersionInfo{Tag: s.versionTag(), Sha: "lab", GoVersion: runtime.Version(), Os: "linux", Arch: s.node.options.Arch},
		Platform: &machine.PlatformInfo{Name: s.node.options.Platform, Mode: "metal"},
	}

	if s.view().config != nil {
		version.Features = &machine.FeaturesInfo{Rbac: true}
	}

	return &machine.VersionResponse{Messages: []*machine.Version{version}}, nil
}

func (s machineService) Read(req *machine.ReadRequest, stream machine.MachineService_ReadServer) error {
	switch path := req.GetPath(); {
	case path == bootIDPath:
		return stream.Send(&common.Data{Bytes: []byte(s.id + "\n")})
	case path == "/proc/cmdline":
		return stream.Send(&common.Data{Bytes: []byte(s.cmdline() + "\n")})
	case strings.HasPrefix(path, "/dev/"):
		return errors.New("path must be a regular file")
	default:
		return fmt.Errorf("stat %s: no such file or directory", path)
	}
}

func (b *boot) cmdline() string {
	options := b.node.options

	cmdline := constants.KernelParamPlatform + "=" + options.Platform
	if *b.node.platformConfig.Load() != nil && options.Platform == constants.PlatformMetal {
		cmdline += " " + constants.KernelParamConfig + "=" + constants.MetalConfigISOLabel
	}

	return cmdline
}

func (s machineService) DiskStats(context.Context, *emptypb.Empty) (*machine.DiskStatsResponse, error) {
	stats, reply := s.blocks.Stats(), &machine.DiskStats{Total: &machine.DiskStat{}}

	for _, name := range slices.Sorted(maps.Keys(stats)) {
		writes := stats[name]
		reply.Devices = append(reply.Devices, &machine.DiskStat{
			Name: name, WriteCompleted: writes.Requests, WriteSectors: writes.Sectors, DiscardSectors: writes.Discarded,
			ReadCompleted: 1, ReadSectors: probeSectors,
		})
		reply.Total.WriteCompleted += writes.Requests
		reply.Total.WriteSectors += writes.Sectors
	}

	return &machine.DiskStatsResponse{Messages: []*machine.DiskStats{reply}}, nil
}

// Kubeconfig is made from the configuration alone, so it proves nothing about the cluster.
func (s machineService) Kubeconfig(_ *emptypb.Empty, stream machine.MachineService_KubeconfigServer) error {
	v := s.view()
	if err := v.requireControlPlane("kubeconfig"); err != nil {
		return err
	}

	kubeconfig, err := controlplane.Kubeconfig(v.config.Cluster(), v.config.Cluster().Endpoint().String())
	if err != nil {
		return err
	}

	var buffer bytes.Buffer

	zipped := gzip.NewWriter(&buffer)
	archive := tar.NewWriter(zipped)

	if err = archive.WriteHeader(&tar.Header{Name: "kubeconfig", Mode: 0o600, Size: int64(len(kubeconfig))}); err != nil {
		return err
	}

	_, err = archive.Write(kubeconfig)
	if err = errors.Join(err, archive.Close(), zipped.Close()); err != nil {
		return err
	}

	return stream.Send(&common.Data{Bytes: buffer.Bytes()})
}
