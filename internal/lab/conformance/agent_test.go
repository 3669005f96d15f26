package conformance_test

import (
	"context"
	"encoding/json"
	"slices"
	"testing"

	"github.com/siderolabs/gen/xslices"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/infra/wipeagent"
	"cleanslate.dev/cleanslate/internal/lab/story"
	"cleanslate.dev/cleanslate/internal/wipe/event"
)

// run runs the agent as the server does, and ends its input at its last event.
func (m *target) run(ctx context.Context, node *talos.Node, args ...string) (code int32, last event.Event, err error) {
	image, _, path := m.agent.Image()

	code, err = node.Run(ctx, image, slices.Concat([]string{path}, args, []string{"--dev", "/host/dev", "--linger", "-o", "json"}), func(line []byte) (bool, error) {
		last = event.Event{}
		err := json.Unmarshal(line, &last)

		return last.Done != nil || last.Failed != nil, err
	})

	return code, last, err
}

func (m *target) agentRuns(t *testing.T) {
	ctx, node := t.Context(), m.await(t, m.admin)
	luks := awaitDisk(t, node, "sdb")

	_, _, err := m.run(ctx, node, "scan", disk.DevPath(luks.Name()))
	require.Equal(t, codes.NotFound, talos.Code(err), "%v", err)

	// This imports the image, and has the agent compare each disk's identity with what Talos says.
	drives := xslices.Map([]string{"sdb", "vdc", "nvme0n1", "nvme1n1", "sda", "sdc"}, func(name string) *disk.Drive { return awaitDisk(t, node, name) })

	found, err := m.agent.Scan(ctx, node, drives)
	require.NoError(t, err)
	assert.Equal(t, []string{"crypto_LUKS", "dos", "", "", "", ""}, xslices.Map(drives, func(d *disk.Drive) string { return found[d.Name()] }))
	assert.Equal(t, luks.Paths[0].Generation, awaitDisk(t, node, "sdb").Paths[0].Generation, "a scan is no write")

	code, last, err := m.run(ctx, node, "verify", disk.DevPath(luks.Name()))
	require.NoError(t, err)
	assert.EqualValues(t, 1, code)
	assert.NotNil(t, last.Failed)

	code, last, err = m.run(ctx, node, "quick", "--yes", disk.DevPath(awaitDisk(t, node, "vda").Name()))
	require.NoError(t, err)
	assert.EqualValues(t, 1, code)
	require.NotNil(t, last.Failed)
	assert.Equal(t, event.CauseBusy, last.Failed.Cause, "it sees the machine's mounts")

	code, last, err = m.run(ctx, node, "quick", "--yes", disk.DevPath(drives[1].Name()))
	require.NoError(t, err)
	assert.Zero(t, code, "%+v", last.Failed)
	awaitDisk(t, node, "vdc", isBlank)
}

// The agent here waits for the end of its input. It then does no more, so the next run must find the disk free.
func (m *target) agentEndsWithItsConnection(t *testing.T) {
	lost := m.await(t, m.admin)
	device := disk.DevPath(awaitDisk(t, lost, "sdc").Name())
	image, _, path := m.agent.Image()

	_, err := lost.Run(t.Context(), image, []string{path, "full", "--yes", device, "--dev", "/host/dev", "--linger", "-o", "json"}, func([]byte) (bool, error) {
		lost.Close()

		return false, nil
	})
	require.True(t, talos.Unanswered(err), "%v", err)

	node := m.await(t, m.admin)

	eventually(t, func(c *assert.CollectT) {
		code, last, err := m.run(t.Context(), node, "quick", "--yes", device)
		require.NoError(c, err)
		assert.Zero(c, code, "%+v", last.Failed)
	})
}

// wipe returns how each of the drives ended.
func (m *target) wipe(t *testing.T, node *talos.Node, drives ...*disk.Drive) []event.Cause {
	causes := make([]event.Cause, len(drives))
	request := wipeagent.Request{Targets: xslices.Map(drives, func(d *disk.Drive) wipeagent.Target { return wipeagent.Target{Drive: d} })}

	require.NoError(t, m.agent.Wipe(t.Context(), node, request, func(i int, e event.Event) error {
		if e.Failed != nil {
			causes[i] = e.Failed.Cause
			t.Log(e.Failed.Message)
		}

		return nil
	}))

	return causes
}

func (m *target) arrays(t *testing.T) {
	story.WriteMirror(t, "in the array", m.ImagePath("sda"), m.ImagePath("sdc"))
	require.NoError(t, m.AssembleArray("sda", "sdc"))

	node := m.await(t, m.admin)
	first, second := awaitDisk(t, node, "sda", isHeld), awaitDisk(t, node, "sdc", isHeld)
	assert.Empty(t, first.Paths[0].Content.Format)
	assert.Equal(t, []string{"md127"}, first.Holders())

	assert.Equal(t, []event.Cause{event.CauseShared}, m.wipe(t, node, first))
	assert.Equal(t, []event.Cause{"", ""}, m.wipe(t, node, first, second))

	for _, name := range []string{"sda", "sdc"} {
		awaitDisk(t, node, name, isBlank)
		assert.Zero(t, m.count(t, name, "in the array", "\xfc\x4e\x2b\xa9"))
	}
}

func (m *target) multipath(t *testing.T) {
	require.NoError(t, story.WriteAt(m.ImagePath("sdd"), 0, []byte("on both paths")))
	require.NoError(t, m.MapMultipath("sdd", "sde"))

	node := m.await(t, m.admin)
	assert.Equal(t, []event.Cause{""}, m.wipe(t, node, awaitDisk(t, node, "sdd", isHeld)))

	awaitDisk(t, node, "sdd", isBlank)
	assert.Zero(t, m.count(t, "sdd", "on both paths"))
}
