// Package queue lets only so many work on machines at once, without letting those that hang hold up the rest.
package queue

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Work that is only slow, because there is much of it, still ends all the time. If none has for this long, those who have
	// the places wait for something else: a machine that hangs, or a disk.
	standstill = time.Second
	// Nobody keeps a place for longer than this.
	longest = 10 * time.Second
)

// Queue has a number of places. Whoever loses one works on.
type Queue struct {
	places chan struct{}
	moved  atomic.Pointer[time.Time]
}

// New returns a queue with so many places.
func New(places int) *Queue {
	q := &Queue{places: make(chan struct{}, places)}
	q.moved.Store(&time.Time{})

	return q
}

// Enter waits for a place, or for the context to end.
func (q *Queue) Enter(ctx context.Context) (leave func()) {
	select {
	case <-ctx.Done():
		return func() {}
	case q.places <- struct{}{}:
	}

	p := &place{queue: q, taken: time.Now()}
	p.free = sync.OnceFunc(func() { <-q.places })

	p.mu.Lock()
	defer p.mu.Unlock()

	p.timer = time.AfterFunc(standstill, p.review)

	return p.leave
}

type place struct {
	queue *Queue
	taken time.Time
	free  func()
	timer *time.Timer
	mu    sync.Mutex
}

func (p *place) review() {
	p.mu.Lock()
	defer p.mu.Unlock()

	if left := min(standstill-time.Since(*p.queue.moved.Load()), longest-time.Since(p.taken)); left > 0 {
		p.timer.Reset(left)
	} else {
		p.free()
	}
}

func (p *place) leave() {
	p.queue.moved.Store(new(time.Now()))
	p.timer.Stop()
	p.free()
}
