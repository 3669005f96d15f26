package e2e

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"

	"cleanslate.dev/cleanslate/internal/lab/labtest"
)

func TestAFullDiskAndASecondServerGetAClearErrorAndLoseNothing(t *testing.T) {
	r := newRig(t)
	assert.Contains(t, r.fails("serve", "--listen", "127.0.0.1:0"), "is in use by another server")
	r.stop()

	// No file of the server may grow past 1 MiB.
	server := labtest.Run(t, "/bin/sh", "-c", `ulimit -f 2048 && exec "$@"`, "sh", filepath.Join(programDir, "cleanslate"), "serve", "--data-dir", string(r.dir), "--listen", r.address())
	r.eventually(func(c *assert.CollectT) { assert.Contains(c, server.Output(), "listening") })

	var confirmed []string

	for name := "a"; r.run("machine", "class", name, strings.Repeat("key=value,", 5000)+name).code == 0; name += "a" {
		confirmed = append(confirmed, name)
	}

	assert.Equal(t, 1, server.Wait())
	assert.Contains(t, server.Output(), "nothing that was confirmed is lost")
	require.NotEmpty(t, confirmed)

	r.restart()

	for _, name := range confirmed {
		r.ok("get", "machineclass", name)
	}
}

func (r *rig) awaitMetrics(address string, lines ...string) {
	r.eventually(func(c *assert.CollectT) {
		request, err := http.NewRequestWithContext(r.Context(), http.MethodGet, "http://"+address+"/metrics", nil)
		require.NoError(c, err)

		response, err := http.DefaultClient.Do(request)
		require.NoError(c, err)

		text, err := io.ReadAll(response.Body)
		require.NoError(c, errors.Join(err, response.Body.Close()))

		for _, line := range lines {
			assert.Contains(c, string(text), "\ncleanslate_"+line+"\n")
		}
	})
}

func TestTheServerTellsItsHealthAndItsMetricsLogsJSONAndStopsCleanly(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")), withWorker(dataDisk("sdb", "B")))
	r.create(r.template(ownB))
	r.stop()

	metrics := labtest.Address(t) + ":9090"
	server := r.spawn(r.address(), "--metrics-listen", metrics, "--log-format", "json")

	unsigned, err := grpc.NewClient(r.address(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)

	checked, err := health.NewHealthClient(unsigned).Check(t.Context(), &health.HealthCheckRequest{})
	require.NoError(t, errors.Join(err, unsigned.Close()))
	assert.Equal(t, health.HealthCheckResponse_SERVING, checked.Status)

	require.NoError(t, r.lab.Machine(worker).PowerOff())

	finish := r.startDeletingLeavingUndone()

	r.awaitMetrics(metrics, "leader 1", "teardowns_blocked 1", `step_duration_seconds_count{step="wipe"} 1`, "owed_wipes 0")
	r.eventually(func(c *assert.CollectT) { assert.Zero(c, r.run("teardown", "abandon", "test", worker, "--yes").code) })
	finish()
	r.awaitMetrics(metrics, "teardowns 0", "teardowns_blocked 0", "owed_wipes 1", "owed_machines 1")

	assert.True(t, json.Valid([]byte(r.run("serve", "--log-format", "json").err)), "why a second server does not start")

	server.Signal(syscall.SIGTERM)
	assert.Zero(t, server.Wait())
	assert.Contains(t, server.Output(), `"msg":"stopped"`)

	for line := range strings.Lines(server.Output()) {
		assert.True(t, json.Valid([]byte(line)) || strings.HasPrefix(line, "listening on"), line)
	}
}
