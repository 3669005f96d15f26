//go:build linux

package wipe

import (
	"context"
	"fmt"

	"cleanslate.dev/cleanslate/internal/wipe/fault"
	"cleanslate.dev/cleanslate/internal/wipe/scan"
)

// checkResume withdraws the offset if the disk was evidently written, or went bad, since it was stored. That must be reported before
// the passes erase the evidence. A recheck that has no such evidence to save is left for later, as it may take hours
// and the passes of all devices wait for this.
func (r *run) checkResume(ctx context.Context, j *job) error {
	j.done.Trusted = j.Resume

	switch err := spotCheck(ctx, j); {
	case err != nil && r.Recheck:
		return r.recheckResume(ctx, j)
	case isMedium(err):
		r.fallBack(j, 0, err)

		return nil
	default:
		return err
	}
}

// spotCheck reads the places below the offset where a new format would show, and the last MiB that is said to be done.
func spotCheck(ctx context.Context, j *job) error {
	if len(j.unreadable.Ranges) > 0 && j.unreadable.Ranges[0].Offset < j.Resume {
		return fault.Medium(j.unreadable.Ranges[0].Offset, "%w", j.unreadable.First)
	}

	last := scan.Range{Offset: max(j.Resume-firstChunk, 0), Length: firstChunk}

	for _, place := range sectors(j.device, append([][]scan.Range{{last}}, j.mapped.Passes...)...) {
		if place.Length = min(place.Length, j.Resume-place.Offset); place.Length <= 0 {
			break
		}

		if err := j.device.CheckZero(ctx, place); err != nil {
			return err
		}
	}

	return nil
}

// recheckResume reads back all that is still taken on trust. It reports no progress on its way: an interrupted recheck
// has found nothing against the stored offset, and a lower one would replace it.
func (r *run) recheckResume(ctx context.Context, j *job) error {
	for chunk := range chunks(0, j.done.Trusted) {
		switch err := j.device.CheckZero(ctx, chunk); {
		case err == nil:
		case isMedium(err):
			r.fallBack(j, chunk.Offset, err)

			return nil
		default:
			return err
		}
	}

	j.done.Trusted = 0

	return nil
}

// fallBack moves the start of the wipe down to an offset below which this run has read everything.
func (r *run) fallBack(j *job, offset int64, reason error) {
	j.done.Warnings = append(j.done.Warnings, fmt.Sprintf("started from %d, not from the offset to resume at: %v", offset, reason))
	j.Resume, j.done.Trusted = offset, 0

	r.progress(j, offset).flush()
}
