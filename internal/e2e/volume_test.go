package e2e

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/lab"
)

func TestADeclaredVolumeLiesOnItsDiskWhateverThatIsCalled(t *testing.T) {
	twin := func(name, serial string) lab.DiskSpec {
		return lab.DiskSpec{Name: name, Size: 256 * lab.MiB, Serial: serial}
	}
	r := newRig(t, withWorker(twin("nvme0n1", "A"), twin("nvme1n1", `B" || "`)))

	assert.Contains(t, r.fails("sync", "-f", r.file(r.template("- {name: scratch, match: '!system_disk', volume: {}}"))), "must select one disk, not 2")

	r.create(r.template("- {name: scratch, path: /dev/nvme1n1, volume: {filesystem: ext4}}"))
	require.NoError(t, r.lab.Machine(worker).Reboot(true))
	r.eventually(func(c *assert.CollectT) { assert.Equal(c, "gpt [u-scratch ext4]", r.disks(worker)[`B" || "`].Content) })

	r.deleteCluster()
	assert.Zero(t, r.nonZero(worker, "nvme0n1")+r.nonZero(worker, "nvme1n1"))
}

// oneDisk is a template for a machine whose only disk has two user volumes beside Talos.
func (r *rig) oneDisk(entries string) string {
	volume := func(name string) string {
		return "\n---\napiVersion: v1alpha1\nkind: UserVolumeConfig\nname: " + name + "\nprovisioning: {diskSelector: {match: system_disk}, minSize: 100MiB, maxSize: 100MiB}"
	}

	return r.template(entries, machinePatch(worker, "apiVersion: v1alpha1\nkind: VolumeConfig\nname: EPHEMERAL\nprovisioning: {maxSize: 16MiB}"+volume("local")+volume("other")))
}

func (r *rig) systemDisk() string {
	for _, line := range r.disks(worker) {
		if line.Identity.PartitionUuid == "" {
			return line.Content
		}
	}

	return ""
}

func withRoomyWorker(o *lab.Options) {
	withWorker()(o)
	o.Spec.Machines[1].Disks[0].Size = 300 * lab.MiB
}

func TestATalosVolumeIsWipedAloneAndGivesItsSpaceBack(t *testing.T) {
	t.Parallel()

	for name, talos := range map[string]string{"agent": lab.DefaultTalos, "talos": oldTalos} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, withRoomyWorker, runningTalos(talos))
			r.create(atTalos(r.oneDisk("- {name: local, talosVolume: u-local}"), talos))
			r.eventually(func(c *assert.CollectT) {
				assert.Regexp(c, `WIPE \(quick\) +sda7 +partition u-local \(.*, 100 MiB\) of the disk with serial SYS1`, r.ok("delete", "cluster", "test", "--dry-run"))
			})

			assert.Equal(t, "xfs", wipesOf(r.deleteCluster())[0].Found)
			assert.Equal(t, "gpt [EFI, BIOS, BOOT xfs, META talosmeta, u-other xfs]", r.systemDisk())

			image, err := os.ReadFile(r.image(worker, "sda"))
			require.NoError(t, err)
			assert.Zero(t, bytes.Count(image, []byte("u-local")), "no superblock of it is left")
			assert.Equal(t, 4, bytes.Count(image, []byte("u-other")), "the other volume has all of its superblocks")
		})
	}
}

func TestATalosVolumeThatAnEarlierClusterLeftIsExistingData(t *testing.T) {
	r := newRig(t, withRoomyWorker)
	r.create(r.oneDisk(""))
	r.eventually(func(c *assert.CollectT) { assert.Contains(c, r.systemDisk(), "u-local xfs") })
	r.deleteCluster()

	r.ok("sync", "-f", r.file(r.oneDisk("- {name: local, talosVolume: u-local}")))
	assert.Contains(t, r.awaitStatus("holds data (xfs)"), "partition u-local")

	r.create(r.oneDisk("- {name: local, talosVolume: u-local, existingData: wipe}"))
	assert.Contains(t, r.ok("get", "wiperecords", "-o", "yaml"), "partitionLabel: u-local")
	assert.Contains(t, r.fails("validate", "-f", r.file(r.template("- {name: x, talosVolume: EPHEMERAL}"))), "u-NAME or r-NAME")
}

func TestAVolumeIsNeverMadeOverDataThatTalosCannotSee(t *testing.T) {
	big := func(name, serial string) lab.DiskSpec {
		return lab.DiskSpec{Name: name, Size: 2 * lab.GiB, Serial: serial}
	}
	r := newRig(t, withWorker(big("sdb", "B"), big("sdc", "C")))
	r.write(worker, "sdb", lab.GiB, blueStore)

	r.ok("sync", "-f", r.file(r.template("- {name: old, serial: B, existingData: keep, volume: {}}")))
	assert.Contains(t, r.awaitStatus("holds data (remains of ceph_bluestore)"), "remove `volume`")

	r.create(r.template("- {name: fresh, serial: C, volume: {}}"))
	assert.Contains(t, r.fails("disk", "rebind", worker+".fresh.0", "--serial", "B", "--yes"), "holds data (remains of ceph_bluestore)")
	assert.Equal(t, len(blueStore), r.nonZero(worker, "sdb"))
}
