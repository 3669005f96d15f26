package e2e

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/siderolabs/gen/xslices"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/infra/act"
	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/lab/drive"
)

// wiping runs `disk wipe`, `machine retire` or `machine wipe-status`, and returns how the request has ended.
func (r *rig) wiping(code int, args ...string) *pb.WipeRequestSpec {
	r.Helper()

	o, request := r.run(append(args, "-o", "json")...), &pb.WipeRequestSpec{}
	require.Equal(r, code, o.code, "%s%s", o.out, o.err)
	require.NoError(r, protojson.Unmarshal([]byte(o.out), request))

	return request
}

func (r *rig) records(flags ...string) []*pb.Record {
	var listed []json.RawMessage

	require.NoError(r, json.Unmarshal([]byte(r.ok(append([]string{"record", "list", "-o", "json"}, flags...)...)), &listed))

	return xslices.Map(listed, func(text json.RawMessage) *pb.Record {
		record := &pb.Record{}
		require.NoError(r, protojson.Unmarshal(text, record))

		return record
	})
}

func (r *rig) awaitWipeWait(machine, text string) string {
	r.Helper()

	var out string

	r.eventually(func(c *assert.CollectT) {
		out = r.run("machine", "wipe-status", machine).out
		assert.Contains(c, out, text)
	})

	return out
}

// dieBeforeRecord starts a wipe, and stops the server when the nth disk is done and has no record yet.
func (r *rig) dieBeforeRecord(nth int32, args ...string) {
	var records atomic.Int32

	r.options.Hook = func(p act.Point) error {
		if strings.Contains(p.Act, "creating WipeRecords") && !p.After {
			records.Add(1)
		}

		return map[bool]error{true: errCrashed}[records.Load() >= nth]
	}

	r.restart()
	r.ok(append(args, "--yes", "--no-wait")...)
	r.eventually(func(c *assert.CollectT) { assert.GreaterOrEqual(c, records.Load(), nth) })
	r.stop()

	r.options.Hook = nil
}

func TestNamedDisksOfAFreeMachineAreWipedAndNoOthers(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B"), dataDisk("sdc", "C"), dataDisk("sdd", "D"), dataDisk("sde", "E")))
	r.volumeGroup(worker, "sdb")
	r.volumeGroup(worker, "sdd", "sde")
	r.noise(worker, "sdc")
	r.powerCycle(worker, false)

	kept, untouched := []func(){r.pin(worker, "sdd"), r.pin(worker, "sde")}, []func(){r.pin(worker, "sda"), r.pin(worker, "sdb"), r.pin(worker, "sdc")}

	r.eventually(func(c *assert.CollectT) {
		assert.Regexp(c, `(?s)WIPE \(quick\) +sdb +serial B.*keep +sdc.*configuration that serves only the wipe`, r.run("disk", "wipe", worker, "--serial", "B", "--dry-run").out)
	})

	for want, flags := range map[string][]string{
		"no disk has serial: X":      {"--serial", "B", "--serial", "X"},
		"is the system disk":         {"--path", "/dev/sda"},
		"shares a volume group":      {"--serial", "D"},
		"name each disk":             {},
		"must be quick, full, purge": {"--serial", "B", "--method", "shred"},
	} {
		assert.Contains(t, r.fails(append([]string{"disk", "wipe", worker, "--yes"}, flags...)...), want)
	}

	assert.Contains(t, r.fails("disk", "wipe", worker, "--serial", "B"), "not confirmed")

	for _, check := range untouched {
		check()
	}

	done := r.wiping(0, "disk", "wipe", worker, "--serial", "B", "--path", "/dev/sdc", "--method", "full", "--yes")
	require.Len(t, done.Wipes, 2)
	assert.Zero(t, r.nonZero(worker, "sdb")+r.nonZero(worker, "sdc"))
	assert.Contains(t, done.Outcome, "in maintenance mode, its wiped disks still blank")

	record := r.record(done.Wipes[0])
	assert.Equal(t, []string{"Clear", "admin", "the disk's wipe", "LAB-000000000002"}, []string{record.Nist_800_88, record.RequestedBy, record.Occasion, record.Chassis.Serial})

	for _, check := range kept {
		check()
	}

	r.allInMaintenance()
	assert.JSONEq(t, "[]", r.ok("get", "owneddisks", "-o", "json"))
	r.create(r.template(ownB))
}

func TestAMachineJoinsNoClusterAndIsNotRemovedWhileARequestedWipeIsOwed(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.noise(worker, "sdb")
	r.lab.Machine(worker).FailWritesFrom(lab.MiB)

	r.ok("disk", "wipe", worker, "--serial", "B", "--method", "full", "--yes", "--no-wait")
	r.awaitWipeWait(worker, "bad sectors may still hold data")

	assert.Contains(t, r.ok("owed"), "being wiped at the request of admin")
	assert.Contains(t, r.fails("sync", "--yes", "-f", r.file(r.template(""))), "joins no cluster until that has ended")
	assert.Contains(t, r.fails("machine", "remove", worker, "--yes"), "still owed")
	assert.Contains(t, r.fails("machine", "retire", worker, "--yes"), "still owed")
	assert.Contains(t, r.fails("disk", "rebind", worker+".wipe.sdb", "--path", "/dev/sda", "--yes"), "cannot become another")

	r.ok("disk", "write-off", worker+".wipe.sdb", "--yes", "--reason", "=goes to the shredder")

	ended := r.wiping(3, "machine", "wipe-status", worker, "--wait", "2m")
	assert.Equal(t, "=goes to the shredder", r.record(ended.Wipes[0]).Wipe.WriteOffReason)
	assert.Contains(t, r.ok("record", "list", "--serial", "b", "-o", "csv"), "NOT WIPED,,\"written off by admin: =goes to the shredder")

	assert.Contains(t, r.run("machine", "remove", worker, "--yes").err, "was never finished")
	assert.NotContains(t, r.ok("machine", "list"), worker)
	assert.Len(t, r.records("--machine", strings.ToUpper(worker)), 1)
	r.eventually(func(c *assert.CollectT) { assert.NotContains(c, r.ok("get", "links"), worker) })

	// It is still known that only zeroing every byte reaches all that is left.
	r.lab.Machine(worker).FailWritesFrom(0)
	r.ok("machine", "add", r.spec.Machines[1].Address)
	r.wiping(0, "disk", "wipe", worker, "--serial", "B", "--yes")
	assert.Zero(t, r.nonZero(worker, "sdb"))
}

func TestAMembersUnusedDiskIsWipedWhileItKeepsRunning(t *testing.T) {
	r := newRig(t, withWorker(lab.DiskSpec{Name: "sdb", Size: 128 * lab.MiB, Serial: "B"}, dataDisk("sdc", "USED"), dataDisk("sdd", "POOL")))
	r.create(r.template("- {name: data, serial: B, volume: {}}\n- {name: pool, serial: POOL}"))
	require.NoError(t, r.lab.Machine(worker).CreateVolumeGroup("ceph", "sdc"))
	require.NoError(t, r.lab.Machine(worker).CreateVolumeGroup("pool", "sdd"))

	r.eventually(func(c *assert.CollectT) {
		assert.Contains(c, r.run("disk", "wipe", worker, "--serial", "B", "--dry-run").err, "in use by the Talos volume u-data")
		assert.Contains(c, r.run("disk", "wipe", worker, "--serial", "POOL", "--dry-run").err, "active volume group")
	})

	assert.Contains(t, r.fails("machine", "retire", worker, "--yes"), "is in the cluster test")
	assert.Contains(t, r.fails("machine", "remove", worker, "--yes"), "is in the cluster test")
	assert.Contains(t, r.withKey("other", "operator", "--cluster", "other").fails("disk", "wipe", worker, "--serial", "USED", "--yes"), "is outside that")

	unchanged, sent := r.pin(worker, "sdd"), r.sent()
	done := r.withKey("team", "operator", "--cluster", "test").wiping(0, "disk", "wipe", worker, "--serial", "USED", "--yes")

	r.freeOfLVM(worker, "sdc")
	unchanged()
	assert.Equal(t, "test", r.record(done.Wipes[0]).Cluster)
	assert.Equal(t, sent, r.sent())
	assert.Zero(t, r.reboots(worker)+r.resets(worker))
	r.ok("status", "test")
	assert.Len(t, machineIn(r.deleteCluster(), worker).Wipes, 2)
}

func TestAMembersDiskThatIsTakenIntoUseBetweenTwoTriesIsNotWipedAgain(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "USED")))
	r.create(r.template(""))
	r.volumeGroup(worker, "sdb")

	r.dieBeforeRecord(1, "disk", "wipe", worker, "--serial", "USED")
	r.freeOfLVM(worker, "sdb")

	r.volumeGroup(worker, "sdb")
	unchanged := r.pin(worker, "sdb")

	r.restart()
	r.awaitWipeWait(worker, "holds something that its plan did not show")

	// A teardown waits for the decision.
	finish := r.startDeleting()
	r.awaitStatus("the end of the `disk wipe` that admin has asked for")
	r.ok("disk", "write-off", worker+".wipe.sdb", "--yes")
	finish()
	unchanged()
}

func TestAnOldCopyOfTheStateDoesNotRepeatARequestedWipe(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.noise(worker, "sdb")

	r.options.Hook = func(p act.Point) error { return map[bool]error{true: errCrashed}[p.Actor == "WipeRequest"] }
	r.restart()
	r.ok("disk", "wipe", worker, "--serial", "B", "--method", "full", "--yes", "--no-wait")

	r.options.Hook = nil
	old := r.snapshot()

	r.wiping(0, "machine", "wipe-status", worker, "--wait", "2m")
	r.stop()
	r.noise(worker, "sdb")

	unchanged := r.pin(worker, "sdb")

	old.serveAnywhere()
	defer old.stop()

	old.awaitWipeWait(worker, "newer than this copy of the state")
	unchanged()
}

func TestRetiringErasesEveryDiskAndPowersTheMachineOff(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B"), lab.DiskSpec{Name: "nvme0n1", Size: 32 * lab.MiB, Serial: "N", Bus: drive.NVMe, Sanitize: "crypto"},
		lab.DiskSpec{Name: "sr0", Size: lab.MiB, CDROM: true}))
	r.volumeGroup(worker, "sdb")
	r.noise(worker, "nvme0n1")

	assert.Regexp(t, `(?s)WIPE \(best\) +nvme0n1.*WIPE \(best\) +sda.*WIPE \(best\) +sdb.*keep +sr0.*no BMC verifies`, r.ok("machine", "retire", worker, "--dry-run"))

	done := r.wiping(0, "machine", "retire", worker, "--yes")
	assert.Contains(t, done.Outcome, "shutdown requested, not verified")
	assert.Zero(t, r.nonZero(worker, "sda")+r.nonZero(worker, "sdb"))
	r.eventually(func(c *assert.CollectT) { assert.False(c, r.lab.Machine(worker).IsOn()) })

	records := r.records("--machine", worker)
	assert.Equal(t, map[string]string{"N": "Purge", "B": "Clear", "SYS1": "Clear"}, xslices.ToMap(records, func(r *pb.Record) (string, string) { return r.Wipe.Identity.Serial, r.Nist_800_88 }))
	assert.Equal(t, "SYS1", records[0].Wipe.Identity.Serial, "the system disk goes last")

	assert.Regexp(t, worker+`.* retired `, r.ok("machine", "list"))
	assert.Contains(t, r.fails("sync", "--yes", "-f", r.file(r.template(""))), "the machine is retired")
	r.ok("machine", "remove", worker, "--yes")
	r.ok("record", "certificate", "--machine", worker, "--out", filepath.Join(t.TempDir(), "machine.pdf"))
}

func TestAMachineWithoutASystemDiskIsRetiredByTalosAndSaysThatItIsStillOn(t *testing.T) {
	r := newRig(t, func(o *lab.Options) { o.Spec.Machines[0].Disks = []lab.DiskSpec{dataDisk("sda", "A")} })
	r.noise(controlPlane, "sda")

	assert.Contains(t, r.fails("machine", "retire", controlPlane, "--method", "purge", "--yes"), "cannot run cleanslate-wipe")

	done := r.wiping(3, "machine", "retire", controlPlane, "--yes")
	assert.Equal(t, []string{"the machine's shutdown"}, done.Shortfalls)
	assert.Zero(t, r.nonZero(controlPlane, "sda"))
	assert.Empty(t, r.record(done.Wipes[0]).Nist_800_88)
	assert.Zero(t, r.sent())
}

func TestARetirementThatIsInterruptedOnItsSystemDiskGoesOnWithoutARebootAlsoAfterARebind(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.dieBeforeRecord(2, "machine", "retire", worker)
	time.Sleep(time.Second) // for Talos to probe the disk, and cease to show it as its own

	resumed, rebound := make(chan struct{}), make(chan struct{})

	r.once(worker, "ContainerRun", func(func() error) error {
		close(resumed)
		<-rebound

		return errors.New("it has failed")
	})

	r.restart()
	<-resumed

	rebind := r.run("disk", "rebind", worker+".wipe.sda", "--yes")

	close(rebound)
	require.Zero(t, rebind.code, rebind.err)
	assert.Empty(t, r.wiping(0, "machine", "wipe-status", worker, "--wait", "2m").Shortfalls)
	assert.Zero(t, r.nonZero(worker, "sda"))
	assert.Zero(t, r.calls(worker, "Reboot", ""))
}

func TestARetirementThatLosesPowerOnItsSystemDiskGoesOnFromAnISOAndClaimsLess(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.dieBeforeRecord(2, "machine", "retire", worker)
	r.powerCycle(worker, true)
	r.write(worker, "sda", 64*lab.MiB, "not reached")

	r.restart()
	r.awaitWipeWait(worker, "its mark is gone")
	r.ok("machine", "add", r.spec.Machines[1].Address, "--take-over", "--yes")

	done := r.wiping(3, "machine", "wipe-status", worker, "--wait", "2m")
	assert.Equal(t, []string{"the read-back of the disk with serial SYS1, 128 MiB", "the machine's shutdown"}, done.Shortfalls)
	assert.Zero(t, r.nonZero(worker, "sda"))
	assert.Empty(t, r.records("--serial", "SYS1")[0].Nist_800_88)
}
