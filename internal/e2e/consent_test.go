package e2e

import (
	"testing"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/service/template"
)

const notShown = "the last sync did not show this disk, so sync again and agree to its wipe: cleanslate sync -f FILE"

func owning(entries string) string {
	return "annotations:\n  cleanslate.dev/owned-disks: |\n" + indent(entries)
}

// createOneByOne creates those resources of a template that do not exist yet, as omnictl does.
func (r *rig) createOneByOne(text string) {
	loaded, err := template.Load(r.file(text), template.Options{OmniAPIVersion: 2})
	require.NoError(r, err)

	st := r.client().State

	for _, res := range loaded.Resources {
		if _, err = st.Get(r.Context(), res.Metadata()); state.IsNotFoundError(err) {
			err = st.Create(r.Context(), res)
		}

		require.NoError(r, err)
	}
}

// declareOn is the one write of a sync that ends before its next.
func (r *rig) declareOn(res resource.Resource, entries string) {
	_, err := r.client().State.UpdateWithConflicts(r.Context(), res.Metadata(), func(stored resource.Resource) error {
		stored.Metadata().Annotations().Set(resources.AnnotationOwnedDisks, entries)

		return nil
	})
	require.NoError(r, err)
}

func TestHalfASyncWipesNothing(t *testing.T) {
	for name, selector := range map[string]string{"an expression": "match: '!system_disk'", "a serial": "serial: B"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, withWorker(dataDisk("sdb", "B")))
			r.volumeGroup(worker, "sdb")
			unchanged, entry := r.pin(worker, "sdb"), "- {name: data, "+selector+", existingData: "

			r.createOneByOne(r.template(entry + "refuse}"))
			r.awaitStatus("holds data")

			r.declareOn(omni.NewMachineSet("test-workers"), entry+"wipe}")
			r.awaitStatus(notShown)
			unchanged()

			r.declareOn(omni.NewMachineSetNode(worker), entry+"keep}")
			r.ready()
			unchanged()
		})
	}
}

func TestAnotherClientsWipeActsOnADiskThatItNamesAndOnAnyOtherAfterASync(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")), withWorker(dataDisk("sdb", "B")))
	r.volumeGroup(worker, "sdb")
	r.volumeGroup(secondWorker, "sdb")
	unchanged := r.pin(secondWorker, "sdb")

	r.createOneByOne(r.template("- {name: data, serial: B, existingData: wipe}",
		"kind: Machine\nname: "+secondWorker+"\n"+owning("- {name: data, path: /dev/sdb, existingData: wipe}")))
	r.awaitStatus(notShown)
	r.eventually(func(c *assert.CollectT) { assert.Contains(c, r.ok("get", "wiperecords", "-o", "yaml"), worker) })
	r.freeOfLVM(worker, "sdb")

	exported := r.ok("export", "test")
	assert.Contains(t, r.answering("n\n", "sync", "-f", r.file(exported)).out, "own and WIPE NOW")
	unchanged()

	r.create(exported)
	r.freeOfLVM(secondWorker, "sdb")
}

func TestAMachineThatAClassTakesLaterKeepsItsDataUntilASyncHasShownIt(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.volumeGroup(worker, "sdb")
	unchanged := r.pin(worker, "sdb")

	r.ok("machine", "class", "any", "rack = a")
	r.label("rack=a", 0)

	text := classTemplate("test", "1", owning("- {name: data, match: '!system_disk', existingData: wipe}"))
	assert.Contains(t, r.ok("sync", "--yes", "-f", r.file(text)), "the machine is held until you sync again")
	r.awaitStatus("free machines of the class any: 1 more")
	r.eventually(func(c *assert.CollectT) { assert.Contains(c, r.ok("get", "machinesetnodes"), controlPlane) })

	r.label("rack=a", 1)
	r.awaitStatus(notShown)
	unchanged()

	r.create(text)
	r.freeOfLVM(worker, "sdb")
}

func TestAnAgreedWipeDoesNotHoldForTheMachinesNextJoining(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	text := onCluster(r.template("- {name: data, match: '!system_disk', existingData: wipe}"), teardownPolicy("removal: auto"))
	r.create(text)

	r.removeAsOmnictl(worker)
	r.passKubernetes()
	r.awaitLeft(worker)

	r.volumeGroup(worker, "sdb")
	unchanged := r.pin(worker, "sdb")

	r.createOneByOne(text)
	r.awaitStatus(notShown)
	unchanged()
}

func TestARebindThatWasShownAsAWipeOnJoiningIsRefusedOnceThatHasEnded(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B"), dataDisk("sdc", "SPARE")))
	r.create(r.template(ownB))

	_, err := r.client().RebindDisk(r.Context(), &pb.RebindDiskRequest{Id: worker + ".data.0", Serial: "SPARE", ExpectContent: "on joining"})
	require.ErrorContains(t, err, "is not due any more")
	assert.NotContains(t, r.ok("get", "owneddisks", "-o", "json"), "SPARE")
}

func TestAReplacementIsErasedInATeardownOnlyIfItWasShownAsAWipe(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.create(r.template(ownB))
	require.NoError(t, r.lab.Machine(worker).ReplaceDisk("sdb", lab.DiskSpec{Serial: "NEW"}))
	require.NoError(t, r.lab.Machine(worker).Reboot(false))
	r.volumeGroup(worker, "sdb")
	r.awaitStatus("--serial NEW")

	id, unchanged := worker+".data.0", r.pin(worker, "sdb")

	shown, err := r.client().RebindDisk(r.Context(), &pb.RebindDiskRequest{Id: id, Serial: "NEW", DryRun: true})
	require.NoError(t, err)

	finish := r.startDeletingLeavingUndone()

	r.awaitStatus("the machine has no disk with serial B")

	_, err = r.client().RebindDisk(r.Context(), &pb.RebindDiskRequest{Id: id, Serial: "NEW", Expect: shown.Disk.Identity, ExpectContent: shown.ContentDigest})
	require.ErrorContains(t, err, "would be erased at once, which was not shown")
	unchanged()

	assert.Regexp(t, `WIPE +sdb +serial NEW`, r.ok("disk", "rebind", id, "--serial", "NEW", "--yes"))
	finish()
	r.freeOfLVM(worker, "sdb")
}

func TestInATeardownARebindOfAWrittenOffOrGrownDiskIsShownAsAWipe(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B"), dataDisk("sdc", "C")))
	r.create(r.template(ownB + "\n- {name: grown, serial: C}"))
	r.ok("disk", "write-off", worker+".data.0", "--yes")
	require.NoError(t, r.lab.Machine(worker).ReplaceDisk("sdc", lab.DiskSpec{Serial: "C", Size: 2 * dataDisk("sdc", "C").Size}))
	require.NoError(t, r.lab.Machine(worker).Reboot(false))
	r.volumeGroup(worker, "sdb")
	r.awaitStatus("disk rebind " + worker + ".grown.0")

	unchanged, finish := r.pin(worker, "sdb"), r.startDeletingLeavingUndone()

	r.awaitStatus("the machine has no disk with serial C")

	for _, id := range []string{worker + ".data.0", worker + ".grown.0"} {
		_, err := r.client().RebindDisk(r.Context(), &pb.RebindDiskRequest{Id: id})
		require.ErrorContains(t, err, "would be erased at once, which was not shown", id)
		assert.Regexp(t, `WIPE +sd[bc] +serial`, r.run("disk", "rebind", id).out, id)
	}

	r.ok("disk", "rebind", worker+".grown.0", "--yes")
	finish()
	unchanged()
}
