//go:build talos

package realtalos_test

import (
	"strings"
	"testing"
	"time"

	"github.com/siderolabs/gen/xslices"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/lab/drive"
	"cleanslate.dev/cleanslate/internal/lab/story"
)

// The two machines serve one cluster after the other, as they would in use, and so boot less often.
func TestTwoClustersOnTheSameMachines(t *testing.T) {
	r := newRig(t)
	controlPlane := r.newMachine(lab.MachineSpec{Disks: []lab.DiskSpec{
		{Name: "nvme0n1", Size: 320 * lab.MiB, Bus: drive.NVMe, Serial: "FULL"},
		{Name: "sda", Size: 32 * lab.MiB, Bus: drive.SATA, Serial: "SPARED1"},
	}})
	worker := r.newMachine(lab.MachineSpec{BehindNAT: true, Disks: []lab.DiskSpec{
		{Name: "nvme0n1", Size: 200 * lab.MiB, Bus: drive.NVMeMultipath, Serial: "POOL1"},
		{Name: "sda", Size: 201 * lab.MiB, Bus: drive.SCSI, Serial: "POOL2"},
		{Name: "vdb", Size: 33 * lab.MiB, Bus: drive.Virtio, Serial: "SPARED2"},
	}})
	spared := []func(){r.pin(controlPlane, "sda"), r.pin(worker, "vdb")}
	owned := owning(`[{name: pool, match: "disk.size > 100u * MiB && disk.size < 300u * MiB"}, {name: archive, match: disk.serial == "FULL", wipe: full}]`)

	r.add(controlPlane, worker)
	assert.Contains(t, r.ok("doctor"), "cleanslate-wipe")

	r.step("the main job", func() {
		r.create(r.template(owned, controlPlane, worker), controlPlane, worker)
		require.NoError(r, controlPlane.CreateVolumeGroup("archive", "nvme0n1"))
		require.NoError(r, worker.CreateVolumeGroup("pool", "nvme0n1", "sda"))
		require.Positive(r, r.count(controlPlane, "nvme0n1", lab.DataMarker))
		require.Positive(r, r.count(worker, "nvme0n1", "XFSB"))

		require.Positive(r, r.count(worker, "vda", "XFSB\x00\x00\x10\x00"))

		r.ok("delete", "cluster", "test", "--yes")

		report, records := r.report()
		assert.Empty(r, teardown.Undone(report))
		assert.Equal(r, []string{"Clear", "", ""}, xslices.Map(records, (*pb.Record).GetNist_800_88))
		assert.Zero(r, r.nonZero(controlPlane, "nvme0n1"))

		for _, disk := range []string{"nvme0n1", "sda"} {
			assert.Zero(r, r.count(worker, disk, "LABELONE", "LVM2", "physical_volumes", "XFSB"), disk)
		}

		for _, m := range []machine{controlPlane, worker} {
			r.awaitMaintenance(m)
			assert.NotRegexp(r, "STATE|EPHEMERAL", r.ok("machine", "disks", m.id))
			assert.Zero(r, r.count(m, "vda", "XFSB\x00\x00\x10\x00"), "a superblock of STATE or EPHEMERAL is left")
		}
	})

	owned += `, cleanslate.dev/teardown: "after: power-off"`

	r.step("a machine with an md array leaves", func() {
		r.create(r.template(owned, controlPlane, worker), controlPlane, worker)
		story.WriteMirror(r, "in the array", worker.ImagePath("nvme0n1"), worker.ImagePath("sda"))
		require.NoError(r, worker.AssembleArray("nvme0n1", "sda"))
		r.await("md127", "get", "machine", worker.id, "-o", "json")

		r.ok("sync", "--yes", "-f", r.file(r.template(owned, controlPlane)))
		r.await(worker.id, "report", "test", "--machine", worker.id)

		report, records := r.report("--machine", worker.id)
		assert.Empty(r, teardown.Undone(report))
		require.Len(r, records, 2)
		assert.Contains(r, records[0].Wipe.Found, "linux_raid_member")

		for _, disk := range []string{"nvme0n1", "sda"} {
			assert.Zero(r, r.count(worker, disk, "in the array", "\xfc\x4e\x2b\xa9"), disk)
		}

		r.awaitOffOrReset(worker)
	})

	r.step("a cluster ends with its machine off", func() {
		// Nobody sees the reset end, so it stays owed until the machine is seen again.
		_, err := r.try("delete", "cluster", "test", "--yes")
		require.ErrorContains(r, err, "exit status 3")
		r.report()

		if r.awaitOffOrReset(controlPlane) {
			assert.Contains(r, r.ok("owed"), controlPlane.id)
			require.NoError(r, controlPlane.PowerOn())
		}

		r.awaitMaintenance(controlPlane)
		r.eventually(func(c *assert.CollectT) {
			out, err := r.try("owed")
			require.NoError(c, err)
			assert.NotContains(c, out, controlPlane.id)
		})
	})

	for _, unchanged := range spared {
		unchanged()
	}
}

// step marks in the log where a part of a long test begins.
func (r *rig) step(name string, run func()) {
	r.Logf("%s --- %s", time.Now().Format(time.TimeOnly), name)
	run()
}

// awaitOffOrReset tells whether a machine has powered off. Talos reboots instead if it fails to drop a partition that it has erased.
func (r *rig) awaitOffOrReset(m machine) (off bool) {
	r.eventually(func(c *assert.CollectT) {
		out, _ := r.try("get", "machine", m.id, "-o", "json")
		off = !m.IsOn()
		assert.True(c, off || strings.Contains(out, `"stage": "maintenance"`))
	})

	r.Log("machine", m.id, "is off:", off)

	return off
}
