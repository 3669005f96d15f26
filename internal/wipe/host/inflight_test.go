//go:build linux

package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAWipeWaitsForWritesInFlightButNotForReads(t *testing.T) {
	root := t.TempDir()
	dir := filepath.Join(root, "sys/block/sda/sda6")
	require.NoError(t, os.MkdirAll(dir, 0o700))

	machine, err := Beneath(root)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, machine.Close()) })

	partition := Block{host: machine, Name: "sda6", disk: "sda"}
	require.ErrorContains(t, partition.awaitWrites(t.Context()), "the kernel does not say")

	type counts struct{ reads, queued, writes, done int }

	set := func(c counts) {
		assert.NoError(t, errors.Join(
			os.WriteFile(filepath.Join(dir, "stat"), fmt.Appendf(nil, "  51  2  4096  17  %d  31  80112  700  %d  650  717\n", c.done, c.reads+c.queued+c.writes), 0o600),
			os.WriteFile(filepath.Join(dir, "inflight"), fmt.Appendf(nil, "  %d  %d\n", c.reads, c.writes), 0o600)))
	}

	const change = 2005 * time.Millisecond

	for name, c := range map[string]struct {
		before, after counts
		took          time.Duration
		fails         string
	}{
		"idle":                    {},
		"writes at the drive":     {before: counts{writes: 3}, after: counts{done: 3}, took: change},
		"queued writes":           {before: counts{queued: 3}, after: counts{done: 3}, took: change},
		"a reader":                {before: counts{reads: 2}, after: counts{reads: 4}, took: quietTime},
		"a write behind a reader": {before: counts{reads: 2, queued: 1}, after: counts{reads: 2, done: 1}, took: change + quietTime},
		"a write that hangs":      {before: counts{writes: 1}, after: counts{writes: 1}, took: longestDrain, fails: "/dev/sda6 is still being written to after 1m0s"},
	} {
		synctest.Test(t, func(t *testing.T) {
			set(c.before)

			began := time.Now()
			defer time.AfterFunc(change, func() { set(c.after) }).Stop()

			if err := partition.awaitWrites(t.Context()); c.fails == "" {
				assert.NoError(t, err, name)
			} else {
				assert.EqualError(t, err, c.fails, name)
			}

			assert.InDelta(t, c.took, time.Since(began), float64(10*time.Millisecond), name)
		})
	}

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, partition.awaitWrites(ended), context.Canceled)
}
