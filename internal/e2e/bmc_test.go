package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/lab"
)

// withBMCs gives each machine so far a BMC.
func withBMCs(scheme string) setup {
	return func(o *lab.Options) {
		for i := range o.Spec.Machines {
			o.Spec.Machines[i].BMC = scheme + "://127.0.0.1:0"
		}
	}
}

func (r *rig) withBMCOf(index int, owner string) []string {
	return []string{"machine", "add", r.spec.Machines[index].Address, "--bmc", r.lab.BMC(owner).URL(), "--bmc-credentials", r.file(r.lab.BMC(owner).Credentials())}
}

func TestABMCIsAcceptedOnlyIfItIsTheMachinesAndItsPasswordIsServedToNobody(t *testing.T) {
	r := newRig(t, withWorker(), withBMCs("redfish"))

	assert.Contains(t, r.fails(r.withBMCOf(1, controlPlane)...), "UUID")

	wrong := r.withBMCOf(1, worker)
	wrong[len(wrong)-1] = r.file("username: " + lab.BMCUsername + "\npassword: hunter2-wrong\n")
	assert.NotContains(t, r.fails(wrong...), "hunter2")

	wrong[len(wrong)-1] = r.file("hunter2: [")
	assert.NotContains(t, r.fails(wrong...), "hunter2")

	require.NoError(t, r.lab.BMC(worker).SetUnreachable(true))
	r.fails(r.withBMCOf(1, worker)...)
	assert.NotContains(t, r.ok("get", "machine", worker, "-o", "yaml"), "redfish")
	require.NoError(t, r.lab.BMC(worker).SetUnreachable(false))

	saved := r.withBMCOf(1, worker)
	saved[len(saved)-1] = r.file("\uFEFF" + strings.ReplaceAll(r.lab.BMC(worker).Credentials()+"---\n", "\n", "\r\n"))

	added := r.run(saved...)
	require.Zero(t, added.code, added.err)
	assert.Contains(t, added.err, "check that its SHA-256 is")

	for typ, text := range r.allThatIsServed(r.client()) {
		assert.NotContains(t, text, lab.BMCPassword, typ)
	}

	assert.Contains(t, r.fails("machine", "network-boot", worker, "--yes"), "so it is running")

	// The address passes to another server's BMC.
	require.NoError(t, r.lab.Machine(worker).PowerOff())
	r.awaitPower(worker, power.Stopped)
	require.NoError(t, r.lab.BMC(worker).ReportUUID(variedUUID))
	assert.Contains(t, r.fails("machine", "power-on", worker), "UUID")
	assert.Empty(t, r.lab.BMC(worker).Actions())
}

func TestABMCPaysAnOwedWipeAndEndsARetirement(t *testing.T) { payAndRetire(t, "redfish") }

func payAndRetire(t *testing.T, scheme string) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")), withBMCs(scheme))
	r.ok(r.withBMCOf(1, worker)...)
	r.create(r.template(ownB))
	r.volumeGroup(worker, "sdb")

	require.NoError(t, r.lab.BMC(worker).SetUnreachable(true))
	r.abandonWorker()
	require.NoError(t, r.lab.BMC(worker).SetUnreachable(false))

	// It is started, and has no API without its control plane.
	r.awaitOwed("cleanslate machine network-boot " + worker)
	r.ok("machine", "network-boot", worker, "--yes")
	r.awaitNothingOwed()
	r.freeOfLVM(worker, "sdb")
	assert.Equal(t, []string{"on", "network-boot", "reset"}, r.lab.BMC(worker).Actions())

	done := r.wiping(0, "machine", "retire", worker, "--yes")
	assert.Contains(t, done.Outcome, "it is stopped")
	assert.False(t, r.lab.Machine(worker).IsOn())
	assert.Zero(t, r.nonZero(worker, "sda"))

	// Its report still says what became of the debt.
	r.ok("machine", "remove", worker, "--yes")
	assert.Contains(t, r.ok("report", "test"), "it came back after the teardown")
}

func TestATeardownStartsAMachineThroughItsBMCAndForcesItOffInTheEnd(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")), withBMCs("redfish"))
	r.ok(r.withBMCOf(1, worker)...)
	r.create(r.template(ownB, overriding(worker, "after: delete-instance\nshutdown: {timeout: 1s}")))
	r.volumeGroup(worker, "sdb")

	r.lab.BMC(worker).IgnoreShutdown(true)
	require.NoError(t, r.lab.Machine(worker).PowerOff())
	r.awaitPower(worker, power.Stopped)

	assert.Contains(t, machineIn(r.deleteCluster(), worker).Outcome, "not stopped within 1s, so forced")
	assert.Equal(t, []string{"on", "shutdown", "off"}, slices.Compact(r.lab.BMC(worker).Actions()))
	r.freeOfLVM(worker, "sdb")
}

func TestAMachineWhoseDiskIsReboundDuringItsShutdownIsResetAgain(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")), withBMCs("redfish"))
	r.ok(r.withBMCOf(1, worker)...)
	r.create(r.template(ownB, overriding(worker, "after: power-off")))
	r.lab.BMC(worker).IgnoreShutdown(true)

	finish := r.startDeleting()

	r.awaitStatus("once it no longer answers")
	r.ok("teardown", "pause", "test")
	r.ok("disk", "rebind", worker+".data.0", "--yes")
	require.NoError(t, r.lab.Machine(worker).PowerOff())
	r.lab.BMC(worker).IgnoreShutdown(false)
	r.ok("teardown", "resume", "test")

	assert.Contains(t, finish().Notes, "machine "+worker+" was in maintenance mode, and had a configuration for the time of its wipe")
	assert.False(t, r.lab.Machine(worker).IsOn())
	require.NoError(t, r.lab.Machine(worker).PowerOn(false))
	r.allInMaintenance()
}

func TestARetiredMachineThatIsShuttingDownTakesNoRebind(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")), withBMCs("redfish"))
	r.ok(r.withBMCOf(1, worker)...)
	r.lab.BMC(worker).IgnoreShutdown(true)

	r.ok("machine", "retire", worker, "--yes", "--no-wait")
	r.eventually(func(c *assert.CollectT) { assert.Contains(c, r.lab.BMC(worker).Actions(), "shutdown") })
	assert.Contains(t, r.fails("disk", "rebind", worker+".wipe.sdb", "--yes"), "cannot change any more")

	require.NoError(t, r.lab.Machine(worker).PowerOff())
	assert.Empty(t, r.wiping(0, "machine", "wipe-status", worker, "--wait", "2m").Shortfalls)
}
