package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/lab"
)

const ownB = "- {name: data, serial: B}"

func TestNamesThatSwapBetweenPlanAndWipeDoNotSwapTheDisks(t *testing.T) {
	t.Parallel()

	for call, talos := range map[string]string{"ContainerRun": lab.DefaultTalos, "DiskStats": oldTalos} {
		t.Run(call, func(t *testing.T) {
			r := newRig(t, withWorker(dataDisk("nvme0n1", "A"), dataDisk("nvme1n1", "B")), runningTalos(talos))
			r.create(atTalos(r.template("- {name: data, path: /dev/nvme1n1, wipe: full}"), talos))
			r.noise(worker, "nvme0n1")
			r.noise(worker, "nvme1n1")

			unchanged := r.pin(worker, "nvme0n1")

			// The machine reboots at the first call after the wipe has looked the disk up.
			r.once(worker, call, func(handle func() error) error {
				assert.NoError(t, r.lab.Machine(worker).Reboot(true))

				return handle()
			})

			report := r.deleteCluster()

			require.Equal(t, "nvme0n1", r.lab.Machine(worker).DiskName("nvme1n1"))
			assert.Equal(t, "B", wipesOf(report)[0].Identity.Serial)
			assert.Zero(t, r.nonZero(worker, "nvme1n1"))
			unchanged()
		})
	}
}

func TestTwoPathsToOneDiskAreWipedAsOne(t *testing.T) {
	r := newRig(t, withWorker(lab.DiskSpec{Name: "sdb", Size: 32 * lab.MiB, Serial: "B", WWID: "naa.5000c500a1"}, lab.DiskSpec{Name: "sdc", SameAs: "sdb"}))
	r.create(r.template(`- {name: data, match: '!system_disk', wipe: full}`))
	r.volumeGroup(worker, "sdb")

	r.eventually(func(c *assert.CollectT) { assert.Equal(c, []string{"sdb", "sdc"}, r.disks(worker)["B"].Names) })
	assert.Len(t, wipesOf(r.deleteCluster()), 1)
	assert.Zero(t, r.nonZero(worker, "sdb"))
}

func TestASecondPathToTheSystemDiskCannotBeOwned(t *testing.T) {
	r := newRig(t, withWorker(lab.DiskSpec{Name: "sdb", SameAs: "sda"}), func(o *lab.Options) { o.Spec.Machines[1].Disks[0].WWID = "naa.5000c500a1" })

	assert.Contains(t, r.fails("sync", "-f", r.file(r.template("- {name: data, path: /dev/sdb}"))), "it is the system disk")
}

func TestAPlaceholderWWNMatchesNothingAndJoinsNoDisks(t *testing.T) {
	twin := func(name, serial string) lab.DiskSpec {
		return lab.DiskSpec{Name: name, Size: 32 * lab.MiB, Serial: serial, WWID: "0x0000000000000000", Model: "Twin"}
	}
	r := newRig(t, withWorker(twin("sdb", "A"), twin("sdc", "B"), twin("sdd", ""), twin("sde", "")))

	assert.Contains(t, r.fails("sync", "-f", r.file(r.template(`- {name: data, wwid: "0x0000000000000000"}`))), "placeholder")

	// udev links all four under the one WWN.
	ambiguous := r.fails("sync", "-f", r.file(r.template("- {name: data, path: /dev/disk/by-id/wwn-0x0000000000000000}")))
	assert.Regexp(t, `ambiguous; it fits sdb \(serial A.*sdc \(serial B.*sdd \(no serial.*sde \(no serial`, ambiguous)

	r.create(r.template("- {name: named, serial: B, wipe: full}\n- {name: slot, path: /dev/sde, wipe: full}"))

	for _, disk := range []string{"sdb", "sdc", "sdd", "sde"} {
		r.write(worker, disk, 5*lab.MiB, "data")
	}

	assert.Contains(t, r.ok("delete", "cluster", "test", "--dry-run"), "weak identity")
	r.deleteCluster()

	for disk, left := range map[string]int{"sdb": 4, "sdc": 0, "sdd": 4, "sde": 0} {
		assert.Equal(t, left, r.nonZero(worker, disk), disk)
	}
}

func TestAWeakDiskIsFollowedWhileReachableAndHeldIfItChangedWhileNot(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("vdb", "")))
	r.create(r.template("- {name: data, path: /dev/vdb}"))
	r.volumeGroup(worker, "vdb")
	r.eventually(func(c *assert.CollectT) { assert.Contains(c, r.ok("get", "owneddisks", "-o", "yaml"), "contentUuid") })

	r.stop()
	require.NoError(t, r.lab.Machine(worker).ReplaceDisk("vdb", lab.DiskSpec{}))
	require.NoError(t, r.lab.Machine(worker).Reboot(false))
	r.volumeGroup(worker, "vdb")
	r.restart()

	unchanged, finish := r.pin(worker, "vdb"), r.startDeleting()

	assert.Contains(t, r.awaitStatus("changed while the machine was unreachable"), "cleanslate disk rebind "+worker+".data.0")
	unchanged()

	r.ok("disk", "rebind", worker+".data.0", "--yes")
	finish()
	r.freeOfLVM(worker, "vdb")
}

func TestAReplacementInTheSameSlotIsNotWipedUntilItIsRebound(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.create(r.template("- {name: data, path: /dev/sdb, wipe: full}"))
	require.NoError(t, r.lab.Machine(worker).ReplaceDisk("sdb", lab.DiskSpec{Serial: "NEW"}))
	require.NoError(t, r.lab.Machine(worker).Reboot(false))
	r.noise(worker, "sdb")

	unchanged, finish := r.pin(worker, "sdb"), r.startDeletingLeavingUndone()

	r.awaitStatus("the machine has no disk with serial B")
	assert.Contains(t, r.fails("disk", "rebind", worker+".data.0", "--serial", "SYS1", "--yes"), "it is the system disk")
	assert.Contains(t, r.fails("disk", "rebind", worker+".data.0", "--serial", "NEW"), "not confirmed")
	unchanged()

	r.ok("disk", "rebind", worker+".data.0", "--serial", "NEW", "--yes")

	assert.Equal(t, "NEW", wipesOf(finish())[0].Identity.Serial)
	assert.Zero(t, r.nonZero(worker, "sdb"))
}

func TestADiskThatSharesAVolumeGroupWithAnUnownedOneIsNotWiped(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B"), dataDisk("sdc", "C")))
	r.create(r.template(ownB))
	r.volumeGroup(worker, "sdb", "sdc")

	ownedUnchanged, otherUnchanged, finish := r.pin(worker, "sdb"), r.pin(worker, "sdc"), r.startDeletingLeavingUndone()

	r.awaitStatus("shares a volume group or array with sdc (serial C")
	r.ok("disk", "write-off", worker+".data.0", "--yes")

	wipe := wipesOf(finish())[0]
	assert.Nil(t, wipe.Finished)
	assert.Equal(t, "admin", wipe.WrittenOffBy)
	assert.Contains(t, r.ok("report", "test"), "NOT WIPED")
	ownedUnchanged()
	otherUnchanged()
}

func TestAMatchPassesOverWhatIsNotLocalStorageAndSaysWhy(t *testing.T) {
	r := newRig(t, withWorker(
		dataDisk("sdb", "B"),
		lab.DiskSpec{Name: "sdc", Size: 32 * lab.MiB, Serial: "STICK", Transport: "usb"},
		lab.DiskSpec{Name: "sdd", Size: 32 * lab.MiB, Serial: "LUN", Transport: "iscsi"},
		lab.DiskSpec{Name: "sde", Size: 32 * lab.MiB, Serial: "RO", ReadOnly: true},
	))
	r.create(r.template(`- {name: all, match: "true"}`))

	disks := r.disks(worker)
	assert.Equal(t, pb.DiskRole_DISK_ROLE_OWNED, disks["B"].Role)

	for serial, reason := range map[string]string{"SYS1": "system disk", "STICK": "USB", "LUN": "network storage", "RO": "read-only"} {
		assert.NotEqual(t, pb.DiskRole_DISK_ROLE_OWNED, disks[serial].Role)
		assert.Contains(t, disks[serial].Note, reason)
	}
}
