package job

import (
	context "context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"cleanslate.dev/cleanslate/internal/infra/act"
	"cleanslate.dev/cleanslate/internal/infra/panics"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/state/query"
	"cleanslate.dev/cleanslate/internal/state/store"
)

// Machines and Kubernetes send no event when they come back, so a failed run is repeated between these delays.
const (
	minDelay = 40 * time.Millisecond
	maxDelay = 5 * time.Second
)

var (
	// ErrAgain asks for another run. It is no failure.
	ErrAgain = errors.New("again")
	// ErrAgainAtOnce is ErrAgain for a wide run whose time did not go into reading its cluster.
	ErrAgainAtOnce = fmt.Errorf("%w, with no rest", ErrAgain)
)

func (c *Controller) work(ctx context.Context, j *Job) {
	delay, logged, silent := minDelay, "", false

	for ctx.Err() == nil {
		placed, leave := ctx, func() {}

		// A machine that did not answer costs little to try again, and would only keep a place from others.
		if c.spec.Queued && !silent {
			placed, leave = c.queue.Enter(ctx)
		}

		select {
		case <-j.Changed:
		default:
		}

		began := time.Now()
		err := c.run(placed, j)

		leave()

		switch silent = isUnreachable(err) && time.Since(began) > time.Second; {
		case err == nil && c.retire(j), ctx.Err() != nil:
			return
		case err == nil, errors.Is(err, ErrAgain):
			delay, logged = minDelay, ""
		default:
			if err.Error() != logged {
				delay, logged = min(delay, time.Second), err.Error()
				j.Log.Info("waiting", zap.String("for", loggable(err)))
			}

			if c.spec.Queued && isUnreachable(err) {
				delay = max(delay, time.Second) // the watcher asks more often
			}

			// The first pause is deaf to changes, or a run that stores its failure would wake itself without end.
			Sleep(ctx, minDelay, nil)
			Sleep(ctx, max(delay, min(2*time.Since(began), maxDelay))-minDelay, j.Changed) // a busy server asks less often

			delay = min(delay*4/3, longestDelay(err))
		}
	}
}

// loggable leaves out the errors that a wait quotes, since they may quote a patch or a manifest.
func loggable(err error) string {
	if wait, ok := errors.AsType[*WaitError](err); ok && wait.quotes {
		return "what `cleanslate status` shows"
	}

	return err.Error()
}

// isUnreachable tells whether a run waits for its machine to answer.
func isUnreachable(err error) bool {
	_, unreachable := errors.AsType[*connect.UnreachableError](err)
	wait, waiting := errors.AsType[*WaitError](err)

	return unreachable || (waiting && wait.forMachine)
}

func longestDelay(err error) time.Duration {
	if wait, ok := errors.AsType[*WaitError](err); ok && wait.ForPerson {
		return time.Minute
	}

	return maxDelay
}

func (c *Controller) run(ctx context.Context, j *Job) error {
	if c.spec.StateOnly {
		ctx = store.Hasty(ctx)
	}

	began := time.Now()
	j.Following = 0

	err := panics.Catch(func() error { return c.spec.Run(act.As(ctx, c.spec.Name), j) })
	j.LogPanic(err)

	if c.spec.ClusterScoped && !errors.Is(err, ErrAgainAtOnce) {
		query.Throttle(ctx, began, j.Following)
	}

	return err
}

// Sleep ends early with the context, or at a signal.
func Sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
}

// LogPanic logs the stack of an error that is a panic, be it the run's own or that of a goroutine which it started.
func (j *Job) LogPanic(err error) {
	if caught, ok := errors.AsType[*panics.Error](err); ok {
		j.Log.Error("panic", zap.String("value", caught.Value), zap.ByteString("stack", caught.Stack))
	}
}
