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
	"cleanslate.dev/cleanslate/internal/datadir"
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
	out, err := exec.CommandContext(r.Context(), filepath.Join(programDir, "cleanslate"), slices.Concat([]string{"__complete"}, args, []string{"--data-dir", string(r.dir), ""})...).Output()
	require.NoError(r, err)

	return string(out)
}
