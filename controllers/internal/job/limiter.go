package job

import (
	"context"
	"sync"
)

// stateRunsAtOnce is for each controller. Such runs wait only for the state's locks, so more of them would get no further.
const stateRunsAtOnce = 16

// limiter has the runs of a controller that changes only the state. The end of a large cluster wakes all its keys at once, and those that
// wait here need no goroutine.
type limiter struct {
	mu      sync.Mutex
	running int
	waiting []*task
}

func (l *limiter) add(ctx context.Context, t *task) {
	l.mu.Lock()
	defer l.mu.Unlock()

	l.waiting = append(l.waiting, t)
	l.startNext(ctx)
}

// startNext needs the lock.
func (l *limiter) startNext(ctx context.Context) {
	if l.running == stateRunsAtOnce || len(l.waiting) == 0 {
		return
	}

	t := l.waiting[0]
	l.waiting[0], l.waiting = nil, l.waiting[1:]
	l.running++

	t.controller.owner.running.Go(func() {
		t.work(ctx, ctx, func() {
			l.mu.Lock()
			defer l.mu.Unlock()

			l.running--
			l.startNext(ctx)
		})
	})
}
