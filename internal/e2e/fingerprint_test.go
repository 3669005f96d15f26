package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/lab/story"
	"cleanslate.dev/cleanslate/internal/state/query"
)

const ownSlot = "- {name: data, path: /dev/vdb, existingData: keep}"

// twoMirrorMembers has the worker own vdb and spare vdc, which have no serial, and each hold a member of an md array.
func twoMirrorMembers(t *testing.T, talos string) *rig {
	r := newRig(t, withWorker(dataDisk("vdb", ""), dataDisk("vdc", "")), runningTalos(talos))
	story.WriteMirror(t, "owned", r.image(worker, "vdb"))

	// An array's UUID follows from the size of its smallest member.
	absent := filepath.Join(t.TempDir(), "absent.img")
	require.NoError(t, os.WriteFile(absent, make([]byte, 8*lab.MiB), 0o600))
	story.WriteMirror(t, "spared", r.image(worker, "vdc"), absent)
	r.create(atTalos(r.template(ownSlot), talos))

	c := r.client()

	r.eventually(func(collect *assert.CollectT) {
		owned, err := query.Lookup(t.Context(), c.State, resources.NewOwnedDisk, worker+".data.0")
		require.NoError(collect, err)
		assert.NotEmpty(collect, owned.GetFingerprint().GetCompared())
	})

	return r
}

func (r *rig) swapWhileOff(machine, first, second string) {
	require.NoError(r, r.lab.Machine(machine).PowerOff())
	require.NoError(r, r.lab.Machine(machine).SwapDisks(first, second))
	require.NoError(r, r.lab.Machine(machine).PowerOn(false))
}

func TestDisksWithoutSerialsThatChangedSlotsAreNotWritten(t *testing.T) {
	t.Parallel()

	for _, talos := range []string{lab.DefaultTalos, oldTalos} {
		t.Run(talos, func(t *testing.T) {
			r := twoMirrorMembers(t, talos)
			r.swapWhileOff(worker, "vdb", "vdc")

			// Only the wipe agent can show that the disk has moved. Without it, the first one counts as replaced and not wiped.
			code, remedy := 3, ""
			if talos == lab.DefaultTalos {
				code, remedy = 0, " --path /dev/vdc"
			}

			sparedUnchanged, ownedUnchanged, finish := r.pin(worker, "vdb"), r.pin(worker, "vdc"), r.startDeletingFor(code, nil)

			r.awaitStatus("cleanslate disk rebind " + worker + ".data.0" + remedy)
			r.awaitStatus("tearing down")
			ownedUnchanged()
			r.ok("disk", "rebind", worker+".data.0", "--path", "/dev/vdc", "--yes")
			finish()
			sparedUnchanged()

			superblocks, err := story.Count(r.image(worker, "vdc"), "node:0")
			require.NoError(t, err)
			assert.Zero(t, superblocks)
		})
	}
}

func TestADiskWithoutASerialIsWipedUnattendedAfterARebootThatMovedNothing(t *testing.T) {
	r := twoMirrorMembers(t, lab.DefaultTalos)
	r.stop()
	require.NoError(t, r.lab.Machine(worker).Reboot(true))
	r.restart()

	unchanged := r.pin(worker, "vdc")

	r.deleteCluster()
	assert.Zero(t, r.nonZero(worker, "vdb"))
	unchanged()
}

func TestAHalfFinishedWipeOfADiskWithoutASerialGoesOnAfterAReboot(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("vdb", ""), dataDisk("vdc", "")))
	r.create(r.template("- {name: data, path: /dev/vdb, wipe: full}"))
	r.noise(worker, "vdb")
	r.noise(worker, "vdc")

	unchanged, finish := r.pin(worker, "vdc"), r.cutFullWipe(r.startDeleting, 16*lab.MiB)

	require.NoError(t, r.lab.Machine(worker).Reboot(false))
	r.serve(r.address())
	finish()
	assert.Zero(t, r.nonZero(worker, "vdb"))
	unchanged()
}
