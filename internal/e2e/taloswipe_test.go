package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"cleanslate.dev/cleanslate/api/pb"
)

// oldTalos can run no program of ours.
const oldTalos = "v1.12.6"

var withOldTalos = runningTalos(oldTalos)

func TestTalosZeroesADiskThatLVMHeldAndFastWipesAPlainOne(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B"), dataDisk("sdc", "C")), withOldTalos)
	r.create(atTalos(r.template(ownB+"\n- {name: plain, serial: C}"), oldTalos))
	r.volumeGroup(worker, "sdb")

	wipes := wipesOf(r.deleteCluster())

	assert.Equal(t, pb.WipeMechanism_WIPE_MECHANISM_TALOS_ZEROES, wipes[0].Mechanism)
	assert.Equal(t, "lvm2-pv", wipes[0].Found)
	assert.Zero(t, r.nonZero(worker, "sdb"))
	assert.Equal(t, 1, r.calls(worker, "Reset", "mode=USER_DISKS graceful=false reboot=true partitions= disks=/dev/sdb"))

	assert.Equal(t, pb.WipeMechanism_WIPE_MECHANISM_TALOS_FAST, wipes[1].Mechanism)
	assert.Contains(t, wipes[1].Verification, "signatures only, not read back")
	assert.Zero(t, r.calls(worker, "BlockDeviceWipe", "skip"))
}

func TestAWipeThatTalosAcceptsAndDoesNotDoIsNeverDone(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")), withOldTalos)
	r.create(atTalos(r.template("- {name: data, serial: B, wipe: full}"), oldTalos))
	r.noise(worker, "sdb")

	stop := r.swallow(worker, "BlockDeviceWipe")
	finish := r.startDeleting()

	assert.Contains(t, r.awaitStatus("the wipe failed 3 times"), "the kernel counts only 0 B written")
	assert.Zero(t, r.calls(worker, "Reset", ""))

	stop()
	r.ok("disk", "rebind", worker+".data.0", "--yes")
	finish()
	assert.Zero(t, r.nonZero(worker, "sdb"))
}

func TestAWipeWhoseReplyIsLostIsRepeated(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")), withOldTalos)
	r.create(atTalos(r.template("- {name: data, serial: B, wipe: full}"), oldTalos))
	r.noise(worker, "sdb")

	r.lab.Machine(worker).Intercept(func(method string, handle func() error) error {
		err := handle()
		if method == "BlockDeviceWipe" && err == nil && r.calls(worker, method, "ZEROES") == 1 {
			return status.Error(codes.Unavailable, "lost")
		}

		return err
	})

	r.deleteCluster()
	assert.Equal(t, 2, r.calls(worker, "BlockDeviceWipe", "ZEROES"))
	assert.Zero(t, r.nonZero(worker, "sdb"))
}

func TestAWorkerIsNotRebootedWhileNoControlPlaneAnswers(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")), withOldTalos)
	r.create(atTalos(r.template(ownB), oldTalos))
	r.volumeGroup(worker, "sdb")
	require.NoError(t, r.lab.Machine(controlPlane).PowerOff())

	finish := r.startDeleting()

	r.awaitStatus("a control plane to answer")
	assert.Zero(t, r.calls(worker, "Reset", ""))

	require.NoError(t, r.lab.Machine(controlPlane).PowerOn(false))
	finish()
	assert.Zero(t, r.nonZero(worker, "sdb"))
}

// A control plane whose power is cut closes no connection, so the server's watch on it lasts.
func TestAWorkerIsNotRebootedForAControlPlaneThatIsNotMissedYet(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")), withOldTalos)
	r.create(atTalos(r.template(ownB), oldTalos))
	r.volumeGroup(worker, "sdb")
	r.lab.Machine(controlPlane).Intercept(func(string, func() error) error { return status.Error(codes.Unavailable, "no answer") })

	finish := r.startDeleting()

	r.awaitStatus("a control plane to answer")
	assert.Zero(t, r.calls(worker, "Reset", ""))

	r.lab.Machine(controlPlane).Intercept(nil)
	finish()
	assert.Zero(t, r.nonZero(worker, "sdb"))
}

func TestWithoutAScanADiskThatLooksBlankIsWipedOnJoiningAllTheSame(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")), withOldTalos)
	r.noise(worker, "sdb")
	r.create(atTalos(r.template("- {name: data, serial: B, existingData: wipe, wipe: full}"), oldTalos))
	assert.Zero(t, r.nonZero(worker, "sdb"))
}
