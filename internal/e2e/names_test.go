package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/lab/story"
)

const bayWWID = "naa.5000c500b2"

// bayDisk is a disk in an enclosure that reports one WWID for all of its bays.
func bayDisk(name string) lab.DiskSpec {
	return lab.DiskSpec{Name: name, Size: 32 * lab.MiB, WWID: bayWWID}
}

func TestDisksThatShareAWWIDAreEachWiped(t *testing.T) {
	t.Parallel()

	for _, talos := range []string{lab.DefaultTalos, oldTalos} {
		t.Run(talos, func(t *testing.T) {
			r := newRig(t, withWorker(bayDisk("sdb"), bayDisk("sdc")), runningTalos(talos))
			r.create(atTalos(r.template(`- {name: data, match: '!system_disk', wipe: full}`), talos))
			r.noise(worker, "sdb")
			r.volumeGroup(worker, "sdc")

			assert.Regexp(t, `sd[bc],sd[bc].*wiped through each`, r.ok("delete", "cluster", "test", "--dry-run"))
			r.deleteCluster()
			assert.Zero(t, r.nonZero(worker, "sdb"))
			assert.Zero(t, r.nonZero(worker, "sdc"))
		})
	}
}

func TestAQuickWipeReachesEachMemberOfAnArrayInOneEnclosure(t *testing.T) {
	r := newRig(t, withWorker(bayDisk("sdb"), bayDisk("sdc")))
	r.create(r.template("- {name: data, wwid: " + bayWWID + "}"))
	story.WriteMirror(t, "secret", r.image(worker, "sdb"), r.image(worker, "sdc"))

	r.deleteCluster()
	assert.Zero(t, r.nonZero(worker, "sdb"))
	assert.Zero(t, r.nonZero(worker, "sdc"))
}

func TestAnEntryCannotOwnOneNameOfASharedWWIDNorOverlookDataOnAnother(t *testing.T) {
	r := newRig(t, withWorker(bayDisk("sdb"), bayDisk("sdc")))
	story.WriteMirror(t, "secret", r.image(worker, "sdc"))

	unchanged := r.pin(worker, "sdc")

	for _, entry := range []string{"path: /dev/sdb", `match: 'disk.dev_path == "/dev/sdb"'`} {
		assert.Contains(t, r.fails("sync", "-f", r.file(r.template("- {name: data, "+entry+"}"))), "only sdb is selected")
	}

	r.ok("sync", "--yes", "-f", r.file(r.template("- {name: data, wwid: "+bayWWID+"}")))
	r.awaitStatus("holds data (linux_raid_member")
	unchanged()
}

func TestADiskThatAppearsWithAnOwnedWWIDIsNotWiped(t *testing.T) {
	r := newRig(t, withWorker(bayDisk("sdb"), dataDisk("sdc", "C")))
	r.create(r.template("- {name: data, wwid: " + bayWWID + "}"))
	require.NoError(t, r.lab.Machine(worker).ReplaceDisk("sdc", bayDisk("sdc")))
	require.NoError(t, r.lab.Machine(worker).Reboot(false))
	r.noise(worker, "sdc")

	unchanged, finish := r.pin(worker, "sdc"), r.startDeleting()

	assert.Contains(t, r.awaitStatus("more names than the 1 that it was bound with"), "cleanslate disk rebind "+worker+".data.0")
	unchanged()
	r.ok("disk", "rebind", worker+".data.0", "--yes")
	finish()
}
