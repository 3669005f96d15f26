package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/lab/story"
)

// without takes workers out of a template.
func without(template string, machines ...string) string {
	for _, machine := range machines {
		template = strings.Replace(template, "  - "+machine+"\n", "", 1)
	}

	return template
}

// asControlPlanes makes workers of a template control planes.
func asControlPlanes(template string, machines ...string) string {
	return strings.Replace(without(template, machines...), "["+controlPlane+"]", "["+strings.Join(append([]string{controlPlane}, machines...), ", ")+"]", 1)
}

// awaitLeft returns the report of a machine's leaving.
func (r *rig) awaitLeft(machine string) *pb.TeardownReportSpec {
	r.Helper()

	var report pb.TeardownReportSpec

	r.eventually(func(c *assert.CollectT) {
		assert.Contains(c, r.run("get", "machinesetnode", machine).err, "not found", r.run("status", "test").out)
	})
	r.json(&report, "report", "test", "--machine", machine)

	return &report
}

func (k tenant) on(machine string) string { return "nodeName: " + k.node(machine).Name }

func TestAMachineLeavesInOrderAndTheRestOfTheClusterIsUntouched(t *testing.T) {
	r := newRig(t, withKubernetes, withWorker(poolDisk("A")), withWorker(poolDisk("B")))
	template := onCluster(r.template(ownNVMe), teardownPolicy("storage: {volumes: delete}\nhooks:\n"+
		hook("rebuild", "echo $CLEANSLATE_NODE has $CLEANSLATE_DISKS", "when: before-wipe")+hook("notify", "echo", "when: before-drain")+hook("whole", "false")))
	r.create(template)

	k := r.tenant()
	require.NoError(t, story.RunDatabase(t.Context(), k, 2))

	leaver, stayer, name := "db-0", "db-1", k.node(worker).Name
	if k.awaitPods(2)[0].Spec.NodeName != name {
		leaver, stayer = stayer, leaver
	}

	staying, calls, changes := k.live(pod(stayer)).GetUID(), len(r.lab.Machine(secondWorker).Calls()), k.spy()
	shrunk := r.file(without(template, worker))

	refused := r.answering("n\n", "sync", "-f", shrunk)
	assert.NotZero(t, refused.code)
	assert.Regexp(t, `(?s)DELETE +default/data-`+leaver+`.*WIPE \(quick\) +nvme0n1 +serial A`, refused.out)
	assert.NotContains(t, refused.out, stayer)
	assert.Empty(t, changes.lines())

	r.ok("sync", "-f", shrunk, "--yes")

	report := r.awaitLeft(worker)

	r.inOrder(changes.lines(), "UPDATE Node "+name, "CREATE Job cleanslate-notify", "CREATE Eviction "+leaver,
		"DELETE PersistentVolumeClaim data-"+leaver, "CREATE Job cleanslate-rebuild", "DELETE Node "+name)
	assert.NotRegexp(t, "StatefulSet|whole|"+stayer, changes.lines())
	assert.Equal(t, map[string]pb.VolumeFate{"default/data-" + leaver: deleted}, fatesOf(report.Volumes))
	assert.Regexp(t, "^"+name+` has \[\{"machine":"`+worker+`","name":"nvme0n1","serial":"A"`, report.Hooks[1].Log[0])
	assert.True(t, r.lab.Machine(worker).InMaintenance())
	assert.Nil(t, k.node(worker))
	r.freeOfLVM(worker, "nvme0n1")

	assert.Equal(t, staying, k.live(pod(stayer)).GetUID())
	assert.Len(t, r.lab.Machine(secondWorker).Calls(), calls)
	r.create(template)
}

func TestABudgetHoldsALeavingMachineButNotTheDeletionOfItsCluster(t *testing.T) {
	r := newRig(t, withKubernetes, withWorker(poolDisk("A")), withWorker())
	template := r.template(ownNVMe)
	r.create(template)

	k := r.tenant()
	require.NoError(t, story.RunDatabase(t.Context(), k, 1))
	k.apply(manifest("policy/v1", "PodDisruptionBudget", "replicas", "{minAvailable: 1, selector: {matchLabels: {app: db}}}"))

	leave := func() {
		r.ok("sync", "--yes", "-f", r.file(without(template, worker)))
		assert.Contains(t, r.awaitStatus("the disruption budget replicas"), "cleanslate teardown skip test drain --machine "+worker)
		assert.True(t, k.node(worker).Spec.Unschedulable)
	}

	unchanged, before := r.pin(worker, "nvme0n1"), k.awaitPods(1)[0].UID

	leave()
	r.eventually(func(c *assert.CollectT) {
		assert.Contains(c, r.ok("get", "notifications", "-o", "yaml"), "the disruption budget replicas")
	})

	r.create(template)
	r.eventually(func(c *assert.CollectT) {
		assert.False(c, k.node(worker).Spec.Unschedulable, "putting it back lifts the cordon")
	})
	assert.Equal(t, before, k.awaitPods(1)[0].UID)
	unchanged()

	leave()
	assert.Equal(t, map[string]pb.VolumeFate{"default/data-db-0": deleted}, fatesOf(r.deleteCluster("--run-storage-finalizers").Volumes))
	r.freeOfLVM(worker, "nvme0n1")
	r.allInMaintenance()
}

func TestAnEvictionSparesASuccessorAndKeepsTheGracePeriodThatApplies(t *testing.T) {
	r := newRig(t, withKubernetes, withWorker(), withWorker(), withWorker())
	third := uuidOf(3)
	template := r.template("")
	r.create(template + "\n---\nkind: Machine\nname: " + third + "\n" + teardownPolicy("drain: {gracePeriod: 7s}"))

	k := r.tenant()
	successor := pod("web-0", k.on(secondWorker))
	k.apply(pod("web-0", k.on(worker)), pod("hurried", k.on(third)))
	k.awaitPods(2)

	replace := sync.OnceFunc(func() {
		assert.NoError(t, k.CoreV1().Pods(metav1.NamespaceDefault).Delete(t.Context(), "web-0", *metav1.NewDeleteOptions(0)))
		assert.NoError(t, k.applyAs("tenant", successor))
	})

	changes := k.spy(func(request *admissionv1.AdmissionRequest) {
		if describeRequest(request) == "CREATE Eviction web-0" {
			replace()
		}
	})

	r.ok("sync", "--yes", "-f", r.file(without(template, worker, third)))
	r.awaitLeft(worker)
	r.awaitLeft(third)

	assert.Nil(t, k.live(successor).GetDeletionTimestamp())

	graces := map[string]*int64{}

	for _, request := range changes.all() {
		var eviction policyv1.Eviction

		if request.Kind.Kind == "Eviction" {
			require.NoError(t, json.Unmarshal(request.Object.Raw, &eviction))

			graces[request.Name] = eviction.DeleteOptions.GracePeriodSeconds
		}
	}

	assert.Equal(t, map[string]*int64{"web-0": nil, "hurried": new(int64(7))}, graces)
}

func TestControlPlanesLeaveEtcdOneAtATimeAndOnlyIfQuorumSurvives(t *testing.T) {
	r := newRig(t, withKubernetes, withWorker(), withWorker())
	three := asControlPlanes(r.template(""), worker, secondWorker)
	r.create(three)

	k := r.tenant()

	require.NoError(t, r.lab.Machine(secondWorker).PowerOff())
	r.ok("sync", "--yes", "-f", r.file(strings.Replace(three, ", "+worker, "", 1)))
	r.awaitStatus("of the 2 voters that would remain, 1 are healthy")
	assert.Contains(t, r.fails("teardown", "skip", "test", "etcd"), "cannot be skipped")

	r.ok("sync", "--yes", "-f", r.file(without(r.template(""), worker, secondWorker)))
	r.awaitStatus("machine " + worker + " to have left")
	assert.Zero(t, r.calls(worker, "EtcdLeaveCluster", "")+r.resets(worker))

	require.NoError(t, r.lab.Machine(secondWorker).PowerOn(false))

	for remain, machine := range []string{secondWorker, worker} {
		assert.Contains(t, fmt.Sprint(r.awaitLeft(machine).Steps), fmt.Sprintf("has left, and %d remain", remain+1))
		assert.Nil(t, k.node(machine))
	}

	_, err := r.client().State.Teardown(t.Context(), omni.NewMachineSetNode(controlPlane).Metadata())
	require.ErrorContains(t, err, "last control plane")

	r.deleteCluster()
	assert.Zero(t, r.calls(controlPlane, "EtcdLeaveCluster", ""))
	r.allInMaintenance()
}

func TestMachinesWithOwnedDisksLeaveOneAtATimeEachAfterApproval(t *testing.T) {
	r := newRig(t, withKubernetes, withWorker(dataDisk("sdb", "B")), withWorker(dataDisk("sdb", "B")), withWorker(dataDisk("sdb", "B")))
	template, third := r.template(ownB), uuidOf(3)
	r.create(template)

	for _, machine := range []string{worker, secondWorker, third} {
		r.volumeGroup(machine, "sdb")
	}

	second, kept := r.pin(secondWorker, "sdb"), r.pin(third, "sdb")

	assert.Contains(t, r.ok("sync", "--yes", "-f", r.file(without(template, worker, secondWorker))), "will wait for `cleanslate teardown approve test "+secondWorker)
	r.awaitLeft(worker)
	r.freeOfLVM(worker, "sdb")

	// This is how omnictl removes a machine.
	_, err := r.client().State.Teardown(t.Context(), omni.NewMachineSetNode(third).Metadata())
	require.NoError(t, err)
	r.awaitStatus("cleanslate teardown approve test " + third)
	assert.Contains(t, r.fails("teardown", "skip", "test", "approval"), "cannot be skipped")
	assert.NotZero(t, r.answering("n\n", "teardown", "approve", "test", secondWorker).code)
	second()

	r.ok("teardown", "approve", "test", secondWorker, "--yes")
	assert.Equal(t, "admin", r.awaitLeft(secondWorker).Request.Amendments[0].By)
	r.freeOfLVM(secondWorker, "sdb")

	r.create(without(template, worker, secondWorker))
	assert.Zero(t, r.resets(third))
	kept()
}

func TestWithAutomaticRemovalMachinesStillTakeTurns(t *testing.T) {
	r := newRig(t, withKubernetes, withWorker(dataDisk("sdb", "B")), withWorker(dataDisk("sdb", "B")), withWorker(dataDisk("sdb", "B")))
	template := onCluster(r.template(ownB), teardownPolicy("removal: auto"))
	r.create(template)
	require.NoError(t, r.lab.Machine(worker).PowerOff())

	r.ok("sync", "--yes", "-f", r.file(without(template, worker)))
	r.awaitStatus("machine " + worker + " to answer")
	r.ok("sync", "--yes", "-f", r.file(without(template, worker, secondWorker)))
	r.awaitStatus("machine " + worker + " to have left")
	assert.Contains(t, r.fails("sync", "--yes", "-f", r.file(template)), worker, "it is too late to put that one back")

	require.NoError(t, r.lab.Machine(worker).PowerOn(false))
	assert.Less(t, r.awaitLeft(worker).Finished.AsTime(), wipesOf(r.awaitLeft(secondWorker))[0].Started.AsTime())
}

func TestLocksKeepAMachineAndItsCluster(t *testing.T) {
	r := newRig(t, withWorker(), withWorker())
	template := r.template("")
	r.create(template + "\n---\nkind: Machine\nname: " + worker + "\nlocked: true")
	assert.Contains(t, r.fails("sync", "--yes", "-f", r.file(without(template, worker))), "it is locked")

	state := r.client().State

	_, err := state.UpdateWithConflicts(t.Context(), omni.NewCluster("test").Metadata(), func(cluster resource.Resource) error {
		cluster.Metadata().Annotations().Set(omni.AnnotationClusterLocked, "")

		return nil
	})
	require.NoError(t, err)

	_, err = state.Teardown(t.Context(), omni.NewMachineSetNode(secondWorker).Metadata())
	require.ErrorContains(t, err, "locked")
	assert.Contains(t, r.fails("delete", "cluster", "test", "--yes"), "locked")
	r.ok("status", "test", "--wait", patience.String())
}
