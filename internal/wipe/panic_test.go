//go:build linux

package wipe

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/wipe/event"
	"cleanslate.dev/cleanslate/internal/wipe/host"
)

func TestAPanicFailsItsDeviceAlone(t *testing.T) {
	// The first progress is reported by the goroutine that reads back, and the last by the device's own.
	for _, panicsAt := range []int64{1 << 20, 4 << 20} {
		broken, sound := filepath.Join(t.TempDir(), "broken"), filepath.Join(t.TempDir(), "sound")
		for _, path := range []string{broken, sound} {
			require.NoError(t, os.WriteFile(path, make([]byte, 4<<20), 0o600))
		}

		last, panicked := map[string]event.Event{}, false

		require.False(t, Run(t.Context(), Request{
			Host:    host.Local(),
			Action:  Wipe,
			Targets: []Target{{Path: broken, Full: true}, {Path: sound, Full: true}},
			Confirm: func(context.Context, []Plan) error { return nil },
			Report: func(e event.Event) {
				if !panicked && e.Device == broken && e.Progress != nil && e.Progress.Verified == panicsAt {
					panicked = true

					panic("a mistake")
				}

				last[e.Device] = e
			},
		}))

		require.NotNil(t, last[sound].Done)
		require.NotNil(t, last[broken].Failed)
		require.Equal(t, event.CauseOther, last[broken].Failed.Cause)
		require.Contains(t, last[broken].Failed.Message, "a mistake")
	}
}
