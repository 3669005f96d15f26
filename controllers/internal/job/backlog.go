package job

import (
	"container/list"
	"context"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"cleanslate.dev/cleanslate/internal/infra/queue"
	"cleanslate.dev/cleanslate/internal/infra/runqueue"
	"cleanslate.dev/cleanslate/internal/infra/talos"
)

const (
	// atOnce keeps two cores busy, and the memory of a large fleet's runs small.
	atOnce = 64
	// However many connected machines wait, one of the others gets a place this often.
	othersEvery = 250 * time.Millisecond
)

// backlog has the runs that wait for a place, which need no goroutine until they get it. A machine whose connection is kept goes
// first, so that its steps follow one another on that connection. For the other machines, the controllers take turns.
type backlog struct {
	places  *queue.Queue
	running *sync.WaitGroup
	clock   clock.PassiveClock
	// isConnected is talos.IsConnected, but in tests.
	isConnected func(machine string) bool

	// mu also guards where each task stands.
	mu        sync.Mutex
	connected list.List
	others    map[*Controller]*list.List
	// turns has the lists of others, the one whose turn it is first.
	turns    []*list.List
	lastTurn time.Time
	waiting  int
}

func newBacklog(running *sync.WaitGroup, clock clock.PassiveClock) *backlog {
	return &backlog{places: queue.New(atOnce), running: running, clock: clock, isConnected: talos.IsConnected, others: map[*Controller]*list.List{}}
}

func (b *backlog) add(ctx context.Context, t *task) {
	b.mu.Lock()
	defer b.mu.Unlock()

	if b.others[t.controller] == nil {
		b.others[t.controller] = list.New()
		b.turns = append(b.turns, b.others[t.controller])
	}

	t.among = b.others[t.controller].PushBack(t)
	b.advance(t)

	if b.waiting++; b.waiting == 1 {
		b.running.Go(func() { b.serve(ctx) })
	}
}

// hurry is for a task that has been woken again, and whose machine may have been connected since it began to wait.
func (b *backlog) hurry(t *task) {
	b.mu.Lock()
	defer b.mu.Unlock()

	b.advance(t)
}

func (b *backlog) advance(t *task) {
	if t.among != nil && b.isConnected(t.key) {
		b.others[t.controller].Remove(t.among)
		b.connected.PushBack(t)

		t.among = nil
	}
}

// serve starts runs for as long as any waits.
func (b *backlog) serve(ctx context.Context) {
	for more := true; more; {
		runqueue.Await()

		placed, leave := b.places.Enter(ctx)

		var t *task

		t, more = b.take()
		b.running.Go(func() { t.work(ctx, placed, leave) })
	}
}

// take needs a task to be waiting.
func (b *backlog) take() (_ *task, more bool) {
	b.mu.Lock()
	defer b.mu.Unlock()

	from := &b.connected

	for due := b.waiting > from.Len() && b.clock.Since(b.lastTurn) >= othersEvery; due || from.Len() == 0; due = false {
		from, b.lastTurn = b.turns[0], b.clock.Now()
		b.turns = append(b.turns[1:], from)
	}

	t := from.Remove(from.Front()).(*task)
	t.among = nil
	b.waiting--

	return t, b.waiting > 0
}
