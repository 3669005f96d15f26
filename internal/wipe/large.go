//go:build linux

package wipe

import (
	"context"
	"errors"

	"cleanslate.dev/cleanslate/internal/wipe/device"
	"cleanslate.dev/cleanslate/internal/wipe/scan"
)

const (
	// largeRange is more than any label or key needs. From this length on, a range is a log or a whole container.
	largeRange = 32 << 20
	// longestLog is XFS's. What is longer is a container that the scan could not look into.
	longestLog = 2 << 30
)

// clearLarge zeroes a large range and reads it back at once, while the labels that lead to it are still there.
func (r *run) clearLarge(ctx context.Context, j *job, large scan.Range) error {
	for chunk := range chunks(large.Offset, large.End()) {
		if err := r.clearChunk(ctx, j, chunk); err != nil {
			return err
		}
	}

	j.cleared = append(j.cleared, large)

	return nil
}

// clearChunk writes only what does not read as zero, so the unused part of a pool and the work of a killed run cost a read.
func (r *run) clearChunk(ctx context.Context, j *job, chunk scan.Range) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}

	if j.device.IsHole(chunk) {
		return nil
	}

	offloaded := !r.NoOffload && j.device.Offload(chunk)
	if offloaded {
		if err := j.device.Flush(chunk.Offset); err != nil {
			return err
		}
	}

	if j.device.CheckZero(ctx, chunk) == nil {
		j.offloaded = j.offloaded || offloaded

		return nil
	}

	// A write may also mend a sector that could not be read.
	if err := zero(ctx, j.device, []scan.Range{chunk}); err != nil {
		return err
	}

	return j.device.CheckZero(ctx, chunk)
}

// checkZero reads the ranges back. Of a large one, it passes over the holes of an image.
func checkZero(ctx context.Context, d *device.Device, ranges []scan.Range) error {
	for _, r := range ranges {
		for chunk := range chunks(r.Offset, r.End()) {
			if r.Length >= largeRange && d.IsHole(chunk) {
				continue
			}

			if err := d.CheckZero(ctx, chunk); err != nil {
				return err
			}
		}
	}

	return nil
}

// recheckAfterDiscard zeroes again what a discard left non-zero. A discarded block may read as anything, its old contents
// included. That goes for a discard that failed part way too.
func recheckAfterDiscard(ctx context.Context, d *device.Device, ranges []scan.Range) error {
	for _, r := range ranges {
		one := []scan.Range{r}

		err := checkZero(ctx, d, one)
		if errors.Is(err, device.ErrNotZero) {
			if err = zero(ctx, d, one); err == nil {
				err = checkZero(ctx, d, one)
			}
		}

		if err != nil {
			return err
		}
	}

	return nil
}
