package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/internal/lab/labtest"
	"cleanslate.dev/cleanslate/internal/state/datadir"
)

func TestARestoredServerWipesNothingOnItsOwnAndNothingOnAMachineThatHasServedAnotherCluster(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")), withWorker(dataDisk("sdb", "B")))
	r.create(onCluster(r.template(ownB), teardownPolicy("holds: [backup]")))
	r.volumeGroup(secondWorker, "sdb")
	require.True(t, r.askToDelete())
	r.awaitStatus("holds to be released")

	restored, backup := r.elsewhere(), filepath.Join(t.TempDir(), "backup")

	r.ok("backup", backup)
	assert.Contains(t, r.fails("backup", r.dir.Path(datadir.State)), "is not overwritten")
	r.stop()

	// Meanwhile this machine has been in another cluster, which left its data.
	require.NoError(t, r.lab.Machine(worker).PowerOff())
	r.noise(worker, "sdb")
	require.NoError(t, r.lab.Machine(worker).PowerOn(true))

	whole, err := os.ReadFile(backup)
	require.NoError(t, err)
	assert.NotContains(t, string(whole), "PRIVATE KEY")

	assert.Contains(t, restored.fails("restore", backup), "state.key is missing")
	require.NoError(t, restored.dir.Write(datadir.StateKey, r.read(datadir.StateKey)))
	assert.Contains(t, restored.fails("restore", r.file(string(whole[:len(whole)/2]))), "no whole backup")
	assert.Contains(t, restored.ok("restore", backup), "paused 1 teardown")
	assert.Contains(t, restored.fails("restore", backup), "is not overwritten")

	unchanged, calls := r.pin(worker, "sdb"), len(r.lab.Machine(worker).Calls())

	restored.serve(labtest.Address(t) + ":8080")
	assert.Equal(t, r.read(datadir.RecordPublicKey), restored.read(datadir.RecordPublicKey))
	restored.ok("teardown", "release", "test", "backup")
	restored.awaitStatus("cleanslate teardown resume test")
	restored.ok("teardown", "resume", "test")

	restored.awaitStatus("your decision on machine " + worker)
	r.eventually(func(c *assert.CollectT) { assert.True(c, r.lab.Machine(secondWorker).InMaintenance()) })
	r.freeOfLVM(secondWorker, "sdb")
	assert.Len(t, r.lab.Machine(worker).Calls(), calls)

	assert.Contains(t, restored.fails("machine", "add", r.spec.Machines[1].Address), "--trust-backup")

	restored.ok("teardown", "abandon", "test", worker, "--yes")
	r.eventually(func(c *assert.CollectT) { assert.Contains(c, restored.ok("owed"), "your decision on machine") })
	restored.ok("machine", "write-off", worker, "--yes")
	r.eventually(func(c *assert.CollectT) { assert.True(c, restored.isGone()) })
	restored.ok("machine", "add", r.spec.Machines[1].Address)
	assert.Len(t, r.lab.Machine(worker).Calls(), calls)
	unchanged()
}

func TestARestoredServerTakesNoMemberBackToTheBackupsTemplateUntilThatIsSynced(t *testing.T) {
	r := newRig(t, withWorker())
	old, backup := r.template(""), r.file("")
	r.create(old)
	r.ok("backup", backup)
	r.create(r.template("", machinePatch(worker, "{machine: {nodeLabels: {newer: label}}}")))
	r.stop()

	require.NoError(t, os.Remove(r.dir.Path(datadir.State)))
	assert.Contains(t, r.fails("serve", "--listen", r.address()), "state.db is missing")

	changes := r.changes()

	r.ok("restore", backup)
	r.serve(r.address())
	r.awaitStatus("does not run what the backup declares")
	assert.NotZero(t, r.run("status", "test").code)
	assert.Equal(t, changes, r.changes())

	r.create(old)
	assert.NotContains(t, string(r.lab.Machine(worker).Config()), "newer")
}

func TestARestoredServerPlansWithAWarningAndWipesOnceItsBackupIsTrusted(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.create(r.template(ownB))
	r.volumeGroup(worker, "sdb")

	backup := r.file("")

	r.ok("backup", backup)
	r.stop()
	require.NoError(t, r.lab.Machine(worker).PowerOff())
	require.NoError(t, r.lab.Machine(worker).PowerOn(true))
	require.NoError(t, os.Remove(r.dir.Path(datadir.State)))
	r.ok("restore", backup)
	r.serve(r.address())
	assert.Contains(t, r.ok("delete", "cluster", "test", "--dry-run"), r.named("machine "+worker+" may have served another cluster"))

	finish := r.startDeleting()

	r.awaitStatus("your decision on machine " + worker)
	r.ok("machine", "add", r.spec.Machines[1].Address, "--trust-backup")
	assert.Len(t, wipesOf(finish()), 1)
	r.freeOfLVM(worker, "sdb")
}

func TestARestoredServerWipesNoDiskUnaskedThatWasGivenUpAfterTheBackup(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.create(r.template(ownB))

	backup := r.file("")
	r.ok("backup", backup)
	r.create(r.template(""))
	r.noise(worker, "sdb")

	unchanged := r.pin(worker, "sdb")

	r.stop()
	require.NoError(t, os.Remove(r.dir.Path(datadir.State)))
	r.ok("restore", backup)
	r.serve(r.address())
	r.awaitPlan("no template has been synced since the restore")

	_, err := r.client().State.Teardown(t.Context(), omni.NewCluster("test").Metadata())
	require.NoError(t, err)

	r.awaitStatus("holds to be released: restored-template")
	unchanged()
}
