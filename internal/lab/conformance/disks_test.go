package conformance_test

import (
	"slices"
	"testing"

	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/api/storage"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/emptypb"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/lab/story"
)

func (m *target) identities(t *testing.T) {
	node := m.await(t, nil)

	for name, want := range map[string]struct{ transport, serial, wwid, busPath string }{
		"vdb":     {"virtio", "^VIRTIO$", "^$", "^/pci"},
		"vdc":     {"virtio", "^$", "^$", "^/pci"},
		"nvme0n1": {"nvme", "^NVME$", `^(nvme|eui|uuid)\.`, "^/pci"},
		"nvme1n1": {"nvme", "^ENTERPRISE$", `^(nvme|eui|uuid)\.`, "^/virtual/nvme-subsystem"},
		"sda":     {"sata", "^$", `^t10\.ATA  +.*SATA$`, "^/pci"},
		"sdb":     {"ata", "_IDE$", `^t10\.ATA  +.*IDE$`, "^/pci"},
		"sdc":     {"virtio", "^$", `^naa\.5`, "^/pci"},
	} {
		found := awaitDisk(t, node, name, func(c *assert.CollectT, d *pb.Disk) { assert.NotEmpty(c, d.Symlinks) })
		d := found.Paths[0]

		assert.Equal(t, want.transport, d.Transport, name)
		assert.Regexp(t, want.serial, d.Serial, name)
		assert.Regexp(t, want.wwid, d.Wwid, name)
		assert.Regexp(t, want.busPath, d.BusPath, name)
		assert.Empty(t, found.NotLocal(), "%v", d)
	}

	twice := paths(t.Context(), t, node, "sdd")
	require.Len(t, twice, 2, "each path is a disk of its own")
	assert.Equal(t, twice[0].Wwid, twice[1].Wwid)
	assert.NotEqual(t, twice[0].BusPath, twice[1].BusPath)
}

func (m *target) discoveryMisses(t *testing.T) {
	node := m.await(t, nil)

	mbr := awaitDisk(t, node, "vdc").Paths[0]
	assert.Empty(t, mbr.Content.Format)
	require.Len(t, mbr.Partitions, 1, "the kernel reads the table")
	assert.Empty(t, mbr.Partitions[0].Uuid)
	assert.Nil(t, mbr.Partitions[0].Content)

	assert.True(t, awaitDisk(t, node, "sdb").IsBlank())
}

func diskStat(t *testing.T, c *client.Client, name string) *machine.DiskStat {
	stats, err := c.MachineClient.DiskStats(t.Context(), &emptypb.Empty{})
	require.NoError(t, err)

	devices := stats.Messages[0].Devices

	return devices[slices.IndexFunc(devices, func(s *machine.DiskStat) bool { return s.Name == name })]
}

func (m *target) maintenanceWipes(t *testing.T) {
	node, c := m.await(t, nil), m.client(t, nil)
	noisy := awaitDisk(t, node, "vdd")

	require.NoError(t, node.FastWipe(t.Context(), noisy.Paths[0]))

	left, err := story.NonZeroBytes(m.ImagePath("vdd"))
	require.NoError(t, err)
	assert.Greater(t, left, 39*lab.MiB)
	assert.GreaterOrEqual(t, diskStat(t, c, noisy.Name()).DiscardSectors*512, noisy.Size())

	written, _, err := node.Written(t.Context(), noisy.Name())
	require.NoError(t, err)
	assert.Less(t, written, uint64(5*lab.MiB))

	awaitDisk(t, node, "vdd", func(c *assert.CollectT, d *pb.Disk) { assert.Greater(c, d.Generation, noisy.Paths[0].Generation) })
	require.NoError(t, node.Zero(t.Context(), noisy.Name()))

	left, err = story.NonZeroBytes(m.ImagePath("vdd"))
	require.NoError(t, err)
	assert.Zero(t, left)

	after, _, err := node.Written(t.Context(), noisy.Name())
	require.NoError(t, err)
	assert.GreaterOrEqual(t, after-written, noisy.Size())
}

func (m *target) busyDisks(t *testing.T) {
	require.NoError(t, m.CreateVolumeGroup("pool", "vdb"))

	node, c := m.await(t, m.admin), m.client(t, m.admin)
	held := awaitDisk(t, node, "vdb", isHeld, func(c *assert.CollectT, d *pb.Disk) {
		assert.Equal(c, disk.FormatLVM, d.Content.Format)
		assert.Len(c, d.VolumeGroups, 1)
	})
	system := awaitDisk(t, node, "vda")

	for _, refused := range []struct {
		request *storage.BlockDeviceWipeDescriptor
		code    codes.Code
		text    string
	}{
		{&storage.BlockDeviceWipeDescriptor{Device: held.Name()}, codes.FailedPrecondition, "in use by disk"},
		{&storage.BlockDeviceWipeDescriptor{Device: held.Name(), SkipSecondaryCheck: true}, codes.FailedPrecondition, "mounted or in use"},
		{&storage.BlockDeviceWipeDescriptor{Device: system.Name()}, codes.FailedPrecondition, "in use by volume"},
		{&storage.BlockDeviceWipeDescriptor{Device: disk.DevPath(held.Name())}, codes.NotFound, "not found"},
	} {
		err := c.BlockDeviceWipe(t.Context(), &storage.BlockDeviceWipeRequest{Devices: []*storage.BlockDeviceWipeDescriptor{refused.request}})
		assert.Equal(t, refused.code, client.StatusCode(err), "%v", refused.request)
		assert.ErrorContains(t, err, refused.text)
	}

	for name, want := range map[string]bool{"vdb": true, "sdb": false} {
		inUse, err := node.InUse(t.Context(), awaitDisk(t, node, name).Name())
		require.NoError(t, err)
		assert.Equal(t, want, inUse, name)
	}

	assert.Equal(t, 1, m.count(t, "sdb", "LUKS"), "asking whether a disk is in use writes nothing")
}

func (m *target) networkVolume(t *testing.T) {
	require.NoError(t, m.ConnectVolume("nvme2n1"))

	remote := awaitDisk(t, m.await(t, m.admin), "nvme2n1", func(c *assert.CollectT, d *pb.Disk) { assert.NotEmpty(c, d.Symlinks) })
	assert.Equal(t, "nvme", remote.Paths[0].Transport)
	assert.Regexp(t, "^/virtual/nvme-subsystem", remote.Paths[0].BusPath)
	assert.NotEmpty(t, remote.NotLocal(), "%v", remote.Paths[0])
}

func (m *target) detachedDisk(t *testing.T) {
	require.NoError(t, m.DetachDisk("nvme0n1"))

	node := m.await(t, m.admin)
	eventually(t, func(c *assert.CollectT) { assert.Empty(c, paths(t.Context(), c, node, "nvme0n1")) })
}
