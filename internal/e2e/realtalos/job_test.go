//go:build talos

package realtalos_test

import (
	"testing"
	"time"

	"github.com/siderolabs/gen/xslices"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/fleet"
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

		r.ok("delete", "cluster", "test", "--yes")

		report, records := r.report()
		assert.Empty(r, fleet.Undone(report))
		assert.Equal(r, []string{"Clear", "", ""}, xslices.Map(records, (*pb.Record).GetNist_800_88))
		assert.Zero(r, r.nonZero(controlPlane, "nvme0n1"))

		for _, disk := range []string{"nvme0n1", "sda"} {
			assert.Zero(r, r.count(worker, disk, "LABELONE", "LVM2", "physical_volumes", "XFSB"), disk)
		}

		r.awaitMaintenance(controlPlane)
		r.awaitMaintenance(worker)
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
		assert.Empty(r, fleet.Undone(report))
		require.Len(r, records, 2)
		assert.Contains(r, records[0].Wipe.Found, "linux_raid_member")

		for _, disk := range []string{"nvme0n1", "sda"} {
			assert.Zero(r, r.count(worker, disk, "in the array", "\xfc\x4e\x2b\xa9"), disk)
		}

		r.eventually(func(c *assert.CollectT) { assert.False(c, worker.IsOn()) })
	})

	r.step("a cluster ends with its machine off", func() {
		r.ok("delete", "cluster", "test", "--yes")
		r.eventually(func(c *assert.CollectT) { assert.False(c, controlPlane.IsOn()) })

		// Nobody saw the reset end, so it stays owed until the machine is seen again.
		assert.Contains(r, r.ok("owed"), controlPlane.id)
		require.NoError(r, controlPlane.PowerOn())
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
