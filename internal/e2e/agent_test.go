package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/lab"
)

const blueStore = "bluestore block device\n"

func (r *rig) record(wipe *pb.Wipe) *pb.Record {
	var record pb.Record

	r.json(&record, "record", "show", wipe.Record)

	return &record
}

func TestAVolumeGroupOnTwoOwnedDisksIsTakenDownWithoutAReboot(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B"), dataDisk("sdc", "C")))
	r.create(r.template(ownB + "\n- {name: more, serial: C, wipe: full}"))
	r.volumeGroup(worker, "sdb", "sdc")

	assert.Contains(t, r.ok("delete", "cluster", "test", "--dry-run"), "cleanslate-wipe zeroes every label and reads it back")

	wipes := wipesOf(r.deleteCluster())

	r.freeOfLVM(worker, "sdb")
	assert.Zero(t, r.nonZero(worker, "sdc"))
	assert.Equal(t, 1, r.calls(worker, "ContainerRun", "quick")-r.calls(worker, "ContainerRun", "--mounted"), "one run takes both")
	assert.Zero(t, r.calls(worker, "Reset", "USER_DISKS")+r.reboots(worker))

	quick, full := r.record(wipes[0]), r.record(wipes[1])
	assert.Equal(t, []string{"test", "admin", worker, "B", "LVM2_member"}, []string{quick.Cluster, quick.RequestedBy, quick.Wipe.Machine, quick.Wipe.Identity.Serial, quick.Wipe.Found})
	assert.Contains(t, quick.Wipe.ToolVersion, "cleanslate-wipe ")
	assert.NotEmpty(t, quick.Ranges)
	assert.Empty(t, quick.Nist_800_88)
	assert.Equal(t, "Clear", full.Nist_800_88)
}

func TestLabelCopiesThatTalosCannotSeeAreWiped(t *testing.T) {
	r := newRig(t, withWorker(lab.DiskSpec{Name: "sdb", Size: 101 * lab.GiB, Serial: "B"}))
	r.create(r.template(ownB))

	for _, gib := range []int64{1, 10, 100} {
		r.write(worker, "sdb", gib*lab.GiB, blueStore)
	}

	assert.Equal(t, "remains of ceph_bluestore", wipesOf(r.deleteCluster())[0].Found)
	assert.Zero(t, r.nonZero(worker, "sdb"))
}

func TestAFullWipeThatIsCutShortIsNotDoneAndResumesAfterARestart(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.create(r.template("- {name: data, serial: B, wipe: full}"))
	r.write(worker, "sdb", 20*lab.MiB+5000, "payload")

	finish := r.cutFullWipe(r.startDeleting, lab.MiB)

	r.write(worker, "sdb", 20*lab.MiB+5000, "written between the runs")
	r.restart()

	record := r.record(wipesOf(finish())[0])

	assert.Zero(t, r.nonZero(worker, "sdb"))
	assert.Contains(t, strings.Join(record.Notes, "\n"), "resumed at byte 1048576")
	assert.Equal(t, "Clear", record.Nist_800_88)
}

func TestADiskThatIsWrittenOffDoesNotKeepItsVolumeGroupFromBeingWiped(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B"), dataDisk("sdc", "C")))
	r.create(r.template(ownB + "\n- {name: failed, serial: C}"))
	r.volumeGroup(worker, "sdb", "sdc")
	r.ok("disk", "write-off", worker+".failed.0", "--yes")

	unchanged := r.pin(worker, "sdc")

	r.deleteLeavingUndone()
	r.freeOfLVM(worker, "sdb")
	unchanged()
}

func TestARunThatEndsWithoutAWordIsNotDone(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.create(r.template(ownB))
	r.volumeGroup(worker, "sdb")

	stop := r.swallow(worker, "ContainerRun")
	finish := r.startDeleting()

	r.awaitStatus("the wipe failed 3 times")
	assert.Zero(t, r.resets(worker))

	stop()
	r.ok("disk", "rebind", worker+".data.0", "--yes")
	finish()
	r.freeOfLVM(worker, "sdb")
}

func TestTheScanAtBindingFindsWhatTalosShowsAsEmpty(t *testing.T) {
	r := newRig(t, withWorker(lab.DiskSpec{Name: "sdb", Size: 2 * lab.GiB, Serial: "B"}))
	r.write(worker, "sdb", lab.GiB, blueStore)
	require.Equal(t, "no known format", r.disks(worker)["B"].Content)

	r.ok("sync", "-f", r.file(r.template(ownB)))
	r.awaitStatus("holds data (remains of ceph_bluestore)")
	assert.Contains(t, string(r.lab.Machine(worker).Config()), "skipNodeRegistration: true", "no workload runs meanwhile")
	assert.NotEqual(t, pb.DiskRole_DISK_ROLE_OWNED, r.disks(worker)["B"].Role)
	assert.NotZero(t, r.nonZero(worker, "sdb"))

	r.create(r.template("- {name: data, serial: B, existingData: wipe}"))
	assert.Zero(t, r.nonZero(worker, "sdb"))
	assert.Contains(t, r.ok("get", "wiperecords", "-o", "yaml"), "existingData: wipe")
}

func TestAMachineInMaintenanceModeIsConfiguredOnlyForItsWipe(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.volumeGroup(worker, "sdb")
	require.NoError(t, r.lab.Machine(controlPlane).PowerOff())
	r.ok("sync", "-f", r.file(r.template("- {name: data, serial: B, existingData: keep}")))
	r.awaitStatus("1 owned")

	configs := make(chan string, 1)

	r.once(worker, "ContainerRun", func(handle func() error) error {
		configs <- string(r.lab.Machine(worker).Config())

		return handle()
	})

	report := r.deleteCluster()
	wipe := wipesOf(report)[0]

	assert.Contains(t, report.Notes[0], "was in maintenance mode")
	assert.Equal(t, pb.WipeMechanism_WIPE_MECHANISM_PROGRAM_QUICK, wipe.Mechanism)
	assert.Regexp(t, `(?s)type: controlplane.*clusterName: cleanslate-wipe-only.*discovery:\s+enabled: false`, <-configs)
	assert.Zero(t, r.calls(worker, "Bootstrap", ""))
	r.freeOfLVM(worker, "sdb")
	require.NoError(t, r.lab.Machine(worker).Reboot(false))
	assert.True(t, r.lab.Machine(worker).InMaintenance())
}

func TestWithoutAProgramForTheArchitectureThePlanSaysThatTalosWipes(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B"), dataDisk("sdc", "C")), func(o *lab.Options) { o.Spec.Machines[1].Arch = "riscv64" })
	r.create(r.template(ownB + "\n- {name: plain, serial: C}"))
	r.volumeGroup(worker, "sdb")
	r.eventually(func(c *assert.CollectT) {
		assert.Regexp(c, `(?s)serial B.*Talos zeroes all of it.*serial C.*signatures only, not read back.*cannot run cleanslate-wipe \(there is no build for "riscv64"\)`,
			r.ok("delete", "cluster", "test", "--dry-run"))
	})

	assert.Empty(t, r.record(wipesOf(r.deleteCluster())[0]).Nist_800_88, "zeroed, but not read back")
	assert.Zero(t, r.nonZero(worker, "sdb"))
}

func TestAnExportedRecordVerifiesOfflineUntilItIsChanged(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B<&>é")))
	r.create(r.template("- {name: data, path: /dev/sdb}"))

	exported := r.ok("record", "export", wipesOf(r.deleteCluster())[0].Record)
	key := r.file(r.ok("record", "key"))

	r.stop()

	for _, text := range []string{exported, "\uFEFF" + strings.ReplaceAll(exported, "\n", "\r\n"), strings.ReplaceAll(exported, "\n", "")} {
		assert.Contains(t, r.ok("record", "verify", r.file(text), "--key", key), "serial B<&>é")
	}

	for want, text := range map[string]string{
		"was changed":  strings.Replace(exported, "WIPE_METHOD_QUICK", "WIPE_METHOD_FULL", 1),
		"was changed ": strings.Replace(exported, `"cluster":`, `"nist80088": "Purge", "cluster":`, 1),
		"not a record": strings.Replace(exported, `"cluster":`, `"cluster": "other", "cluster":`, 1),
		"another key":  strings.Replace(exported, `"keyId": "`, `"keyId": "0`, 1),
	} {
		assert.Contains(t, r.fails("record", "verify", r.file(text)), want)
	}

	info, err := os.Stat(filepath.Join(string(r.dir), "record.key"))
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode().Perm())
}
