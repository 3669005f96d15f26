//go:build linux

package wipe

import (
	"context"
	"errors"
	"sync"
	"time"

	"cleanslate.dev/cleanslate/internal/wipe/device"
	"cleanslate.dev/cleanslate/internal/wipe/salvage"
	"cleanslate.dev/cleanslate/internal/wipe/scan"
)

// sweepPatience is how long the failed transfers of a sweep may take in all, before the rest of the disk is given up.
const sweepPatience = time.Hour

var errDeclined = errors.New("the device declined the offload")

// offloadError is a chunk that did not read back as zeroes after an offload.
type offloadError struct {
	chunk scan.Range
	cause error
}

func (e offloadError) Error() string { return "after an offload " + e.cause.Error() }

// sweep zeroes and reads back a device, chunk by chunk, and goes on past bad sectors.
type sweep struct {
	device   *device.Device
	progress *progress

	writer, reader salvage.Walker
	damage         salvage.Damage

	// offload stays true until the device declines it for a sound chunk, or leaves data. None is tried below plainUntil.
	offload    bool
	plainUntil int64
	warnings   []string
}

// zeroed is a chunk that waits to be read back.
type zeroed struct {
	chunk     scan.Range
	offloaded bool
	unwritten salvage.Damage
}

func newSweep(d *device.Device, p *progress, offload bool) *sweep {
	walker := salvage.Walker{Sector: d.Sector, Budget: &salvage.Budget{Limit: sweepPatience, Now: time.Now}}

	return &sweep{device: d, progress: p, writer: walker, reader: walker, offload: offload}
}

// run returns nil once it has reached the end. What it could not zero is then in damage.
func (s *sweep) run(ctx context.Context) error {
	for {
		err := s.toTheEnd(ctx)

		failed, ok := errors.AsType[offloadError](err)
		if !ok {
			return err
		}

		// A plain write may mend a sector that an offload left unreadable.
		s.plainUntil = failed.chunk.End()

		// Some firmware accepts the command to write zeroes, and does not.
		if errors.Is(failed.cause, device.ErrNotZero) {
			s.offload, s.warnings = false, append(s.warnings, "went on with plain writes, because "+failed.Error())
		}
	}
}

// toTheEnd reads one chunk back while it zeroes the next.
func (s *sweep) toTheEnd(ctx context.Context) error {
	reading := func() error { return nil }

	// Not even a panic may leave a read behind, which would report progress after the result.
	defer func() { _ = reading() }()

	for chunk := range chunks(s.progress.reached, s.device.Size) {
		if s.device.Seeks() {
			if err := reading(); err != nil {
				return err
			}
		}

		next, zeroErr := s.zero(ctx, chunk)

		// The chunk before lies lower, so its failure is the first.
		if err := reading(); err != nil {
			return err
		}

		if zeroErr != nil {
			return zeroErr
		}

		result := make(chan error, 1)
		reading = sync.OnceValue(func() error { return <-result })

		go func() { result <- contained(func() error { return s.readBack(ctx, next) }) }()
	}

	return reading()
}

func (s *sweep) zero(ctx context.Context, chunk scan.Range) (zeroed, error) {
	if ctx.Err() != nil {
		return zeroed{}, context.Cause(ctx)
	}

	tryOffload := s.offload && chunk.Offset >= s.plainUntil && !s.writer.Budget.Spent()
	if tryOffload && s.offloadChunk(chunk) {
		return zeroed{chunk: chunk, offloaded: true}, nil
	}

	unwritten, err := s.writer.Walk(chunk, func(r scan.Range) error { return s.device.Zero(ctx, r) })
	if err != nil || unwritten.Bytes() == chunk.Length {
		return zeroed{chunk: chunk, unwritten: unwritten}, err
	}

	// A failed flush does not tell which sectors it lost, and the drive may answer the read from its cache.
	if _, err := s.writer.Budget.Time(func() error { return s.device.Flush(chunk.Offset) }); err != nil {
		unwritten.Add(salvage.Damage{Ranges: []scan.Range{chunk}, First: err})
	}

	if tryOffload && len(unwritten.Ranges) == 0 {
		s.offload = false
	}

	return zeroed{chunk: chunk, unwritten: unwritten}, nil
}

func (s *sweep) offloadChunk(chunk scan.Range) bool {
	_, err := s.writer.Budget.Time(func() error {
		if !s.device.Offload(chunk) {
			return errDeclined
		}

		return s.device.Flush(chunk.Offset)
	})

	return err == nil
}

func (s *sweep) readBack(ctx context.Context, z zeroed) error {
	check := func(r scan.Range) error { return s.device.CheckZero(ctx, r) }

	if z.offloaded {
		if _, err := s.reader.Budget.Time(func() error { return check(z.chunk) }); isMedium(err) {
			return offloadError{z.chunk, err}
		} else if err != nil {
			return err
		}

		s.progress.advance(z.chunk, true)

		return nil
	}

	damage := z.unwritten

	for _, written := range scan.Subtract([]scan.Range{z.chunk}, z.unwritten.Ranges) {
		unread, err := s.reader.Walk(written, check)
		if err != nil {
			return err
		}

		damage.Add(unread)
	}

	s.damage.Add(damage)
	s.progress.advance(z.chunk, len(damage.Ranges) == 0)

	return nil
}
