// Package remote has what all clients of a cloud share: late set-up, reads in parallel, and words for a failed call.
package remote

import (
	"context"
	"sync"
	"time"

	"cleanslate.dev/cleanslate/internal/infra/panics"
)

// Clients sets up a client for each region when it is first needed. It keeps no failure, so the next call tries again.
type Clients[T any] struct {
	connect  func(ctx context.Context, region string) (T, error)
	attempts map[string]*attempt[T]
	timeout  time.Duration
	mu       sync.Mutex
}

type attempt[T any] struct {
	client T
	err    error
	done   chan struct{}
}

// NewClients calls nothing yet.
func NewClients[T any](timeout time.Duration, connect func(ctx context.Context, region string) (T, error)) *Clients[T] {
	return &Clients[T]{connect: connect, timeout: timeout, attempts: map[string]*attempt[T]{}}
}

// Get returns the region's client. Callers that come together share one attempt.
func (c *Clients[T]) Get(ctx context.Context, region string) (client T, err error) {
	if err = ctx.Err(); err != nil {
		return client, err
	}

	c.mu.Lock()

	a, ok := c.attempts[region]
	if !ok {
		a = &attempt[T]{done: make(chan struct{})}
		c.attempts[region] = a

		// The attempt outlives a caller that gives up, since others may wait for it.
		go c.try(context.WithoutCancel(ctx), region, a)
	}

	c.mu.Unlock()

	select {
	case <-a.done:
		return a.client, a.err
	case <-ctx.Done():
		return client, ctx.Err()
	}
}

// Forget has the next call set the client up anew, which picks up credentials that were replaced.
func (c *Clients[T]) Forget(region string) {
	c.mu.Lock()
	defer c.mu.Unlock()

	delete(c.attempts, region)
}

func (c *Clients[T]) try(ctx context.Context, region string, a *attempt[T]) {
	defer close(a.done)

	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()

	if a.client, a.err = panics.Result(func() (T, error) { return c.connect(ctx, region) }); a.err != nil {
		c.Forget(region)
	}
}
