package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/state/query"
)

func TestThePodsTimeCountsOnlyWhileTheirMachineIsSeenUp(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.create(r.template(ownB, machinePatch(worker, "machine: {kubelet: {extraConfig: {shutdownGracePeriod: 10m}}}")))

	// Nothing shows that the pods have stopped.
	machine, api := r.lab.Machine(worker), r.client()
	machine.Intercept(func(method string, handle func() error) error {
		if method == "Containers" {
			return status.Error(codes.Internal, "the container runtime is busy")
		}

		return handle()
	})
	require.NoError(t, machine.PowerOff())

	finish := r.startDeleting()

	r.awaitStatus("cleanslate teardown abandon test " + worker)

	back := time.Now()

	require.NoError(t, machine.PowerOn(false))
	r.awaitStatus("the machine is rebooted if this takes 12m0s")

	release, err := query.Lookup(t.Context(), api.State, resources.NewDiskRelease, worker)
	require.NoError(t, err)
	assert.True(t, release.Stopping.Since.AsTime().After(back))

	machine.Intercept(nil)
	finish()
	assert.Zero(t, r.reboots(worker))
}
