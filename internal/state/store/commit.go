package store

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
)

// errTooLarge is a backend's refusal of a commit, of which it has stored nothing.
var errTooLarge = errors.New("too large")

// A commit costs as much CPU as several writes. After one of so many, more are likely on their way, and get some time to join the next.
const (
	busyWrites = 4
	// The pause ends once no write has come for a lull, since then all writers may be waiting.
	lull         = 3 * time.Millisecond
	longestPause = 8 * lull
)

// commit is the writes that reach the backend together. A nil value is a removal.
type commit struct {
	values map[key][]byte
	// affected has each key whose readers wait for it.
	affected []key
	size     int
	done     chan struct{}
	// alone is set for a single write that the backend may refuse. That is then the error, and the store goes on.
	alone bool
	err   error
}

// committer saves commits one after the other. The writes that arrive during one go into the next, so a thousand writers cost
// few syncs, and the backend always holds a state that once was.
type committer struct {
	backend
	seal    *Seal
	failure *failure
	// written counts writes, and saved commits.
	written, saved atomic.Uint64

	mu       sync.Mutex
	queue    []*commit
	unsaved  map[key]*commit
	flushing bool
	flusher  sync.WaitGroup
}

func newCommitter(b backend, seal *Seal) *committer {
	return &committer{backend: b, seal: seal, failure: &failure{done: make(chan struct{})}, unsaved: map[key]*commit{}}
}

func (c *committer) put(old, res resource.Resource) error {
	value, err := c.seal.MarshalResource(res)
	if err != nil {
		return err
	}

	own, err := c.enqueue(keyOf(res.Metadata()), value, keysOf(old, res))
	if err != nil || !own.alone {
		return err
	}

	// Nobody may see a write that is then refused.
	if err = c.wait(own); err == nil && own.err != nil {
		return fmt.Errorf("%s %s is %w", res.Metadata().Type(), res.Metadata().ID(), own.err)
	}

	return err
}

func (c *committer) remove(res resource.Resource) error {
	_, err := c.enqueue(keyOf(res.Metadata()), nil, keysOf(res))

	return err
}

func (c *committer) enqueue(k key, value []byte, affected []key) (*commit, error) {
	c.mu.Lock()
	defer c.mu.Unlock()

	if err := c.failure.check(); err != nil {
		return nil, err
	}

	if n := len(c.queue); n == 0 || !c.takes(len(c.queue[n-1].values)+1, c.queue[n-1].size+len(value)) {
		c.queue = append(c.queue, &commit{values: map[key][]byte{}, done: make(chan struct{}), alone: !c.takes(1, len(value))})
	}

	last := c.queue[len(c.queue)-1]
	last.values[k], last.size = value, last.size+len(value)

	c.written.Add(1)

	for _, a := range affected {
		if c.unsaved[a] != last {
			c.unsaved[a], last.affected = last, append(last.affected, a)
		}
	}

	if !c.flushing {
		c.flushing = true
		c.flusher.Go(c.flush)
	}

	return last, nil
}

func (c *committer) flush() {
	c.mu.Lock()
	defer c.mu.Unlock()

	for len(c.queue) > 0 {
		first := c.queue[0]
		c.queue[0], c.queue = nil, c.queue[1:]

		c.mu.Unlock()
		first.err = c.save(first)
		c.mu.Lock()

		if first.err != nil && (!first.alone || !errors.Is(first.err, errTooLarge)) {
			_ = c.failure.fail(first.err)

			break
		}

		for _, k := range first.affected {
			if c.unsaved[k] == first {
				delete(c.unsaved, k)
			}
		}

		c.saved.Add(1)
		close(first.done)

		if len(first.values) >= busyWrites {
			c.gather()
		}
	}

	c.flushing = false
}

// gather waits while writes keep joining the next commit. It needs the lock, and gives it up meanwhile.
func (c *committer) gather() {
	for began := time.Now(); time.Since(began) < longestPause && len(c.queue) <= 1; {
		before := c.written.Load()

		c.mu.Unlock()
		time.Sleep(lull)
		c.mu.Lock()

		if c.written.Load() == before {
			return
		}
	}
}

func (c *committer) pending(k key) *commit {
	c.mu.Lock()
	defer c.mu.Unlock()

	return c.unsaved[k]
}

func (c *committer) await(k key) error {
	if pending := c.pending(k); pending != nil {
		return c.wait(pending)
	}

	return c.failure.check()
}

func (c *committer) wait(pending *commit) error {
	select {
	case <-pending.done:
		return nil
	case <-c.failure.done:
		return c.failure.err
	}
}
