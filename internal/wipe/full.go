//go:build linux

package wipe

import (
	"context"
	"fmt"
	"iter"

	"cleanslate.dev/cleanslate/internal/wipe/event"
	"cleanslate.dev/cleanslate/internal/wipe/fault"
	"cleanslate.dev/cleanslate/internal/wipe/salvage"
	"cleanslate.dev/cleanslate/internal/wipe/scan"
)

// A chunk is zeroed, flushed and read back as a unit. Chunks start small, so that there is soon an offset to resume
// from, and grow until flushes and seeks between them cost next to nothing.
const (
	firstChunk   = 1 << 20
	largestChunk = 256 << 20
)

func chunks(from, size int64) iter.Seq[scan.Range] {
	return func(yield func(scan.Range) bool) {
		for length := int64(firstChunk); from < size; from, length = from+length, min(2*length, largestChunk) {
			if !yield(scan.Range{Offset: from, Length: min(length, size-from)}) {
				return
			}
		}
	}
}

// completeFull zeroes and reads back every byte from the offset to resume at.
func (r *run) completeFull(ctx context.Context, j *job) error {
	if r.Recheck {
		if err := r.recheckResume(ctx, j); err != nil {
			return err
		}
	}

	s := newSweep(j.device, r.progress(j, j.Resume), !r.NoOffload)
	defer s.progress.flush()

	if err := s.run(ctx); err != nil {
		return err
	}

	if len(s.damage.Ranges) > 0 {
		// The table may be gone all the same, and the failure to report is the damage.
		_ = j.dropPartitions(ctx)

		return damageError(s.damage)
	}

	j.done.Warnings = append(j.done.Warnings, s.warnings...)
	if j.Resume == j.device.Size {
		return nil
	}

	j.done.Ranges = []scan.Range{{Offset: j.Resume, Length: j.device.Size - j.Resume}}

	if j.done.Mechanism = byWrite; s.offload {
		j.done.Mechanism = byOffload
	}

	return nil
}

func damageError(damage salvage.Damage) error {
	where := "1 range"
	if len(damage.Ranges) > 1 {
		where = fmt.Sprintf("%d ranges", len(damage.Ranges))
	}

	if damage.GaveUp {
		where += fmt.Sprintf(", some of them given up untried after %s of failed transfers,", sweepPatience)
	}

	return fault.BadSectors(damage.Ranges, "%d bytes in %s may still hold data, and all else is zero: %w", damage.Bytes(), where, damage.First)
}

func isMedium(err error) bool { return err != nil && fault.Describe(err).Cause == event.CauseMedium }
