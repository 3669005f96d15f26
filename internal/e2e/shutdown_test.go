package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/power/powertest"
)

func overriding(machine, policy string) string {
	return "kind: Machine\nname: " + machine + "\n" + teardownPolicy(policy)
}

func (r *rig) oldTemplate(entries string, documents ...string) string {
	return atTalos(r.template(entries, documents...), oldTalos)
}

func TestAMachineWhoseSystemIsWipedDoesNotWaitForTalosToUnmountIt(t *testing.T) {
	r := newRig(t, withWorker(), onEC2)
	c := r.useCloud()
	r.create(r.template("", overriding(worker, "after: power-off")))

	report := r.deleteCluster()

	assert.Regexp(t, `^its system volumes are wiped; shut down on request; it is stopped`, machineIn(report, worker).Outcome)
	assert.Zero(t, r.calls(worker, "Reboot", ""), "it might have fetched its configuration again")
	assert.Equal(t, 1, r.calls(controlPlane, "Reboot", "force"))
	assert.Equal(t, []string{"stop"}, c.asked(worker))
	assert.Regexp(t, `META talosmeta\]$`, r.disks(controlPlane)["SYS0"].Content)

	for _, id := range []string{controlPlane, worker} {
		assert.Zero(t, r.calls(id, "Reset", ""))
		assert.Equal(t, 1, r.calls(id, "MetaDelete", ""), "the next STATE would be encrypted as the last one was")
	}
}

// On this Talos no wipe agent runs, so the request to power off is its own reset.
func TestAGuestIsAskedToShutDownAndForcedOnlyAtTheDeadline(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")), withWorker(dataDisk("sdb", "B")), onEC2, runningTalos(oldTalos))
	c := r.useCloud()
	r.create(onCluster(r.oldTemplate(ownB, overriding(controlPlane, "after: maintenance"), overriding(secondWorker, "shutdown: {timeout: 2s}")),
		teardownPolicy("after: delete-instance")))
	r.write(worker, "sdb", 0, "bluestore block device\n")

	// The services of this one hand back their leases as they stop, by when its disk must be wiped. The other ignores the request.
	r.once(worker, "Reset", func(handle func() error) error {
		assert.Zero(t, r.nonZero(worker, "sdb"))

		return handle()
	})
	r.swallow(secondWorker, "Reset")

	plan := r.answering("n\n", "delete", "cluster", "test")
	assert.Contains(t, plan.out, "DELETE the instance "+instanceOf(worker))
	assert.Contains(t, plan.err, "delete 2 instances")

	report := r.deleteCluster()

	assert.Regexp(t, `^reset, and shut down gracefully; its instance is deleted \(.*terminated`, machineIn(report, worker).Outcome)
	assert.Nil(t, machineIn(report, worker).Shutdown.Forced)
	assert.Equal(t, 1, r.calls(worker, "Reset", "reboot=false"))

	forced := machineIn(report, secondWorker)
	assert.Regexp(t, `^not stopped within 2s, so forced; its instance is deleted`, forced.Outcome)
	assert.GreaterOrEqual(t, forced.Shutdown.Forced.AsTime().Sub(forced.Shutdown.Asked.AsTime()), 2*time.Second)

	for id, state := range map[string]string{controlPlane: "running", worker: "terminated", secondWorker: "terminated"} {
		assert.Equal(t, state, c.State(instanceOf(id)))
	}

	assert.Empty(t, c.asked(controlPlane))
	r.awaitNothingOwed()
}

func TestPowerOffDeletesNothingAndAResetThatWasCutShortStaysOwed(t *testing.T) {
	r := newRig(t, withWorker(), withWorker(), withWorker(), onEC2, runningTalos(oldTalos))
	c, fleeting := r.useCloud(), uuidOf(3)
	r.create(onCluster(r.oldTemplate("", overriding(worker, "shutdown: {timeout: 0s}"), overriding(controlPlane, "shutdown: {timeout: 1s}")), teardownPolicy("after: power-off")))

	c.TerminateOnHalt(instanceOf(fleeting))
	c.ignoreRequests(worker)

	heed := r.swallow(controlPlane, "Reset")
	report := r.deleteLeavingUndone()

	assert.Regexp(t, `^in maintenance mode; not stopped within 0s, so forced; it is stopped`, machineIn(report, worker).Outcome)
	assert.Regexp(t, `^reset, and shut down gracefully; it is stopped`, machineIn(report, secondWorker).Outcome)
	assert.Regexp(t, `^in maintenance mode; shut down on request; it is stopped`, machineIn(report, fleeting).Outcome)
	assert.Regexp(t, `so forced.*the reset stays owed`, machineIn(report, controlPlane).Outcome)

	for id, asked := range map[string][]string{controlPlane: {"force"}, worker: {"stop", "force"}, secondWorker: nil, fleeting: {"stop"}} {
		assert.Equal(t, asked, c.asked(id), id)
		assert.Equal(t, "stopped", c.State(instanceOf(id)))
	}

	assert.Zero(t, r.calls(fleeting, "Reset", "reboot=false"))
	assert.Contains(t, r.ok("owed"), controlPlane)

	heed()

	for _, machine := range r.spec.Machines {
		c.Move(instanceOf(machine.UUID), "stopped", "pending")
	}

	r.awaitNothingOwed()
	r.allInMaintenance()
}

func TestWithoutAProviderAShutdownIsOnlyRequestedAndTheResetIsCheckedLater(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.create(onCluster(r.template(ownB, overriding(worker, "after: delete-instance")), teardownPolicy("after: power-off")))

	// This one loses its power before it has heeded the request.
	r.swallow(controlPlane, "Shutdown")

	finish := r.startDeletingLeavingUndone()

	r.eventually(func(c *assert.CollectT) {
		assert.Contains(c, r.run("get", "machinereset", controlPlane, "-o", "yaml").out, "accepted: true")
	})
	require.NoError(t, r.lab.Machine(controlPlane).PowerOff())
	r.lab.Machine(controlPlane).Intercept(nil)

	report := finish()

	assert.Regexp(t, "^reset and shutdown requested, not verified; the reset stays owed", machineIn(report, controlPlane).Outcome)
	assert.Regexp(t, "^reset and shutdown requested, not verified; NOT deleted", machineIn(report, worker).Outcome)

	r.ok("sync", "-f", r.file(r.template(ownB)))
	r.awaitStatus("its last reset to be verified")

	for _, machine := range r.spec.Machines {
		r.eventually(func(c *assert.CollectT) { assert.False(c, r.lab.Machine(machine.UUID).IsOn()) })
		require.NoError(t, r.lab.Machine(machine.UUID).PowerOn(false))
	}

	r.ready()
	r.awaitNothingOwed()
}

func TestOnlyAnInstanceThatThePlanShowedIsDeleted(t *testing.T) {
	r := newRig(t, withWorker())
	c := r.useCloud()
	r.create(onCluster(r.template("", overriding(worker, "after: delete-instance")), teardownPolicy("holds: [a]")))

	finish := r.startDeletingLeavingUndone()

	r.awaitStatus("holds to be released")
	r.ok("machine", "add", r.spec.Machines[1].Address, "--provider-id", instanceOf(worker))
	r.ok("teardown", "release", "test", "a")

	assert.Contains(t, machineIn(finish(), worker).Outcome, "NOT deleted")
	r.eventually(func(t *assert.CollectT) { assert.Equal(t, "stopped", c.State(instanceOf(worker))) })
	assert.Empty(t, c.asked(worker))
}

func TestAnInstanceIsNotDoneUntilItsProviderSaysSoAndItsLeavingNeedsApproval(t *testing.T) {
	r := newRig(t, withWorker(), withWorker(), onEC2)
	c := r.useCloud()
	r.create(onCluster(r.template("", overriding(controlPlane, "after: maintenance")), teardownPolicy("after: delete-instance")))

	c.Move(instanceOf(secondWorker), "running", "stopping")
	r.awaitPower(secondWorker, power.Stopped)
	r.once(worker, "MetaDelete", func(handle func() error) error {
		c.Fail(powertest.BadCredentials)

		return handle()
	})

	o := r.omnictl()

	_, err := o.state.Teardown(o.ctx, omni.NewMachineSetNode(secondWorker).Metadata())
	require.NoError(t, err)
	r.awaitStatus("teardown approve test " + secondWorker)
	assert.Empty(t, c.asked(secondWorker))

	finish := r.startDeleting()

	r.awaitStatus("rejects the credentials")
	r.restart()
	assert.NotEqual(t, "terminated", c.State(instanceOf(worker)))
	c.Fail(powertest.None)

	report := finish()

	assert.Contains(t, machineIn(report, worker).Outcome, "its system volumes are wiped; shut down on request; its instance is deleted")
	assert.Contains(t, machineIn(report, secondWorker).Outcome, "found stopped, so not reset; its instance is deleted")
	assert.Equal(t, []string{"delete"}, c.asked(secondWorker))
}
