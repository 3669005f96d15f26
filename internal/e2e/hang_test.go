package e2e

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// forceRebootsSoon is for a machine that hangs. One that does not is down before this timeout, or loses nothing by it.
func (r *rig) forceRebootsSoon() {
	r.options.RebootTimeout = time.Second
	r.restart()
}

func TestADiskThatADriverTookFromTheKernelIsWipedAfterARebootThatHangs(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("nvme0n1", "B")))
	r.forceRebootsSoon()
	r.create(r.template("- {name: data, serial: B, wipe: full}"))
	r.write(worker, "nvme0n1", 5<<20, "data")

	require.NoError(t, r.lab.Machine(worker).DetachDisk("nvme0n1"))
	r.lab.Machine(worker).HangOnTheWayDown()
	r.awaitPlan("missing; its wipe will wait unless a reboot")

	r.deleteCluster()

	assert.Zero(t, r.nonZero(worker, "nvme0n1"))
	assert.NotZero(t, r.calls(worker, "Reboot", "force"))
	r.allInMaintenance()
}

func TestAResetThatHangsIsSentAgainAfterAForcedReboot(t *testing.T) {
	// Where the wipe agent runs, STATE is gone before the first reset.
	r := newRig(t, withWorker(), runningTalos(oldTalos))
	r.forceRebootsSoon()
	r.create(atTalos(r.template(""), oldTalos))
	r.lab.Machine(worker).HangOnTheWayDown()

	assert.Equal(t, "in maintenance mode", machineIn(r.deleteCluster(), worker).Outcome)
	assert.NotZero(t, r.calls(worker, "Reboot", "force"))
	assert.GreaterOrEqual(t, r.calls(worker, "Reset", "STATE"), 2, "the forced reboot erased nothing")
	r.allInMaintenance()
}

func TestTheRebootOfAConfigurationIsForcedIfItHangs(t *testing.T) {
	r := newRig(t, withWorker())
	r.forceRebootsSoon()
	r.create(r.template(""))
	r.lab.Machine(worker).HangOnTheWayDown()

	r.create(r.template("", machinePatch(worker, "machine: {files: [{path: /var/a, op: create, permissions: 0o600, content: a}]}")))

	assert.NotZero(t, r.calls(worker, "Reboot", "force"))
	assert.Contains(t, string(r.lab.Machine(worker).Config()), "/var/a")
}

func TestAHangOfATalosWithoutAForcedRebootAsksForAPowerCycle(t *testing.T) {
	const talos = "v1.11.6"

	r := newRig(t, withWorker(), runningTalos(talos))
	r.forceRebootsSoon()
	r.create(atTalos(r.template(""), talos))
	r.lab.Machine(worker).HangOnTheWayDown()

	finish := r.startDeleting()

	assert.Contains(t, r.awaitStatus("Talos has no forced reboot"), "power it off and on again")
	assert.Zero(t, r.calls(worker, "Reboot", ""))

	require.NoError(t, r.lab.Machine(worker).Reboot(false))
	finish()
	r.allInMaintenance()
}

func TestAMachineThatIsWatchedButCannotBeReadIsTriedLessAndLessOften(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	tries := make(chan time.Time, 12)

	r.lab.Machine(worker).Intercept(func(method string, handle func() error) error {
		if method != "Version" {
			return handle()
		}

		select {
		case tries <- time.Now():
		default:
		}

		return errors.New("it is broken")
	})
	r.restart()
	r.eventually(func(c *assert.CollectT) { assert.Len(c, tries, cap(tries)) })

	first, last := <-tries, time.Time{}
	for range cap(tries) - 1 {
		last = <-tries
	}

	// A busy computer only makes it longer. With a pause that did not grow, it would be half a second.
	assert.Greater(t, last.Sub(first), 2*time.Second)
}
