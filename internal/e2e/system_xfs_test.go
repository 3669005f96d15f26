//go:build disktools

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/lab"
)

func TestXFSRepairCannotRebuildEphemeralAfterATeardown(t *testing.T) {
	r := newRig(t, func(o *lab.Options) { o.Spec.Machines[0].Disks[0].Size = 512 * lab.MiB })
	r.create(r.template(""))

	offset, size := r.systemPartition(controlPlane, "EPHEMERAL")
	image, partition := r.image(controlPlane, "sda"), filepath.Join(t.TempDir(), "partition")
	run := func(name string, args ...string) (string, error) {
		out, err := exec.CommandContext(t.Context(), name, args...).CombinedOutput()

		return string(out), err
	}
	must := func(name string, args ...string) {
		out, err := run(name, args...)
		require.NoError(t, err, out)
	}
	// repair gives a copy of the partition's space to xfs_repair, with its first MiB zeroed as by Talos's reset.
	repair := func() (string, error) {
		require.NoError(t, os.Remove(partition))
		must("dd", "if="+image, "of="+partition, "bs=1M", "conv=sparse", "iflag=skip_bytes,count_bytes", fmt.Sprint("skip=", offset), fmt.Sprint("count=", size))
		must("dd", "if=/dev/zero", "of="+partition, "bs=1M", "count=1", "conv=notrunc")

		return run("xfs_repair", "-f", "-L", partition)
	}

	must("mkfs.xfs", "-q", "-L", "EPHEMERAL", "-d", fmt.Sprintf("file,name=%s,size=%d", partition, size))
	must("dd", "if="+partition, "of="+image, "bs=1M", "conv=sparse,notrunc", "oflag=seek_bytes", fmt.Sprint("seek=", offset))

	out, _ := repair()
	require.Contains(t, out, "found candidate secondary superblock")

	r.deleteCluster()

	out, err := repair()
	require.Error(t, err)
	assert.NotContains(t, out, "found candidate secondary superblock")
}
