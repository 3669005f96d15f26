package fault

import (
	"context"
	"time"

	"cleanslate.dev/cleanslate/internal/wipe/event"
)

// patience outlasts a probe by udev or Talos, which holds a device for a moment after every change.
const patience = 4 * time.Second

// WhileBusy repeats try for as long as it fails as Busy, for a few seconds at most.
func WhileBusy(ctx context.Context, try func() error) error {
	deadline := time.Now().Add(patience)

	for {
		err := try()
		if err == nil || Describe(err).Cause != event.CauseBusy || time.Now().After(deadline) {
			return err
		}

		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(50 * time.Millisecond):
		}
	}
}
