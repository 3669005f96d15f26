//go:build talosctl

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cosi-project/runtime/pkg/state"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/lab/story"
)

func TestAClusterMadeWithTalosctlIsImportedUntouchedAndTornDownLikeAnyOther(t *testing.T) {
	r := newRig(t, withKubernetes, withWorker(poolDisk("A"), dataDisk("sdb", "ARCHIVE")), withWorker())
	home, first := t.TempDir(), r.spec.Machines[0].Address
	talosconfig := filepath.Join(home, "talosconfig")

	talosctl := func(args ...string) {
		r.eventually(func(c *assert.CollectT) {
			out, err := r.talosctl(home, args...)
			assert.NoError(c, err, out)
		})
	}

	talosctl("gen", "config", "byhand", "https://"+first+":6443", "--install-disk", "/dev/sda", "--kubernetes-version", "1.34.3")
	assert.Contains(t, r.fails("import", "test", "--talosconfig", talosconfig), "has no endpoints")
	talosctl("config", "endpoint", first)
	assert.Contains(t, r.fails("import", "test", "--talosconfig", talosconfig), "no control plane answers")
	assert.Contains(t, r.fails("import", "test", "--talosconfig", filepath.Join(home, "worker.yaml")), "not a talosconfig")

	talosctl("apply-config", "--insecure", "--nodes", first, "--file", "controlplane.yaml")
	talosctl("bootstrap", "--nodes", first)
	talosctl("apply-config", "--insecure", "--nodes", r.spec.Machines[1].Address, "--file", "worker.yaml")
	talosctl("kubeconfig", "--nodes", first, "kubeconfig")

	kubeconfig, err := os.ReadFile(filepath.Join(home, "kubeconfig"))
	require.NoError(t, err)

	kube, err := story.Connect(kubeconfig)
	require.NoError(t, err)
	r.eventually(func(c *assert.CollectT) {
		nodes, err := kube.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
		require.NoError(c, err)
		assert.Len(c, nodes.Items, 2)
	})
	require.NoError(t, story.RunDatabase(t.Context(), kube, 1))
	r.noise(worker, "sdb")

	before, spared := r.changes(), r.pin(worker, "sdb")
	incarnations := make(chan state.Event, 100)
	require.NoError(t, r.liveState().WatchKind(t.Context(), object.Kind(resources.IncarnationType), incarnations))

	template := r.ok("import", "test", "--talosconfig", talosconfig)

	assert.Contains(t, template, "# "+worker+" has nvme0n1")
	assert.NotContains(t, template, secondWorker)
	r.ok("status", "test", "--wait", patience.String())

	for event := <-incarnations; ; event = <-incarnations {
		assert.Nil(t, object.Spec(event.Resource.(*resources.Incarnation)).Blocker, "half of the import was acted on")

		if len(incarnations) == 0 {
			break
		}
	}

	assert.Contains(t, r.ok("sync", "-f", r.file(template)), "is as its template says")
	assert.Contains(t, r.fails("import", "twin", "--talosconfig", talosconfig), `is in the cluster "test" already`)
	assert.Contains(t, r.fails("sync", "-f", r.file(onCluster(template, "patches: [{name: a, inline: {machine: {nodeLabels: {a: b}}}}]"))), "was imported")
	assert.Contains(t, r.fails("sync", "-f", r.file(onCluster(template, "kernelArgs: [quiet]"))), "was imported")

	// It is let go, and imported again with the talosconfig that was handed over.
	handed := r.file(r.ok("forget", "test", "--yes"))

	assert.Contains(t, r.ok("report", "test"), "was forgotten")
	assert.Contains(t, r.fails("talosconfig", "test"), "not found")
	r.ok("import", "test", "--talosconfig", handed)
	r.ok("status", "test", "--wait", patience.String())
	assert.Equal(t, before, r.changes())

	talosctl("apply-config", "--insecure", "--nodes", r.spec.Machines[2].Address, "--file", "worker.yaml")
	r.eventually(func(c *assert.CollectT) {
		template = r.ok("import", "test", "--talosconfig", talosconfig)
		assert.Contains(c, template, secondWorker)
	})

	own := func(existingData string) string {
		return strings.Replace(template, "name: "+worker+"\n",
			"name: "+worker+"\nannotations:\n  cleanslate.dev/owned-disks: |\n    - {name: data, serial: A, existingData: "+existingData+"}\n", 1)
	}

	applied, pool := r.calls(worker, "ApplyConfiguration", ""), r.pin(worker, "nvme0n1")

	r.create(own("wipe"))
	assert.Empty(t, r.disks(worker)["A"].OwnedDisk)
	r.create(own("keep"))
	assert.Equal(t, applied, r.calls(worker, "ApplyConfiguration", ""))
	pool()

	report := r.deleteCluster("--run-storage-finalizers")

	assert.Equal(t, map[string]pb.VolumeFate{"default/data-db-0": deleted}, fatesOf(report.Volumes))
	r.freeOfLVM(worker, "nvme0n1")
	r.allInMaintenance()
	spared()
}

func TestAClusterOfOursIsForgottenUntouchedButNotInMidTeardown(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	template := onCluster(r.template(ownB), teardownPolicy("holds: [backup]"))
	r.create(template)

	r.ok("sync", "--yes", "-f", r.file(without(template, worker)))
	refused := r.run("forget", "test", "--yes")
	assert.Contains(t, refused.err, "a teardown is under way")
	assert.Empty(t, refused.out)
	r.create(template)

	before := map[string]int{controlPlane: len(r.lab.Machine(controlPlane).Calls()), worker: len(r.lab.Machine(worker).Calls())}

	assert.Contains(t, r.fails("forget", "test"), "--yes")

	home := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(home, "talosconfig"), []byte(r.ok("forget", "test", "--yes")), 0o600))

	out, err := r.talosctl(home, "version", "--nodes", r.spec.Machines[0].Address)
	require.NoError(t, err, out)

	for _, id := range []string{controlPlane, worker} {
		var written []string

		// A scan that the last sync has started only reads.
		for _, call := range r.lab.Machine(id).Calls()[before[id]:] {
			if call.Method != "Import" && !strings.Contains(call.Detail, "scan") {
				written = append(written, call.Method)
			}
		}

		assert.Equal(t, []string{"MetaWrite"}, slices.Compact(written), "its mark is released, and nothing else is changed")
	}

	assert.JSONEq(t, "[]", r.ok("get", "owneddisks", "-o", "json"))

	// No class takes what was let go, until it is added again.
	require.NoError(t, r.lab.Machine(worker).PowerOff())
	require.NoError(t, r.lab.Machine(worker).PowerOn(true))
	assert.Regexp(t, "is refused: the disk with serial SYS1, .* has the STATE partition", r.fails("machine", "add", r.spec.Machines[1].Address))
	assert.Contains(t, r.ok("machine", "class", "any", "!spare"), "0 free machines")
	r.ok("machine", "add", r.spec.Machines[1].Address, "--label", "rack=a", "--take-over", "--yes")
	assert.Contains(t, r.ok("machine", "class", "any", "!spare"), "1 free machine")
	assert.Contains(t, r.ok("get", "machinelabels"), "rack=a")
	assert.Contains(t, r.ok("get", "machineclasses"), "!spare")
}

func TestAnImportedMachineThatWasResetByHandIsWipedOnlyByAPlanThatSaysSo(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.create(r.template(ownB))
	r.ok("import", "test", "--talosconfig", r.file(r.ok("forget", "test", "--yes")), "--nodes", r.spec.Machines[1].Address)
	r.create(r.template("- {name: data, serial: B, existingData: keep}"))

	require.NoError(t, r.lab.Machine(worker).PowerOff())
	r.noise(worker, "sdb")
	require.NoError(t, r.lab.Machine(worker).PowerOn(true))
	r.eventually(func(c *assert.CollectT) {
		assert.Contains(c, r.ok("delete", "cluster", "test", "--dry-run"), "MAY HOLD NEW DATA")
	})

	unchanged, o := r.pin(worker, "sdb"), r.omnictl()

	_, err := o.state.Teardown(o.ctx, omni.NewCluster("test").Metadata())
	require.NoError(t, err)
	r.eventually(func(c *assert.CollectT) {
		assert.Contains(c, r.ok("get", "teardowns", "-o", "yaml"), "is spared: its machine was reset outside")
	})
	unchanged()
}

func TestWhatCouldNeverApplyIsRefusedBeforeAnyWriteAndWhatHasNoEffectIsNamed(t *testing.T) {
	r := newRig(t, withWorker())
	template := r.template("")
	r.create(template)

	for cause, changed := range map[string]string{
		"would upgrade kubelet": r.template("", machinePatch(worker, "machine: {kubelet: {image: ghcr.io/siderolabs/kubelet:v1.35.0}}")),
		"leaves no room":        onCluster(r.template("", machinePatch(worker, "machine: {install: {image: example.com/installer:v1.13.9}}")), "kernelArgs: [quiet]"),
		"not known to run on":   atTalos(template, "v1.31.0"),
	} {
		assert.Contains(t, r.fails("sync", "-f", r.file(changed)), cause)
	}

	assert.Contains(t, r.run("validate", "-f", r.file(onWorkers(template, "deleteStrategy: {rolling: {maxParallelism: 1}}"))).err, "deleteStrategy.rolling without")

	r.ok("sync", "-f", r.file(onCluster(template, "kernelArgs: []")))
	r.deleteCluster()
	assert.JSONEq(t, "[]", r.ok("get", "kernelargs", "-o", "json"))
}

func TestAClusterMadeWithTalosctlIsManagedWithoutAChangeAndThenGrows(t *testing.T) {
	r := newRig(t, withWorker(), withWorker())
	home, first := t.TempDir(), r.spec.Machines[0].Address
	talosctl := func(args ...string) {
		r.eventually(func(c *assert.CollectT) {
			out, err := r.talosctl(home, args...)
			assert.NoError(c, err, out)
		})
	}

	talosctl("gen", "config", "byhand", "https://"+first+":6443", "--install-disk", "/dev/sda", "--kubernetes-version", "1.34.3", "--talos-version", "v1.11",
		"--config-patch", `{cluster: {network: {serviceSubnets: [10.8.0.0/16]}}, machine: {features: {kubePrism: {port: 7446}}}}`,
		"--config-patch-control-plane", `{cluster: {proxy: {disabled: true}, apiServer: {admissionControl: {$patch: delete}, certSANs: [k8s.example.com]}}}`)
	talosctl("config", "endpoint", first)
	talosctl("apply-config", "--insecure", "--nodes", first, "--file", "controlplane.yaml")
	talosctl("bootstrap", "--nodes", first)
	talosctl("apply-config", "--insecure", "--nodes", r.spec.Machines[1].Address, "--file", "worker.yaml")
	talosctl("version", "--nodes", r.spec.Machines[1].Address)

	before := r.sent()
	template := r.ok("import", "test", "--manage", "--talosconfig", filepath.Join(home, "talosconfig"), "--nodes", r.spec.Machines[1].Address)
	assert.NotContains(t, template, "crt:")
	assert.NotContains(t, template, "installer:")
	r.ready()
	assert.Equal(t, before, r.sent())

	r.create(strings.Replace(template, "- "+worker+"\n", "- "+worker+"\n  - "+secondWorker+"\n", 1))
	assert.True(t, r.has(secondWorker, "10.8.0.0/16") && r.has(secondWorker, "clusterName: byhand"))
	assert.Equal(t, before+1, r.sent())
}
