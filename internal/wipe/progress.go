//go:build linux

package wipe

import (
	"time"

	"cleanslate.dev/cleanslate/internal/wipe/event"
	"cleanslate.dev/cleanslate/internal/wipe/scan"
)

// progress is how far a device has been read back. Below verified it is known to be zero. That stays behind the first
// bad sector, so a resumed wipe meets every bad sector again and can neither forget nor claim one.
type progress struct {
	run *run
	job *job

	verified, reached int64
	reported          time.Time
}

func (r *run) progress(j *job, from int64) *progress {
	return &progress{run: r, job: j, verified: from, reached: from}
}

// advance takes the next chunk that was read back, and whether all of it was zero.
func (p *progress) advance(chunk scan.Range, zero bool) {
	if p.reached = chunk.End(); zero && p.verified == chunk.Offset {
		p.verified = p.reached
	}

	// The end is left to the flush that every outcome gets.
	if time.Since(p.reported) >= time.Second && p.reached < p.job.device.Size {
		p.flush()
	}
}

func (p *progress) flush() {
	e := &event.Progress{Verified: p.verified}
	if p.reached > p.verified {
		e.Reached = p.reached
	}

	p.reported = time.Now()
	p.run.report(p.job, event.Event{Progress: e})
}
