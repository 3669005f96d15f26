// Package salvage takes a read or a write past the sectors on which it fails, in bounded time.
package salvage

import (
	"errors"
	"sync/atomic"
	"time"

	"cleanslate.dev/cleanslate/internal/wipe/event"
	"cleanslate.dev/cleanslate/internal/wipe/fault"
	"cleanslate.dev/cleanslate/internal/wipe/scan"
)

// Bad sectors in a row are tried one by one, until they are this many bytes or have taken this long. The end of the run
// is then looked for in steps that double.
const (
	longRun     = 1 << 20
	longRunTime = 30 * time.Second
)

var errGaveUp = errors.New("the disk takes too long to fail")

// Budget is the time that the failed transfers of one device may take. A disk can need half a minute to fail one.
// Goroutines may share it.
type Budget struct {
	Limit time.Duration
	Now   func() time.Time

	spent atomic.Int64
}

// Spent says whether the time is used up.
func (b *Budget) Spent() bool { return time.Duration(b.spent.Load()) >= b.Limit }

// Time runs a transfer, and charges its time if it fails.
func (b *Budget) Time(transfer func() error) (time.Duration, error) {
	start := b.Now()

	err := transfer()
	if err == nil {
		return 0, nil
	}

	took := b.Now().Sub(start)
	b.spent.Add(int64(took))

	return took, err
}

// Transfer reads or writes a range. If it fails with the cause "medium", all below that failure's offset has succeeded.
type Transfer func(scan.Range) error

// Walker goes through a device in one direction.
type Walker struct {
	Sector int64
	Budget *Budget

	// run is the latest row of bad sectors, and took how long they took to fail.
	run  scan.Range
	took time.Duration
}

// Walk transfers all of r that it can, and returns the rest. An error is one that no bad sector explains.
func (w *Walker) Walk(r scan.Range, transfer Transfer) (Damage, error) {
	s := step{Walker: w, transfer: transfer, at: r.Offset, end: r.End()}

	for s.at < s.end && s.err == nil {
		switch {
		case w.Budget.Spent():
			s.damage.Add(Damage{GaveUp: true, First: errGaveUp})
			s.skip(s.at, s.end)
		case w.run.Length == 0 || w.run.End() != s.at:
			w.took = 0
			s.advance(s.end)
		case w.run.Length < longRun && w.took < longRunTime:
			s.advance(s.sectorEnd(s.at))
		default:
			s.leap()
		}
	}

	return s.damage, s.err
}

// step is one call of Walk.
type step struct {
	*Walker

	transfer Transfer
	at, end  int64
	damage   Damage
	err      error
}

func (s *step) sectorEnd(offset int64) int64 { return min((offset/s.Sector+1)*s.Sector, s.end) }

// try returns the offset at which the transfer failed, which is `to` if it did not.
func (s *step) try(from, to int64) int64 {
	took, err := s.Budget.Time(func() error { return s.transfer(scan.Range{Offset: from, Length: to - from}) })
	if err == nil {
		return to
	}

	failed := fault.Describe(err)
	if s.took += took; failed.Cause != event.CauseMedium {
		s.err = err
	} else if s.damage.First == nil {
		s.damage.First = err
	}

	return min(max(failed.Offset, from), to-1)
}

func (s *step) advance(to int64) {
	if s.at = s.try(s.at, to); s.at < to {
		s.skip(s.at, s.sectorEnd(s.at))
	}
}

// leap tries the sector that would double the run. If that is good, it halves the distance to the run's end.
func (s *step) leap() {
	low, high := s.at, s.sectorEnd(min(s.at+s.run.Length, s.end)-1)
	far := high

	for probe := high - 1; low < high && s.err == nil && !s.Budget.Spent(); probe = (low + high - 1) / 2 {
		from := max(probe/s.Sector*s.Sector, low)
		if to := s.sectorEnd(from); s.try(from, to) == to {
			high = from
		} else {
			low = to
		}
	}

	if s.skip(s.at, low); low < far {
		s.run = scan.Range{}
	}
}

func (s *step) skip(from, to int64) {
	if s.run.End() != from {
		s.run = scan.Range{Offset: from}
	}

	s.run.Length, s.at = to-s.run.Offset, to

	if last := len(s.damage.Ranges) - 1; last >= 0 && s.damage.Ranges[last].End() == from {
		s.damage.Ranges[last].Length += to - from
	} else if to > from {
		s.damage.Ranges = append(s.damage.Ranges, scan.Range{Offset: from, Length: to - from})
	}
}
