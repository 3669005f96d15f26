package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/state/datadir"
)

func TestAPlanIsRefusedOnceOtherVolumesAreAtStakeAndTheExampleDeletesTheCluster(t *testing.T) {
	r := newRig(t, withKubernetes, withWorker(dataDisk("sdb", "A")))
	r.create(r.template("- {name: data, serial: A}"))
	r.noise(worker, "sdb")

	c, request := r.client(), &pb.PlanTeardownRequest{Cluster: "test"}

	shown, err := c.PlanTeardown(t.Context(), request)
	require.NoError(t, err)

	r.tenant().apply("{apiVersion: v1, kind: PersistentVolume, metadata: {name: late}," +
		" spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /var/late}}}")

	_, err = c.StartTeardown(t.Context(), &pb.StartTeardownRequest{Planned: request, PlanDigest: shown.Plan.Digest})
	require.ErrorContains(t, err, "other volumes are at stake")
	r.ok("status", "test")

	assert.Contains(t, r.completions("delete", "cluster"), "test\n")

	program := filepath.Join(t.TempDir(), "example")
	require.NoError(t, exec.Command("go", "build", "-o", program, "cleanslate.dev/cleanslate/api/example").Run())

	example := exec.CommandContext(t.Context(), program, "test")
	example.Env = []string{"OMNI_ENDPOINT=" + r.read(datadir.Endpoint), "OMNI_SERVICE_ACCOUNT_KEY=" + r.read(datadir.AdminKey)}
	example.Stdin, example.Stderr = strings.NewReader("test\n"), os.Stderr

	out, err := example.Output()
	require.NoError(t, err)
	assert.Contains(t, string(out), `disk "A": wiped true, record test-`)
}

// completions returns what a shell is offered after these words.
func (r *rig) completions(args ...string) string {
	out, err := exec.CommandContext(r.Context(), filepath.Join(programDir, "cleanslate"), slices.Concat([]string{"__complete", "--data-dir", string(r.dir)}, args, []string{""})...).Output()
	require.NoError(r, err)

	return string(out)
}

func TestAPlanIsRefusedOnceWhatHoldsItBackOrFollowsItHasChanged(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	c, request := r.client(), &pb.PlanTeardownRequest{Cluster: "test"}
	under := func(policy string) { r.create(onCluster(r.template(ownB), teardownPolicy(policy))) }

	for _, other := range []string{"holds: []", "holds: [backup]\nafter: power-off", "holds: [backup]\nhooks:\n" + hook("greet", "true")} {
		under("holds: [backup]")

		shown, err := c.PlanTeardown(t.Context(), request)
		require.NoError(t, err)

		under(other)

		_, err = c.StartTeardown(t.Context(), &pb.StartTeardownRequest{Planned: request, PlanDigest: shown.Plan.Digest})
		require.ErrorContains(t, err, "the plan has changed", other)
	}

	assert.Contains(t, r.completions("report", "test", "--machine"), worker)
}

func TestTheRemedyOfOneLeavingMachinesHoldIsNotThatOfAnothers(t *testing.T) {
	r := newRig(t, withKubernetes, withWorker(dataDisk("sdb", "B")), withWorker(dataDisk("sdb", "B")))
	template := onCluster(r.template(ownB), teardownPolicy("removal: auto\nholds: [backup]"))
	r.create(template)
	r.ok("sync", "--yes", "-f", r.file(without(template, worker)))
	r.ok("sync", "--yes", "-f", r.file(without(template, worker, secondWorker)))
	r.awaitStatus("cleanslate teardown release test backup --machine " + worker)

	stream, err := r.client().WatchCluster(t.Context(), &pb.WatchClusterRequest{Cluster: "test"})
	require.NoError(t, err)

	progress, err := stream.Recv()
	require.NoError(t, err)

	held := slices.IndexFunc(progress.Tasks, func(task *pb.Task) bool { return task.Machine == worker && task.Step == "holds" })

	_, err = r.client().AmendTeardown(t.Context(), progress.Tasks[held].Remedies[0].AmendTeardown)
	require.NoError(t, err)
	r.awaitLeft(worker)
	r.awaitStatus("cleanslate teardown release test backup --machine " + secondWorker)
}
