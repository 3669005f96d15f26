//go:build linux

package wipe

import (
	"context"
	"fmt"
	"slices"

	"cleanslate.dev/cleanslate/internal/wipe/event"
	"cleanslate.dev/cleanslate/internal/wipe/scan"
)

// verify checks that a device is as a wipe leaves it.
func (r *run) verify(ctx context.Context, j *job) error {
	// A format's name tells more than an offset, and an offset more than "unknown data".
	if slices.ContainsFunc(j.mapped.Found, recognised) {
		return checkBlank(j.mapped)
	}

	if !j.Full {
		if err := checkZero(ctx, j.device, sectors(j.device, j.mapped.Passes...)); err != nil {
			return err
		}

		return checkBlank(j.mapped)
	}

	progress := r.progress(j, 0)
	defer progress.flush()

	for chunk := range chunks(0, j.device.Size) {
		if err := j.device.CheckZero(ctx, chunk); err != nil {
			return err
		}

		progress.advance(chunk, true)
	}

	return nil
}

func checkBlank(m scan.Map) error {
	if len(m.Found) == 0 {
		return nil
	}

	return fmt.Errorf("it is not blank: a scan finds %s; wipe it", event.Scanned{Found: m.Found}.Formats())
}
