package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/pb"
)

const keepB = "- {name: data, serial: B, existingData: keep}"

// awaitPlan returns the plan of the cluster's deletion once it matches a pattern.
func (r *rig) awaitPlan(pattern string) (plan string) {
	r.Helper()
	r.eventually(func(c *assert.CollectT) {
		plan = r.run("delete", "cluster", "test", "--dry-run").out
		assert.Regexp(c, pattern, plan)
	})

	return plan
}

func TestThePlanKnowsThatAMachineRefusesTheAgent(t *testing.T) {
	t.Parallel()

	for name, entry := range map[string]string{"from the scan at binding": ownB, "from a try of its own": keepB} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, withWorker(dataDisk("sdb", "B")))
			r.lab.Machine(worker).RefuseContainers(true)
			r.create(r.template(entry))
			r.volumeGroup(worker, "sdb")
			r.awaitPlan(`(?s)Talos zeroes all of it.*cannot run cleanslate-wipe \(it refuses to: .*permission denied`)

			wipe := wipesOf(r.deleteCluster())[0]

			assert.Equal(t, pb.WipeMechanism_WIPE_MECHANISM_TALOS_ZEROES, wipe.Mechanism)
			assert.Contains(t, wipe.Verification, "not read back")
			assert.Zero(t, r.nonZero(worker, "sdb"))
		})
	}
}

func TestTheAgentIsTriedOnceInEachBoot(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.lab.Machine(worker).RefuseContainers(true)
	r.create(r.template(keepB))
	r.awaitPlan("cannot run cleanslate-wipe")

	r.lab.Machine(worker).RefuseContainers(false)
	require.NoError(t, r.lab.Machine(worker).Reboot(false))
	r.awaitPlan("cleanslate-wipe zeroes")

	scans := r.calls(worker, "ContainerRun", "scan")
	require.NotZero(t, scans)

	r.restart()
	r.deleteCluster()
	assert.Equal(t, scans, r.calls(worker, "ContainerRun", "scan"))
}

func TestARefusalThatThePlanDidNotShowWaitsForConsentToTalosWiping(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.create(onCluster(r.template(ownB), teardownPolicy("holds: [backup]")))
	r.volumeGroup(worker, "sdb")
	r.awaitPlan("cleanslate-wipe zeroes")

	unchanged, finish := r.pin(worker, "sdb"), r.startDeletingLeavingUndone()
	r.awaitStatus("teardown release")

	// A new boot does not change the plan either.
	r.lab.Machine(worker).RefuseContainers(true)
	require.NoError(t, r.lab.Machine(worker).Reboot(false))
	r.ok("teardown", "release", "test", "backup")

	assert.Contains(t, r.awaitStatus("the machine refuses cleanslate-wipe"), "cleanslate disk rebind "+worker+".data.0")

	asked := r.run("disk", "rebind", worker+".data.0")
	assert.Contains(t, asked.out+asked.err, "nothing is read back")
	assert.NotZero(t, asked.code)
	assert.Zero(t, r.resets(worker)+r.calls(worker, "BlockDeviceWipe", "ZEROES"))
	unchanged()

	r.ok("disk", "rebind", worker+".data.0", "--yes")

	report := finish()
	assert.Equal(t, pb.WipeMechanism_WIPE_MECHANISM_TALOS_ZEROES, wipesOf(report)[0].Mechanism)
	assert.Contains(t, machineIn(report, worker).SystemWipes[0].Failure, "cleanslate-wipe cannot run")
	assert.Zero(t, r.nonZero(worker, "sdb"))
}

func TestWhatAScanFoundStillCountsOnceTheMachineRefusesTheAgent(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.write(worker, "sdb", 0, "LUKS\xba\xbe\x00\x01")
	r.ok("sync", "-f", r.file(r.template(ownB)))
	r.awaitStatus("holds data (crypto_LUKS)")

	r.lab.Machine(worker).RefuseContainers(true)
	require.NoError(t, r.lab.Machine(worker).Reboot(false))
	r.eventually(func(c *assert.CollectT) { assert.Contains(c, r.ok("get", "machine", worker, "-o", "yaml"), "refusal:") })

	r.awaitStatus("holds data (crypto_LUKS)")
	assert.NotEqual(t, pb.DiskRole_DISK_ROLE_OWNED, r.disks(worker)["B"].Role)
}
