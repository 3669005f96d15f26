package e2e

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/lab/story"
)

// missNode spares a test the minute that Kubernetes takes to miss a kubelet.
func (k tenant) missNode(machine string) {
	_, err := k.CoreV1().Nodes().PatchStatus(k.Context(), k.node(machine).Name, []byte(`{"status":{"conditions":[{"type":"Ready","status":"Unknown"}]}}`))
	require.NoError(k, err)
}

func (k tenant) awaitTaints(machine string, want ...string) {
	k.Helper()
	k.eventually(func(c *assert.CollectT) {
		var keys []string

		for _, taint := range k.node(machine).Spec.Taints {
			if taint.Key != corev1.TaintNodeUnreachable && taint.Key != corev1.TaintNodeNotReady && taint.Key != corev1.TaintNodeUnschedulable {
				keys = append(keys, taint.Key)
			}
		}

		assert.ElementsMatch(c, want, keys)
	})
}

const shutdownTaint = "node.cloudprovider.kubernetes.io/shutdown"

func TestAStoppedInstanceKeepsItsNodeAndIsTaintedOnlyWhileItIsKnownToBeOff(t *testing.T) {
	r := newRig(t, withKubernetes, withWorker(dataDisk("sdb", "B")), onEC2)
	c := r.useCloud()
	r.create(r.template(ownB))

	k, instance := r.tenant(), instanceOf(worker)

	c.ignoreRequests(worker)
	c.Move(instance, "running", "stopping")
	require.NoError(t, r.lab.Machine(worker).PowerOff())
	r.awaitPower(worker, power.Stopping)
	assert.NotContains(t, r.ok("get", "fences"), worker)

	c.Move(instance, "stopping", "stopped")
	k.awaitTaints(worker, shutdownTaint, corev1.TaintNodeOutOfService)
	assert.Contains(t, r.ok("get", "clustermachines"), worker)
	assert.NotEmpty(t, r.disks(worker)["B"].OwnedDisk)
	assert.Empty(t, c.asked(worker))

	c.Move(instance, "stopped", "pending")
	k.awaitTaints(worker)
	r.ready()
}

func TestThePodsOfAStoppedMachineAreReleasedByForceOnlyOnceThatIsConfirmed(t *testing.T) {
	r := newRig(t, withKubernetes, withWorker(poolDisk("A")), withWorker())
	template := onCluster(r.template(ownNVMe), teardownPolicy("storage: {volumes: delete}"))
	r.create(template)

	k := r.tenant()
	require.NoError(t, story.RunDatabase(t.Context(), k, 1))

	first := k.awaitPods(1)[0].UID

	require.NoError(t, r.lab.Machine(worker).PowerOff())
	k.missNode(worker)
	r.ok("sync", "--yes", "-f", r.file(without(template, worker)))

	assert.Contains(t, r.awaitStatus("pods to leave: default/db-0; no answer comes from machine "+worker), "machine confirm stopped")
	k.awaitTaints(worker)
	assert.Equal(t, first, k.live(pod("db-0")).GetUID())

	r.ok("machine", "confirm", "stopped", worker)
	r.eventually(func(c *assert.CollectT) {
		now := k.live(pod("db-0"))
		assert.True(c, now == nil || now.GetUID() != first)
	})

	// Its volume and its wipe need the machine itself.
	r.awaitStatus("the provisioner to remove volumes")
	require.NoError(t, r.lab.Machine(worker).PowerOn(false))

	assert.Equal(t, deleted, fatesOf(r.awaitLeft(worker).Volumes)["default/data-db-0"])
	r.freeOfLVM(worker, "nvme0n1")
}

func TestAnAbandonedMachineKeepsItsNodeUntilItsDebtIsPaid(t *testing.T) {
	r := newRig(t, withKubernetes, withWorker(poolDisk("A")), withWorker())
	template := onCluster(r.template(ownNVMe), teardownPolicy("storage: {volumes: delete}"))
	r.create(template)

	k := r.tenant()
	require.NoError(t, story.RunDatabase(t.Context(), k, 1))
	require.NoError(t, r.lab.Machine(worker).PowerOff())
	r.ok("sync", "--yes", "-f", r.file(without(template, worker)))
	r.awaitStatus("no answer comes from machine")
	r.ok("teardown", "abandon", "test", worker, "--yes")

	assert.Equal(t, mayBeLost, fatesOf(r.awaitLeft(worker).Volumes)["default/data-db-0"])
	k.awaitTaints(worker)

	require.NoError(t, r.lab.Machine(worker).PowerOn(false))
	r.awaitNothingOwed()
	r.freeOfLVM(worker, "nvme0n1")
	assert.Nil(t, k.node(worker))
}

func TestAClusterReleasesItsOtherVolumesAroundAnAbandonedMachine(t *testing.T) {
	r := newRig(t, withKubernetes, withWorker(poolDisk("A")), withWorker(poolDisk("B")))
	r.create(r.template(ownNVMe))

	k := r.tenant()
	require.NoError(t, story.RunDatabase(t.Context(), k, 2))

	// The provisioner has to survive.
	system, err := k.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{FieldSelector: "metadata.namespace!=default,spec.nodeName=" + k.node(worker).Name})
	require.NoError(t, err)

	unreachable := map[bool]string{true: worker, false: secondWorker}[len(system.Items) == 0]
	require.NoError(t, r.lab.Machine(unreachable).PowerOff())

	finish := r.startDeletingLeavingUndone("--run-storage-finalizers")

	r.awaitStatus("no answer comes from machine " + unreachable)
	r.ok("teardown", "abandon", "test", unreachable, "--yes")
	assert.ElementsMatch(t, []pb.VolumeFate{deleted, mayBeLost}, slices.Collect(maps.Values(fatesOf(finish().Volumes))))
}
