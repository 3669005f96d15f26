package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/power/powertest"
	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/lab/labtest"
)

func TestPowerFollowsTalosThenTheProviderThenTheOperator(t *testing.T) {
	r := newRig(t, withWorker(), withWorker())
	c, add := r.useCloud(), []string{"machine", "add", r.spec.Machines[1].Address, "--provider-id"}

	assert.Contains(t, r.fails(append(add, "i-123")...), "not a provider ID")
	assert.Contains(t, r.run(append(add, c.UnknownID())...).err, "does not show")
	r.ok(append(add, "none")...)
	assert.NotContains(t, r.ok("get", "machine", worker, "-o", "yaml"), "aws:")

	off := c.UnknownID()
	c.Set(powertest.EC2Region, off, "stopped")
	assert.Contains(t, r.fails(append(add, off)...), "cannot be a machine that answers")
	assert.Empty(t, r.run(append(add, instanceOf(worker))...).err)
	assert.Contains(t, r.fails("machine", "add", r.spec.Machines[2].Address, "--provider-id", instanceOf(worker)), "is machine "+worker)
	assert.Equal(t, "Talos answers", r.awaitPower(worker, power.Running))
	assert.Contains(t, r.fails("machine", "confirm", "stopped", worker), "so it is running")

	c.ignoreRequests(worker)
	c.Move(instanceOf(worker), "running", "stopping")
	require.NoError(t, r.lab.Machine(worker).PowerOff())
	r.awaitPower(worker, power.Stopping)
	assert.Contains(t, r.fails("machine", "confirm", "stopped", worker), "is stopping")

	c.Move(instanceOf(worker), "stopping", "stopped")
	r.awaitPower(worker, power.Stopped)
	assert.Contains(t, r.fails("machine", "confirm", "gone", worker), "is stopped")

	c.Fail(powertest.Throttle)
	assert.Contains(t, r.awaitPower(worker, power.Unknown), "throttles")

	// Without a provider, only a person can tell.
	require.NoError(t, r.lab.Machine(secondWorker).PowerOff())
	r.awaitPower(secondWorker, power.Unknown)
	assert.Contains(t, r.fails("machine", "confirm", "off", secondWorker), "stopped or gone")
	r.ok("machine", "confirm", "gone", strings.ToUpper(secondWorker))
	assert.Equal(t, "confirmed by admin", r.awaitPower(secondWorker, power.Gone))
	assert.Contains(t, r.ok("get", "auditentries"), "POWER_STATE_GONE")

	require.NoError(t, r.lab.Machine(secondWorker).PowerOn(false))
	r.awaitPower(secondWorker, power.Running)
	require.NoError(t, r.lab.Machine(secondWorker).PowerOff())
	r.awaitPower(secondWorker, power.Unknown)
}

func TestATeardownStartsAStoppedInstanceAndRecordsATerminatedOneAsGone(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")), withWorker(dataDisk("sdb", "B")), onEC2)
	c, template := r.useCloud(), r.template(ownB)

	assert.Contains(t, r.fails("machine", "add", r.spec.Machines[1].Address, "--provider-id", c.UnknownID()), "says that it is the instance")
	r.create(template)
	r.volumeGroup(worker, "sdb")
	r.volumeGroup(secondWorker, "sdb")

	c.Move(instanceOf(worker), "running", "stopping")
	c.Move(instanceOf(secondWorker), "running", "shutting-down")
	r.awaitPower(worker, power.Stopped)
	r.awaitPower(secondWorker, power.Gone)

	assert.NotEmpty(t, r.disks(worker)["B"].OwnedDisk)
	assert.Empty(t, c.asked(worker))

	report := r.deleteLeavingUndone()

	assert.Equal(t, []string{"start"}, c.asked(worker))
	assert.Contains(t, report.Notes, "machine "+worker+" was stopped, and was started through its provider")
	r.freeOfLVM(worker, "sdb")

	gone := machineIn(report, secondWorker)
	assert.Contains(t, gone.Gone, "terminated")
	assert.Nil(t, gone.Wipes[0].Finished)
	assert.Regexp(t, `NOT WIPED +serial B, 32 MiB +its machine is gone`, r.ok("report", "test"))

	r.awaitNothingOwed()
	assert.Regexp(t, `gone: .*terminated`, r.ok("get", "wiperecords", "-o", "yaml"))
	assert.Contains(t, r.fails("sync", "-f", r.file(template)), "the machine is gone")
}

func TestOneUnreachableMachineIsNamedAndOwesItsWipeAndAnotherAtItsAddressIsNotTouched(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")), withWorker(dataDisk("sdb", "B")))
	r.create(r.template(ownB))
	r.volumeGroup(worker, "sdb")
	r.volumeGroup(secondWorker, "sdb")
	require.NoError(t, r.lab.Machine(worker).PowerOff())

	finish := r.startDeletingLeavingUndone()

	assert.Contains(t, r.awaitStatus("cleanslate machine confirm stopped "+worker), "its power is unknown")
	r.eventually(func(c *assert.CollectT) { assert.True(c, r.lab.Machine(secondWorker).InMaintenance()) })
	r.freeOfLVM(secondWorker, "sdb")

	// Stopped is not deleted: the wait goes on.
	r.ok("machine", "confirm", "stopped", worker)
	r.awaitStatus("its power is stopped (confirmed by admin)")
	r.ok("teardown", "abandon", "test", worker, "--yes")
	assert.True(t, machineIn(finish(), worker).Abandoned)

	twin := r.spec.Machines[1]
	twin.UUID = uuidOf(9)
	other := labtest.Start(t, lab.Options{NoKubernetes: true, Spec: lab.Spec{Machines: []lab.MachineSpec{twin}}})

	r.eventually(func(c *assert.CollectT) {
		assert.Contains(c, r.ok("get", "diskreleases", "-o", "yaml"), "another machine")
	})
	assert.Empty(t, other.Machine(twin.UUID).Calls())
	require.NoError(t, other.Close())

	// Its control plane is gone, so it comes up without an API.
	require.NoError(t, r.lab.Machine(worker).PowerOn(false))
	assert.Regexp(t, `(?s)`+worker+`.*to wipe .*serial B.*boot it into maintenance mode`, r.ok("owed"))
	assert.Contains(t, r.run("status", "test").out, "boot it into maintenance mode")

	require.NoError(t, r.lab.Machine(worker).PowerOff())
	require.NoError(t, r.lab.Machine(worker).PowerOn(true))
	r.awaitNothingOwed()
	r.freeOfLVM(worker, "sdb")
}

func TestAMachineConfirmedGoneIsStillWipedIfItReturnsUnlessAnAdminWritesItOff(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")), withWorker(dataDisk("sdb", "B")))
	r.create(r.template(ownB))

	for _, id := range []string{worker, secondWorker} {
		r.volumeGroup(id, "sdb")
		require.NoError(t, r.lab.Machine(id).PowerOff())
		r.ok("machine", "confirm", "gone", id)
	}

	unchanged, disk := r.pin(secondWorker, "sdb"), r.disks(secondWorker)["B"].OwnedDisk

	assert.Equal(t, "confirmed by admin", machineIn(r.deleteLeavingUndone(), worker).Gone)

	operator := r.withKey("olga", "operator")
	assert.Contains(t, operator.fails("machine", "write-off", secondWorker, "--yes"), "admin")
	assert.Contains(t, operator.fails("disk", "write-off", disk, "--yes"), "admin")
	assert.Contains(t, r.fails("machine", "write-off", secondWorker), "--yes")
	assert.Contains(t, r.fails("machine", "write-off", controlPlane), "not found")
	r.ok("machine", "write-off", secondWorker, "--yes")

	require.NoError(t, r.lab.Machine(worker).PowerOn(true))
	require.NoError(t, r.lab.Machine(secondWorker).PowerOn(true))
	r.awaitNothingOwed()
	r.freeOfLVM(worker, "sdb")
	unchanged()
	assert.Contains(t, r.ok("get", "wiperecords", "-o", "yaml"), "writtenOffBy: admin")
}

func TestADeadControlPlaneIsRemovedFromEtcdThroughASurvivor(t *testing.T) {
	r := newRig(t, withKubernetes, withWorker(), withWorker(), withWorker())
	template := asControlPlanes(r.template(""), worker, secondWorker)
	r.create(template)
	require.NoError(t, r.lab.Machine(worker).PowerOff())

	r.ok("sync", "--yes", "-f", r.file(strings.Replace(template, ", "+worker, "", 1)))
	r.awaitStatus("cleanslate machine confirm stopped " + worker)
	assert.Zero(t, r.calls(controlPlane, "EtcdRemoveMemberByID", "")+r.calls(secondWorker, "EtcdRemoveMemberByID", ""))
	r.ok("machine", "confirm", "gone", worker)
	r.awaitLeft(worker)

	assert.Contains(t, r.ok("report", "test", "--machine", worker), "was removed through another control plane, and 2 remain")
	assert.Nil(t, r.tenant().node(worker))
}
