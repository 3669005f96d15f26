package e2e

import (
	"strings"
	"testing"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/gen/xslices"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/service/template"
	"cleanslate.dev/cleanslate/internal/state/query"
)

const ownFullB = "- {name: data, serial: B, wipe: full}"

// removeAsOmnictl takes a machine out without having seen a plan.
func (r *rig) removeAsOmnictl(machine string) {
	_, err := r.client().State.Teardown(r.Context(), omni.NewMachineSetNode(machine).Metadata())
	require.NoError(r, err)
}

// offline changes the state while the server is stopped.
func (r *rig) offline(change func(state.State)) {
	r.stop()
	st := r.openState()
	change(state.WrapCore(st))
	require.NoError(r, st.Close())
	r.serve(r.address())
}

func TestALeavingMachineIsWipedAsPlannedWhateverIsDeclaredLater(t *testing.T) {
	for name, c := range map[string]struct {
		policy, later string
		omnictl       bool
	}{
		"approved, and the entry is renamed":      {later: "- {name: other, serial: B, existingData: keep}"},
		"automatic, and the entry is removed":     {policy: "removal: auto\n", omnictl: true},
		"approved, and a disk and method changed": {later: "- {name: data, serial: B}\n- {name: more, serial: C, existingData: keep}"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, withWorker(dataDisk("sdb", "B"), dataDisk("sdc", "C")))
			held := func(entries string) string {
				return onCluster(r.template(entries), teardownPolicy(c.policy+"holds: [backup]"))
			}
			r.create(held(ownFullB))
			r.noise(worker, "sdb")
			r.noise(worker, "sdc")
			unchanged := r.pin(worker, "sdc")

			if c.omnictl {
				r.removeAsOmnictl(worker)
			} else {
				assert.Contains(t, r.ok("sync", "--yes", "-f", r.file(without(held(ownFullB), worker))), "WIPE (full)")
			}

			r.awaitStatus("holds to be released: backup")
			r.ok("sync", "--yes", "-f", r.file(onCluster(without(r.template(c.later), worker), teardownPolicy("after: power-off"))))
			r.restart()
			r.ok("teardown", "release", "test", "backup")
			r.passKubernetes()

			report := r.awaitLeft(worker)
			require.Len(t, wipesOf(report), 1)
			assert.Equal(t, pb.WipeMethod_WIPE_METHOD_FULL, r.record(wipesOf(report)[0]).Wipe.Method)
			assert.Zero(t, r.nonZero(worker, "sdb"))
			assert.True(t, r.lab.Machine(worker).InMaintenance())
			assert.Nil(t, report.Request.Fixed)
			unchanged()
		})
	}
}

// passKubernetes skips the steps of a leaving machine that wait for the Kubernetes that a rig lacks, until the machine has left.
func (r *rig) passKubernetes() {
	r.Helper()
	r.eventually(func(c *assert.CollectT) {
		status := r.run("status", "test").out

		if _, rest, found := strings.Cut(status, "cleanslate teardown skip test "); found {
			r.run("teardown", "skip", "test", strings.Fields(rest)[0])
		}

		assert.NotContains(c, status, "is shrinking")
	})
}

func TestAMachineThatAwaitsApprovalDoesNotLeaveBecauseItsEntryWasRenamed(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.create(r.template(ownB))
	r.removeAsOmnictl(worker)
	r.awaitStatus("cleanslate teardown approve test " + worker)

	r.ok("sync", "-f", r.file(without(r.template("- {name: other, serial: B}"), worker)))
	r.eventually(func(c *assert.CollectT) {
		assert.Contains(c, r.ok("get", "teardowns", "-o", "yaml"), "is no longer declared")
	})

	assert.Contains(t, r.run("status", "test").out, "cleanslate teardown approve test "+worker)
	assert.Contains(t, r.answering("n\n", "teardown", "approve", "test", worker).out, `keeps its data: its entry "data" is no longer declared`)
}

func TestDeletingTheClusterKeepsTheWipeThatWasApprovedForALeavingMachine(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.create(onCluster(r.template(ownFullB), teardownPolicy("holds: [backup]")))
	r.noise(worker, "sdb")

	r.ok("sync", "--yes", "-f", r.file(onCluster(without(r.template(ownFullB), worker), teardownPolicy("holds: [backup]"))))
	r.ok("sync", "-f", r.file(without(r.template(""), worker)))

	assert.Len(t, wipesOf(r.deleteCluster()), 1)
	assert.Zero(t, r.nonZero(worker, "sdb"))
}

func TestAPlannedDiskIsWipedThoughItsBindingLaggedOrWasDropped(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B"), dataDisk("sdc", "C")))
	r.create(onCluster(r.template(ownFullB+"\n- {name: more, serial: C, wipe: full}"), teardownPolicy("holds: [backup]")))
	r.noise(worker, "sdb")
	r.noise(worker, "sdc")

	r.removeAsOmnictl(worker)
	r.ok("teardown", "approve", "test", worker, "--yes")

	r.offline(func(st state.State) {
		require.NoError(t, st.Destroy(t.Context(), resources.NewOwnedDisk(worker+".data.0").Metadata()))

		_, err := safe.StateUpdateWithConflicts(t.Context(), st, resources.NewOwnedDisk(worker+".more.0").Metadata(), func(d *resources.OwnedDisk) error {
			object.Spec(d).Wipe = pb.WipeMethod_WIPE_METHOD_QUICK

			return nil
		})
		require.NoError(t, err)
	})

	finish := r.startDeleting()
	r.awaitStatus("cluster test is tearing down")
	r.ok("teardown", "release", "test", "backup")

	assert.Len(t, wipesOf(finish()), 2)
	assert.Zero(t, r.nonZero(worker, "sdb")+r.nonZero(worker, "sdc"))
}

func TestAnApprovalThatHasOnlyTheIDsOfItsDisksIsCarriedOut(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	template := onCluster(r.template(ownFullB), teardownPolicy("holds: [backup]"))
	r.create(template)
	r.noise(worker, "sdb")
	r.ok("sync", "--yes", "-f", r.file(without(template, worker)))
	r.awaitStatus("holds to be released: backup")
	r.ok("sync", "-f", r.file(without(r.template(""), worker)))

	// This is how the first release stored it.
	r.offline(func(st state.State) {
		teardowns, err := query.List[*resources.Teardown](t.Context(), st)
		require.NoError(t, err)

		request, err := safe.StateGetByID[*resources.TeardownRequest](t.Context(), st, teardowns[0].Metadata().ID())
		require.NoError(t, err)

		object.Spec(request).Fixed, object.Spec(teardowns[0]).Fixed = nil, false
		require.NoError(t, st.Update(t.Context(), request))
		require.NoError(t, st.Update(t.Context(), teardowns[0]))
	})

	r.ok("teardown", "release", "test", "backup")
	r.passKubernetes()

	assert.Len(t, wipesOf(r.awaitLeft(worker)), 1)
	assert.Zero(t, r.nonZero(worker, "sdb"))
}

func TestASyncIsRefusedOnceItWouldRemoveAMachineThatItDidNotShow(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	whole := onCluster(r.template(ownB), teardownPolicy("removal: auto"))
	r.create(without(whole, worker))

	var shown pb.CheckTemplateResponse

	r.json(&shown, "sync", "--dry-run", "-f", r.file(without(whole, worker)))
	r.create(whole)

	loaded, err := template.Load(r.file(without(whole, worker)), template.Options{OmniAPIVersion: 2})
	require.NoError(t, err)

	encoded := xslices.Map(loaded.Resources, func(res resource.Resource) []byte { return wireForm(t, res) })

	_, err = r.client().SyncTemplate(t.Context(), &pb.SyncTemplateRequest{Resources: encoded, RemovalsDigest: shown.RemovalsDigest})
	require.ErrorContains(t, err, "the plan has changed")
	r.ok("status", "test")
}

func TestTalosDoesNotWipeUnaskedInPlaceOfTheAgentThatThePlanShowed(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.create(onCluster(r.template(ownB), teardownPolicy("holds: [backup]")))
	r.volumeGroup(worker, "sdb")
	unchanged, finish := r.pin(worker, "sdb"), r.startDeleting()
	r.awaitStatus("holds to be released")

	r.offline(func(st state.State) {
		_, err := safe.StateUpdateWithConflicts(t.Context(), st, resources.NewMachine(worker).Metadata(), func(m *resources.Machine) error {
			object.Spec(m).Agent = &pb.AgentCheck{TalosVersion: object.Spec(m).TalosVersion, Refusal: "denied"}

			return nil
		})
		require.NoError(t, err)
	})
	r.ok("teardown", "release", "test", "backup")

	assert.Contains(t, r.awaitStatus("refuses to: denied"), "cleanslate disk rebind "+worker+".data.0")
	unchanged()

	r.ok("disk", "rebind", worker+".data.0", "--yes")
	finish()
	r.freeOfLVM(worker, "sdb")
}
