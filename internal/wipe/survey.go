//go:build linux

package wipe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"cleanslate.dev/cleanslate/internal/wipe/device"
	"cleanslate.dev/cleanslate/internal/wipe/event"
	"cleanslate.dev/cleanslate/internal/wipe/scan"
)

// survey maps all devices together.
func (r *run) survey(ctx context.Context) {
	var devices []*device.Device

	jobs := r.live()

	for _, j := range jobs {
		devices = append(devices, j.device)
	}

	for i, result := range scanTogether(ctx, devices...) {
		jobs[i].mapped, jobs[i].err = result.Map, result.err
	}
}

func (r *run) announce() {
	for _, j := range r.live() {
		r.report(j, event.Event{Scanned: &event.Scanned{
			Size:     j.device.Size,
			Serial:   j.device.Serial,
			WWID:     j.device.WWID,
			Found:    j.mapped.Found,
			Unmapped: j.mapped.Unmapped,
			Denied:   r.denial(j),
		}})
	}
}

// denial lets a caller learn from a scan that a wipe would not be permitted.
func (r *run) denial(j *job) string {
	if r.Action != Scan {
		return ""
	}

	if err := j.device.MayWrite(); err != nil {
		return err.Error()
	}

	return ""
}

type scanResult struct {
	scan.Map

	err error
}

// scanTogether returns a result for each device. One that cannot be read fails, and the others are mapped without it.
func scanTogether(ctx context.Context, devices ...*device.Device) []scanResult {
	results := make([]scanResult, len(devices))

	for {
		var (
			sources []*source
			disks   []scan.Disk
		)

		for i, d := range devices {
			if results[i].err == nil {
				s := &source{ctx: ctx, device: d, result: &results[i]}
				sources, disks = append(sources, s), append(disks, scan.Disk{ReaderAt: s, Size: d.Size})
			}
		}

		maps, err := scan.Disks(disks)

		if slices.ContainsFunc(sources, func(s *source) bool { return s.result.err != nil }) {
			continue
		}

		for i, s := range sources {
			if err != nil {
				s.result.err = fmt.Errorf("cannot scan it: %w", err)
			} else {
				s.result.Map = maps[i]
			}
		}

		return results
	}
}

// source is a device as the scanner reads it. It lets a scan be interrupted, and keeps the device's own error, which
// has the sector.
type source struct {
	ctx    context.Context
	device *device.Device
	result *scanResult
}

func (s *source) ReadAt(p []byte, offset int64) (int, error) {
	if s.result.err = cmp.Or(s.result.err, context.Cause(s.ctx)); s.result.err != nil {
		return 0, s.result.err
	}

	n, err := s.device.ReadAt(p, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		s.result.err = err
	}

	return n, err
}
