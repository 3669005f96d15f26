package talos_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/lab/labtest"
)

const id = "abcdef00-0000-4000-8000-000000000001"

// start runs one machine in maintenance mode, and returns what dials it.
func start(t *testing.T) (*lab.Lab, func() *talos.Node) {
	address := labtest.Address(t)
	running := labtest.Start(t, lab.Options{NoKubernetes: true, Spec: lab.Spec{Machines: []lab.MachineSpec{{
		UUID: id, Address: address, Disks: []lab.DiskSpec{{Name: "sda", Size: 128 * lab.MiB, System: true}, {Name: "sdb", Size: 8 * lab.MiB}},
	}}}})

	return running, func() (node *talos.Node) {
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			var err error

			node, err = talos.Dial(t.Context(), id, []talos.Route{{Address: address + ":50000"}})
			assert.NoError(c, err)
		}, time.Minute, 50*time.Millisecond)

		return node
	}
}

func TestASharedConnectionOutlivesItsLenderButNotItsBoot(t *testing.T) {
	running, dial := start(t)

	lender := dial()
	defer lender.Share()()

	borrower := dial()
	defer borrower.Close()

	lender.Close()

	_, err := borrower.Disks(t.Context())
	require.NoError(t, err)
	require.NoError(t, running.Machine(id).Reboot(true))

	later := dial()
	defer later.Close()

	_, err = later.Disks(t.Context())
	require.NoError(t, err)

	_, err = borrower.Disks(t.Context())
	assert.Error(t, err, "the names that it has read are another boot's")
}

func TestAWatchTellsOfAChangedDiskAndEndsWithTheBoot(t *testing.T) {
	running, dial := start(t)

	node := dial()
	defer node.Close()

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	news := make(chan struct{}, 1)

	watch, err := node.Watch(ctx, talos.Signal(news))
	require.NoError(t, err)
	require.NoError(t, running.Machine(id).CreateVolumeGroup("vg", "sdb"))

	for <-news; watch.Take()&talos.AspectDisks == 0; <-news {
		require.False(t, watch.HasEnded())
	}

	require.NoError(t, running.Machine(id).PowerOff())

	for !watch.HasEnded() {
		<-news
	}

	assert.NoError(t, ctx.Err())
}

func TestAWatchGivesConnectionsToItsOwnBootOnly(t *testing.T) {
	running, dial := start(t)

	first := dial()
	watch, err := first.Watch(t.Context(), func() {})
	require.NoError(t, err)
	first.Close()

	second, err := watch.Dial(t.Context())
	require.NoError(t, err)
	second.Close()

	require.NoError(t, running.Machine(id).Reboot(true))
	dial().Close()

	_, err = watch.Dial(t.Context())
	assert.True(t, talos.Unanswered(err), err)
}
