package conformance_test

import (
	"testing"

	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/lab"
)

// awaitNextBoot returns a connection to a configured boot other than this one.
func (m *target) awaitNextBoot(t *testing.T, ended string) (node *talos.Node) {
	eventually(t, func(c *assert.CollectT) {
		node = m.await(t, m.admin)

		boot, err := node.BootID(t.Context())
		require.NoError(c, err)
		assert.NotEqual(c, ended, boot)
	})

	return node
}

func bootID(t *testing.T, node *talos.Node) string {
	boot, err := node.BootID(t.Context())
	require.NoError(t, err)

	return boot
}

func (m *target) otherNames(t *testing.T) {
	node := m.await(t, m.admin)
	before, boot := awaitDisk(t, node, "vdb"), bootID(t, node)

	require.NoError(t, m.Reboot(true))

	node = m.awaitNextBoot(t, boot)
	after := awaitDisk(t, node, "vdb", isHeld) // Talos activates a volume group by itself
	assert.NotEqual(t, before.Name(), after.Name())
	assert.True(t, disk.Same(before.Identity, after.Identity))

	awaitDisk(t, node, "nvme0n1")

	_, _, err := m.run(t.Context(), node, "scan", disk.DevPath(after.Name()))
	assert.Equal(t, codes.NotFound, talos.Code(err), "an imported image lasts for one boot")
}

func (m *target) forcedReboot(t *testing.T) {
	node := m.await(t, m.admin)
	boot, volumes := bootID(t, node), disk.Drives{awaitDisk(t, node, "vda", hasSystemVolumes)}.SystemVolumeUUIDs()

	if err := node.ForceReboot(t.Context()); !talos.Unanswered(err) {
		require.NoError(t, err)
	}

	assert.False(t, disk.Drives{awaitDisk(t, m.awaitNextBoot(t, boot), "vda", hasSystemVolumes)}.Erased(volumes))
}

func (m *target) reset(t *testing.T) {
	node := m.await(t, m.admin)
	volumes := disk.Drives{awaitDisk(t, node, "vda", hasSystemVolumes)}.SystemVolumeUUIDs()

	require.Error(t, node.Reset(t.Context(), []string{"STATE", "NOSUCH"}, false))
	require.NoError(t, node.Reset(t.Context(), []string{"STATE", "EPHEMERAL"}, false))

	node = m.await(t, nil)
	system := awaitDisk(t, node, "vda", func(c *assert.CollectT, d *pb.Disk) { assert.True(c, d.System) })
	assert.True(t, disk.Drives{system}.Erased(volumes))
	assert.False(t, system.HasFormatted("STATE") || system.HasFormatted("EPHEMERAL"))

	awaitMeta(t, m.client(t, nil))
	awaitDisk(t, node, "vdb", isHeld) // with META, also in maintenance mode
	assert.Positive(t, m.count(t, "vdb", lab.DataMarker))

	require.NoError(t, node.Apply(t.Context(), m.config(t)))
	assert.True(t, disk.Drives{awaitDisk(t, m.await(t, m.admin), "vda", hasSystemVolumes)}.Erased(volumes), "the new volumes have new UUIDs")
}

func (m *target) shutdown(t *testing.T) {
	m.await(t, m.admin)

	require.NoError(t, m.client(t, m.admin).Shutdown(t.Context(), client.WithShutdownForce(true)))
	eventually(t, func(c *assert.CollectT) { assert.False(c, m.IsOn()) })
}
