package e2e

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/lab"
)

func TestADryRunAndARefusedPromptChangeNothing(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.create(r.template(ownB))
	r.volumeGroup(worker, "sdb")

	unchanged := r.pin(worker, "sdb")

	assert.Regexp(t, `WIPE \(quick\) +sdb +serial B, 32 MiB`, r.ok("delete", "cluster", "test", "--dry-run", "--yes"))
	assert.NotZero(t, r.answering("n\n", "delete", "cluster", "test").code)
	assert.Contains(t, r.fails("delete", "cluster", "test"), "--yes")
	r.ok("status", "test")
	unchanged()

	assert.Zero(t, r.answering("yes\r\n", "delete", "cluster", "test").code)
	assert.Contains(t, r.fails("get", "cluster", "test"), "not found")
}

func TestAPlanThatHasChangedIsNotStarted(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.create(r.template(""))

	var shown pb.Plan

	r.json(&shown, "delete", "cluster", "test", "--dry-run")
	r.create(r.template(ownB))

	_, err := r.client().StartTeardown(t.Context(), &pb.StartTeardownRequest{Planned: &pb.PlanTeardownRequest{Cluster: "test"}, PlanDigest: shown.Digest})
	require.ErrorContains(t, err, "the plan has changed")
	r.ok("status", "test")
}

func TestATeardownLeavesOnlyTheMachinesAndTheReport(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.create(r.template(ownB, machinePatch(worker, "machine: {nodeLabels: {a: b}}")))
	r.deleteCluster()

	for _, typ := range []string{
		"clusters", "machinesets", "machinesetnodes", "configpatches", "clustermachines", "clusterstatuses", "incarnations", "templatesyncs", "diskbindings",
		"owneddisks", "machineconfigs", "teardownrequests", "teardowns", "storagefinalizers",
		"nodesteps", "notifications", "diskreleases", "diskwipes", "machineresets",
	} {
		r.eventually(func(c *assert.CollectT) { assert.JSONEq(c, "[]", r.ok("get", typ, "-o", "json"), typ) })
	}

	assert.Contains(t, r.ok("report", "test"), "serial B")
}

func TestAnUnreachableWorkerIsNamedAndHoldsTheControlPlane(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")), withWorker(dataDisk("sdb", "B")))
	r.create(r.template(ownB))
	r.volumeGroup(worker, "sdb")
	require.NoError(t, r.lab.Machine(worker).PowerOff())

	finish := r.startDeleting()

	assert.Contains(t, r.awaitStatus("machine "+worker+" to answer"), "power it on")
	r.eventually(func(c *assert.CollectT) { assert.True(c, r.lab.Machine(secondWorker).InMaintenance()) })
	assert.Zero(t, r.resets(controlPlane))
	assert.Contains(t, r.fails("sync", "-f", r.file(r.template(ownB))), "being deleted")

	require.NoError(t, r.lab.Machine(worker).PowerOn(false))
	finish()
	r.freeOfLVM(worker, "sdb")
	r.allInMaintenance()
}

func TestARestartInMidTeardownLosesNothing(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.create(r.template(ownB))
	r.volumeGroup(worker, "sdb")

	applied := r.calls(worker, "ApplyConfiguration", "")

	r.restart()
	r.ok("status", "test", "--wait", patience.String())
	assert.Equal(t, applied, r.calls(worker, "ApplyConfiguration", ""))

	reached, resume := make(chan struct{}), make(chan struct{})

	r.once(worker, "Reboot", func(handle func() error) error {
		err := handle()

		close(reached)
		<-resume

		return err
	})

	finish := r.startDeleting()

	<-reached
	r.restart()
	close(resume)

	assert.NotNil(t, wipesOf(finish())[0].Finished)
	r.freeOfLVM(worker, "sdb")
	r.allInMaintenance()
}

func TestAResetThatIsAcceptedAndDroppedIsSentAgain(t *testing.T) {
	r := newRig(t)
	r.create(r.template(""))
	r.once(controlPlane, "Reboot", func(func() error) error { return nil })
	r.deleteCluster()
	r.allInMaintenance()
}

func TestMaintenanceModeFromAnISOIsNotTakenForAReset(t *testing.T) {
	r := newRig(t)
	r.create(r.template(""))

	machine := r.lab.Machine(controlPlane)
	require.NoError(t, machine.PowerOff())

	finish := r.startDeleting()

	r.awaitStatus("to answer")
	require.NoError(t, machine.PowerOn(true))
	r.awaitStatus("its configuration is still on sda")

	require.NoError(t, machine.Reboot(false))
	finish()
	require.NoError(t, machine.Reboot(false))
	r.allInMaintenance()
}

func TestADiskThatIsWrittenAfterItsWipeIsNotReportedBlank(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.create(r.template("- {name: data, serial: B, wipe: full}"))
	r.once(worker, "Reboot", func(handle func() error) error {
		r.write(worker, "sdb", 0, "bluestore block device\n")

		return handle()
	})

	finish := r.startDeleting()

	r.awaitStatus("was wiped, and now shows bluestore")
	r.ok("disk", "rebind", worker+".data.0", "--yes")
	finish()
	assert.Zero(t, r.nonZero(worker, "sdb"))
	r.allInMaintenance() // and not left with the configuration of its second wipe
}

func TestAVolumeDocumentDoesNotProvisionTheWipedDiskAgain(t *testing.T) {
	r := newRig(t, withWorker(lab.DiskSpec{Name: "sdb", Size: 256 * lab.MiB, Serial: "B"}))
	r.create(r.template("- {name: data, serial: B, wipe: full}", machinePatch(worker, `
apiVersion: v1alpha1
kind: UserVolumeConfig
name: local
provisioning:
  diskSelector: {match: disk.serial == "B"}
  minSize: 100MiB`)))
	r.eventually(func(c *assert.CollectT) { assert.Contains(c, r.disks(worker)["B"].Content, "u-local xfs") })

	assert.Contains(t, wipesOf(r.deleteCluster())[0].Found, "xfs")
	assert.Zero(t, r.nonZero(worker, "sdb"))
}

func TestAClusterThatNeverCameUpDeletesCleanly(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	require.NoError(t, r.lab.Machine(controlPlane).PowerOff())
	r.ok("sync", "-f", r.file(r.template(ownB)))
	r.awaitStatus("1 owned")

	report := r.deleteCluster("--run-storage-finalizers")

	assert.Contains(t, report.StorageOutcome, "never ran")
	assert.Contains(t, report.Warnings[1], "has not been scanned for older data, so it is spared")
	assert.Zero(t, r.calls(worker, "ApplyConfiguration", "")+r.resets(worker))
}

// swallow answers each call of a method with success, and carries out none.
func (r *rig) swallow(machine, method string) (stop func()) {
	var stopped atomic.Bool

	r.lab.Machine(machine).Intercept(func(called string, handle func() error) error {
		if called == method && !stopped.Load() {
			return nil
		}

		return handle()
	})

	return func() { stopped.Store(true) }
}
