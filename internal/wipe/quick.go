//go:build linux

package wipe

import (
	"context"
	"slices"

	"cleanslate.dev/cleanslate/internal/wipe/device"
	"cleanslate.dev/cleanslate/internal/wipe/scan"
)

// The mechanisms that a Done event names.
const (
	byWrite   = "write"
	byOffload = "offload"
)

// clearStructures zeroes what the scan found, pass by pass, on all devices in step.
//
// A full wipe takes part too. Its sweep starts with the tables that lead to everything else, so cut short, it would
// leave labels that no later scan could find, on its own device and on the other members of its group.
func (r *run) clearStructures(ctx context.Context) {
	r.together(func(j *job) error { return r.checkResume(ctx, j) })

	passes := 0

	for _, j := range r.live() {
		passes = max(passes, len(j.mapped.Passes))
	}

	for pass := range passes {
		r.together(func(j *job) error {
			if pass >= len(j.mapped.Passes) || j.skipsPasses || j.Full && !slices.ContainsFunc(j.mapped.Found, recognised) {
				return nil
			}

			err := r.clearPass(ctx, j, sectors(j.device, j.mapped.Passes[pass]))

			// Bad sectors are for the sweep to get past, where no other device waits for it.
			if j.skipsPasses = j.Full && isMedium(err); j.skipsPasses {
				return nil
			}

			return err
		})
	}
}

func (r *run) clearPass(ctx context.Context, j *job, ranges []scan.Range) error {
	var small []scan.Range

	for _, span := range ranges {
		switch {
		case span.Length < largeRange:
			small = append(small, span)
		case j.Full && span.Length > longestLog:
			// The sweep does the rest, with progress to show and to resume from.
			small = append(small, scan.Range{Offset: span.Offset, Length: firstChunk})
		default:
			if err := r.clearLarge(ctx, j, span); err != nil {
				return err
			}
		}
	}

	return zero(ctx, j.device, small)
}

func recognised(s scan.Structure) bool { return s.Format != scan.UnknownData }

// completeQuick discards, and then proves the passes. A discard goes in no order, so it could not come before them.
func (r *run) completeQuick(ctx context.Context, j *job) error {
	ranges := sectors(j.device, j.mapped.Passes...)

	j.done.Mechanism, j.done.Ranges = byWrite, ranges
	if j.offloaded {
		j.done.Mechanism = byOffload
	}

	j.done.Discarded = j.device.Discard(ctx)

	if err := j.device.Flush(0); err != nil {
		return err
	}

	var err error
	if j.device.CanDiscard() {
		err = recheckAfterDiscard(ctx, j.device, ranges)
	} else {
		err = checkZero(ctx, j.device, scan.Subtract(ranges, scan.Merge(j.cleared)))
	}

	if err != nil {
		return err
	}

	after := scanTogether(ctx, subject{device: j.device})[0]
	if after.err != nil {
		return after.err
	}

	return checkBlank(after.Map)
}

// zero writes the ranges, and flushes.
func zero(ctx context.Context, d *device.Device, ranges []scan.Range) error {
	if len(ranges) == 0 {
		return nil
	}

	for _, r := range ranges {
		if err := d.Zero(ctx, r); err != nil {
			return err
		}
	}

	return d.Flush(ranges[0].Offset)
}
