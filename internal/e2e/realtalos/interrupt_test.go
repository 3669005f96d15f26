//go:build talos

package realtalos_test

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/lab/drive"
)

// awaitVerified returns how far the one wipe has come, once that is past an offset.
func (r *rig) awaitVerified(past uint64) (verified uint64) {
	r.eventually(func(c *assert.CollectT) {
		out, _ := r.try("get", "diskwipes", "-o", "json")
		match := regexp.MustCompile(`"verified": "(\d+)"`).FindStringSubmatch(out)
		require.NotNil(c, match)

		verified, _ = strconv.ParseUint(match[1], 10, 64)
		assert.Greater(c, verified, past)
	})

	return verified
}

func TestAFullWipeOutlastsAKilledServerAndAPowerCut(t *testing.T) {
	t.Parallel()

	const size = 128 * lab.MiB

	r := newRig(t)
	m := r.newMachine(lab.MachineSpec{Disks: []lab.DiskSpec{
		{Name: "vdb", Size: size, Bus: drive.Virtio, Serial: "SLOW"},
		{Name: "vdc", Size: 32 * lab.MiB, Bus: drive.Virtio, Serial: "SPARED"},
	}})
	m.Slow("vdb", 2*lab.MiB)
	r.pin(m, "vdb")
	unchanged := r.pin(m, "vdc")

	r.add(m)
	r.create(r.template(owning("[{name: data, serial: SLOW, wipe: full, existingData: keep}]")+`, cleanslate.dev/teardown: "systemDisk: full"`, m), m)

	deleted := make(chan error)

	go func() {
		_, err := r.try("delete", "cluster", "test", "--yes")
		deleted <- err
	}()

	r.awaitVerified(0)
	r.server.Kill()
	r.serve()

	verified := r.awaitVerified(r.awaitVerified(0))
	require.NoError(t, m.PowerOff())
	require.Less(t, verified, uint64(size))
	require.Positive(t, r.nonZero(m, "vdb"), "the wipe was to be cut short")
	r.await("to answer", "status", "test")

	// The disks come back under other names.
	require.NoError(t, m.Reboot(true))
	require.NoError(t, <-deleted)

	_, records := r.report()
	require.Len(t, records, 1)
	assert.Contains(t, strings.Join(records[0].Notes, "\n"), "resumed at byte")
	assert.Equal(t, records[0].Wipe.NotRechecked == 0, records[0].Nist_800_88 == "Clear")
	assert.Zero(t, r.nonZero(m, "vdb"))
	r.awaitMaintenance(m)
	assert.Less(t, r.nonZero(m, "vda"), 8192, "more than the partition table and META is left")
	unchanged()
}
