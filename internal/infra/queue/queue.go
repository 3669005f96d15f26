// Package queue lets only so many work on machines at once, without letting those that hang hold up the rest.
package queue

import (
	"context"
	"sync"
	"time"
)

const (
	// Work that is only slow, because there is much of it, still gets further all the time. If none has for this long, those who
	// have the places wait for something else: a machine that hangs, or a disk.
	standstill = time.Second
	// Nobody keeps a place for longer than this.
	longest = 10 * time.Second
	// A machine that is well has given its first answer by then. A busy server hears all answers late, and would only get busier
	// if it lent out places for that, so it waits for some times as long as they have lately taken.
	prompt    = 100 * time.Millisecond
	lateTimes = 4
)

// Queue has a number of places. Whoever loses one works on.
type Queue struct {
	taken chan struct{}
	moved time.Time
	// usual is a moving average of the time to an answer.
	usual time.Duration
	// over counts those who came back to a full queue. As many must leave before another enters.
	over int
	// mu also guards the places.
	mu sync.Mutex
}

// New returns a queue with so many places.
func New(places int) *Queue {
	return &Queue{taken: make(chan struct{}, places)}
}

// standing is that of a place. One that has ended stays so.
type standing int

const (
	held standing = iota
	lent
	ended
)

type place struct {
	*Queue

	since, asked  time.Time
	review, await *time.Timer
	standing      standing
}

type placeKey struct{}

// Enter waits for a place, or for the context to end. The new context is for Await, Answered and Moved.
func (q *Queue) Enter(ctx context.Context) (_ context.Context, leave func()) {
	select {
	case <-ctx.Done():
		return ctx, func() {}
	case q.taken <- struct{}{}:
	}

	q.mu.Lock()
	defer q.mu.Unlock()

	p := &place{Queue: q, since: time.Now()}
	p.review = time.AfterFunc(standstill, p.locked(p.expire))

	return context.WithValue(ctx, placeKey{}, p), p.locked(func() {
		q.moved = time.Now()

		p.review.Stop()
		p.free(ended)
	})
}

// Await says that the work has called its machine. Unless Answered follows promptly, another gets its place meanwhile.
func Await(ctx context.Context) {
	withPlace(ctx, func(p *place) {
		if p.await == nil {
			p.asked, p.await = time.Now(), time.AfterFunc(prompt, p.locked(p.lend))
		}
	})
}

// Answered counts the work again. It never waits, since what the work has read would grow old.
func Answered(ctx context.Context) {
	withPlace(ctx, func(p *place) {
		if p.await != nil {
			p.await.Stop()
			p.await = nil
			p.usual += (min(time.Since(p.asked), standstill) - p.usual) / 8
		}

		if p.standing != lent {
			return
		}

		p.standing = held

		select {
		case p.taken <- struct{}{}:
		default:
			p.over++
		}
	})
}

// Moved says that the work has got further. Progress within a long wait is no such news.
func Moved(ctx context.Context) {
	withPlace(ctx, func(p *place) {
		if p.standing == held {
			p.moved = time.Now()
		}
	})
}

func withPlace(ctx context.Context, do func(*place)) {
	if p, ok := ctx.Value(placeKey{}).(*place); ok {
		p.locked(func() { do(p) })()
	}
}

func (q *Queue) locked(do func()) func() {
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()

		do()
	}
}

func (p *place) lend() {
	if p.await == nil {
		return
	}

	if left := lateTimes*p.usual - time.Since(p.asked); left > 0 {
		p.await.Reset(left)
	} else {
		p.free(lent)
	}
}

func (p *place) expire() {
	if left := min(standstill-time.Since(p.moved), longest-time.Since(p.since)); left > 0 && p.standing != ended {
		p.review.Reset(left)
	} else {
		p.free(ended)
	}
}

func (p *place) free(next standing) {
	switch {
	case p.standing != held:
	case p.over > 0:
		p.over--
	default:
		<-p.taken
	}

	p.standing = max(p.standing, next)
}
