package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/lab"
)

const (
	ownAll        = `- {name: data, match: '!system_disk', wipe: full}`
	dualPortedWWN = "naa.5000c500d1"
)

// dualPorted is sdb, which is the disk of an earlier machine too if that is given.
func dualPorted(with string) lab.DiskSpec {
	return lab.DiskSpec{Name: "sdb", Size: 32 * lab.MiB, WWID: dualPortedWWN, SharedWith: with}
}

// prod declares another cluster, whose only machine is secondWorker.
func prod(entries string) string {
	text := fmt.Sprintf("kind: Cluster\nname: prod\nkubernetes: {version: v1.34.3}\ntalos: {version: v1.13.9}\n---\nkind: ControlPlane\nmachines: [%s]\n", secondWorker)
	if entries != "" {
		text += "annotations:\n  cleanslate.dev/owned-disks: |\n" + indent(entries)
	}

	return text
}

func (r *rig) createProd(entries string) {
	r.Helper()
	r.ok("sync", "--yes", "-f", r.file(prod(entries)))
	r.ok("status", "prod", "--wait", patience.String())
}

func (r *rig) ownedDisks() int { return strings.Count(r.ok("get", "owneddisks"), ".data.0") }

func TestADiskThatOneClusterOwnsIsRefusedToAnotherAndNotWipedUnderIt(t *testing.T) {
	r := newRig(t, withWorker(dualPorted("")), withWorker(dualPorted(worker)))
	r.create(without(r.template(ownAll), secondWorker))
	assert.Contains(t, r.fails("sync", "--dry-run", "-f", r.file(prod(ownAll))), "already owned, as "+worker+".data.0")

	r.createProd("")
	r.noise(secondWorker, "sdb")

	unchanged := r.pin(secondWorker, "sdb")

	require.True(t, r.askToDelete())
	assert.Contains(t, r.awaitStatus("may be in use by machine "+secondWorker+" of cluster prod"), "cleanslate disk write-off "+worker+".data.0")
	r.ok("disk", "write-off", worker+".data.0", "--yes")
	r.eventually(func(c *assert.CollectT) { assert.Zero(c, r.ownedDisks()) })
	unchanged()
}

func TestTwoMachinesOfOneClusterWipeTheirSharedDiskOnce(t *testing.T) {
	r := newRig(t, withWorker(dualPorted("")), withWorker(dualPorted(worker)))
	r.create(r.template(ownAll))
	assert.Equal(t, 1, r.ownedDisks())

	owner, other := worker, secondWorker
	if r.disks(worker)[""].Role != pb.DiskRole_DISK_ROLE_OWNED {
		owner, other = other, owner
	}

	assert.Contains(t, r.disks(other)[""].Note, "it is owned and wiped through machine "+owner)
	r.noise(owner, "sdb")
	require.NoError(t, r.lab.Machine(other).PowerOff())

	unchanged, finish := r.pin(owner, "sdb"), r.startDeleting()

	r.awaitStatus("to stop using sdb")
	unchanged()
	require.NoError(t, r.lab.Machine(other).PowerOn(false))
	assert.Len(t, wipesOf(finish()), 1)
	assert.Zero(t, r.nonZero(other, "sdb"))
}

func TestDifferentDisksWithOneWWIDAreOwnedAndWipedOnSomebodysWord(t *testing.T) {
	r := newRig(t, withWorker(dualPorted("")), withWorker(dualPorted("")))
	r.create(without(r.template(ownAll), secondWorker))
	r.createProd(`- {name: data, match: '!system_disk', exclusive: true}`)
	r.noise(worker, "sdb")
	r.noise(secondWorker, "sdb")

	unchanged, finish := r.pin(secondWorker, "sdb"), r.startDeleting()

	r.awaitStatus("is also owned, as " + secondWorker + ".data.0")
	assert.Contains(t, r.fails("disk", "rebind", worker+".data.0", "--yes"), "add --exclusive")
	r.ok("disk", "rebind", worker+".data.0", "--exclusive", "--yes")
	finish()
	assert.Zero(t, r.nonZero(worker, "sdb"))
	unchanged()
}

func TestASerialThatMachinesShareCountsOnlyWithTheSameContent(t *testing.T) {
	virtual := func(name, with string) lab.DiskSpec {
		return lab.DiskSpec{Name: name, Size: 32 * lab.MiB, Serial: "drive-" + name, WWID: "t10.QEMU drive-" + name, SharedWith: with}
	}

	r := newRig(t, withWorker(virtual("sdb", ""), virtual("sdc", "")), withWorker(virtual("sdb", ""), virtual("sdc", worker)))
	r.create(without(r.template(ownAll), secondWorker))
	r.createProd(ownAll)
	r.noise(worker, "sdb")
	r.volumeGroup(secondWorker, "sdc")

	for _, id := range []string{worker, secondWorker} {
		r.eventually(func(c *assert.CollectT) { assert.Contains(c, r.ok("get", "machines", id, "-o", "yaml"), "lvm2-pv") })
	}

	unchanged := r.pin(secondWorker, "sdc")

	require.True(t, r.askToDelete())
	r.awaitStatus("of cluster prod, whose disk has the same content UUID")
	r.eventually(func(c *assert.CollectT) { assert.Zero(c, r.nonZero(worker, "sdb")) })
	unchanged()
}

func TestADiskThatWasLeftToAnotherMachineIsNotForgottenIfItProvesDifferent(t *testing.T) {
	r := newRig(t, withWorker(dualPorted("")), withWorker(dualPorted("")))
	r.create(without(r.template(ownAll), secondWorker))
	r.create(r.template(ownAll))
	r.volumeGroup(secondWorker, "sdb")
	r.eventually(func(c *assert.CollectT) {
		assert.Contains(c, r.ok("get", "machines", secondWorker, "-o", "yaml"), "lvm2-pv")
	})

	require.True(t, r.askToDelete())
	r.awaitStatus("if it is a different disk, nothing is going to wipe it")
}

func TestADiskWithOnlyASerialIsNotWipedUnderAnotherClusterThatSeesTheSameContent(t *testing.T) {
	t.Parallel()

	for name, sharedWith := range map[string]string{"one disk": worker, "two disks": ""} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, withWorker(dataDisk("sdb", "B")), withWorker(lab.DiskSpec{Name: "sdb", Size: 32 * lab.MiB, Serial: "B", SharedWith: sharedWith}))
			r.create(without(r.template(ownB), secondWorker))
			r.createProd(ownB)
			r.write(worker, "sdb", 0, "of the first cluster")
			r.write(secondWorker, "sdb", 4096, "of the second")

			unchanged := r.pin(secondWorker, "sdb")

			if sharedWith == "" {
				r.deleteCluster()
				assert.Zero(t, r.nonZero(worker, "sdb"))
			} else {
				require.True(t, r.askToDelete())
				r.awaitStatus("which sees the same serial and content")
			}

			unchanged()
		})
	}
}
