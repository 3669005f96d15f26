package e2e

import (
	"bytes"
	"strings"
	"testing"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/object"
)

const (
	firstKubernetes = "v1.34.3"
	nextKubernetes  = "v1.35.2"
)

func atNextKubernetes(template string) string {
	return strings.Replace(template, "{version: "+firstKubernetes, "{version: "+nextKubernetes, 1)
}

// upgradeKubernetes does to one machine's configuration what `talosctl upgrade-k8s` does.
func (r *rig) upgradeKubernetes(index int) {
	config := bytes.ReplaceAll(r.lab.Machine(uuidOf(index)).Config(), []byte(":"+firstKubernetes), []byte(":"+nextKubernetes))

	_, err := r.byHand(index).ApplyConfiguration(r.Context(), &machine.ApplyConfigurationRequest{Data: config, Mode: machine.ApplyConfigurationRequest_NO_REBOOT})
	require.NoError(r, err)
}

func TestKubernetesIsNeverTakenBackFromWhatTalosctlUpgradedItTo(t *testing.T) {
	r := newRig(t, withWorker(), withWorker())
	withPatch := func(rack string) string {
		return onCluster(r.template(""), "patches: [{name: own, inline: {machine: {nodeLabels: {rack: "+rack+"}, kubelet: {image: ghcr.io/siderolabs/kubelet:"+firstKubernetes+"}}}}]")
	}
	first := strings.Replace(withPatch("one"), "  - "+secondWorker+"\n", "", 1)
	raised := r.file(atNextKubernetes(first))

	r.create(first)
	assert.Contains(t, r.fails("sync", "-f", raised), "kubernetes.version cannot change on a living cluster")

	r.upgradeKubernetes(0)
	r.awaitStatus("it runs Kubernetes " + nextKubernetes)
	assert.Contains(t, r.fails("sync", "-f", raised), "machine "+worker+" runs "+firstKubernetes)

	r.upgradeKubernetes(1)
	r.ok("status", "test")

	for _, template := range []string{withPatch("two"), atNextKubernetes(withPatch("two"))} {
		r.create(template)

		for _, spec := range r.spec.Machines {
			config := string(r.lab.Machine(spec.UUID).Config())

			assert.Contains(t, config, "rack: two")
			assert.Contains(t, config, "kubelet:"+nextKubernetes)
			assert.NotContains(t, config, firstKubernetes)
		}
	}

	assert.NotContains(t, r.ready(), "it runs Kubernetes")
	assert.Contains(t, r.fails("sync", "-f", r.file(withPatch("two"))), "kubernetes.version cannot change")
}

// markImported makes the cluster one that the server has only adopted.
func (r *rig) markImported() {
	r.stop()

	st := r.openState()

	_, err := safe.StateUpdateWithConflicts(r.Context(), st, resources.NewIncarnation("test").Metadata(), func(res *resources.Incarnation) error {
		object.Spec(res).Imported = true

		return nil
	}, state.WithExpectedPhaseAny())
	require.NoError(r, err)
	require.NoError(r, st.Close())
	r.restart()
}

func TestAnImportedClustersVersionsFollowWhatItRuns(t *testing.T) {
	r := newRig(t, withWorker())
	r.create(r.template(""))
	r.markImported()

	raised := r.file(atNextKubernetes(atTalos(r.template(""), nextTalos)))

	r.upgradeKubernetes(0)
	r.upgradeKubernetes(1)
	r.eventually(func(c *assert.CollectT) {
		assert.Contains(c, r.run("sync", "-f", raised).err, "talos.version of an imported cluster")
	})

	applies := r.calls(worker, "ApplyConfiguration", "")

	r.upgradeByHand(1, nextTalos)
	r.upgradeByHand(0, nextTalos)
	r.eventually(func(c *assert.CollectT) { assert.Zero(c, r.run("sync", "-f", raised).code) })
	r.ready()

	assert.Equal(t, applies, r.calls(worker, "ApplyConfiguration", ""))
	assert.Equal(t, 1, r.upgrades(worker))
}
