package job

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"

	"go.uber.org/zap"

	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/act"
	"cleanslate.dev/cleanslate/internal/infra/panics"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// Machines and Kubernetes send no event when they come back, so a failed run is repeated between these delays.
const (
	minDelay = 40 * time.Millisecond
	maxDelay = 5 * time.Second
)

const urgentRest = 200 * time.Millisecond

var (
	// ErrAgain asks for another run. It is no failure.
	ErrAgain = errors.New("again")
	// ErrAgainAtOnce is ErrAgain for a wide run whose time did not go into reading its cluster.
	ErrAgainAtOnce = fmt.Errorf("%w, with no rest", ErrAgain)
)

// task is a key that is awake: it runs, or waits to.
type task struct {
	controller *Controller
	key        resource.ID
	changed    chan struct{}
	// among is its place among the backlog's other machines, while it has one.
	among *list.Element

	// These follow from the run before.
	delay       time.Duration
	logged      string
	unreachable bool
}

func (t *task) start(ctx context.Context) {
	switch c := t.controller; {
	case c.spec.Queued && !t.unreachable: // a machine that did not answer costs little to try again, and would only keep a place from others
		c.owner.backlog.add(ctx, t)
	case c.spec.StateOnly && !c.spec.ClusterScoped:
		c.limiter.add(ctx, t)
	default:
		c.owner.running.Go(func() { t.work(ctx, ctx, func() {}) })
	}
}

// work makes one run in a place, and sees to the next.
func (t *task) work(ctx, placed context.Context, leave func()) {
	if ctx.Err() != nil {
		leave()

		return
	}

	select {
	case <-t.changed:
	default:
	}

	growStack()

	c, j := t.controller, t.controller.newJob(t.key, t.changed)
	key := t.key
	j.Wake = func() { c.Wake(ctx, key) }
	began := j.Now()
	err := failureOf(c.run(placed, j))

	leave()

	switch t.unreachable = isUnreachable(err) && j.Since(began) > time.Second; {
	case err == nil && c.retire(t), ctx.Err() != nil:
		return
	case err == nil, errors.Is(err, ErrAgain):
		t.delay, t.logged = minDelay, ""
	default:
		t.backOff(ctx, j, err, j.Since(began))
	}

	t.start(ctx)
}

// growStack gives a new goroutine the stack that a run takes. Go would double it several times on the way, and each time adjust every frame.
//
//go:noinline
func growStack() {
	var room [12 << 10]byte

	runtime.KeepAlive(&room)
}

func (t *task) backOff(ctx context.Context, j *Job, err error, took time.Duration) {
	if err.Error() != t.logged {
		t.delay, t.logged = min(t.delay, time.Second), err.Error()
		j.Log().Info("waiting", zap.String("reason", wait.Of(err).Name), zap.String("for", loggable(err)))
	}

	if t.controller.spec.Queued && isUnreachable(err) {
		t.delay = max(t.delay, time.Second) // the watcher asks more often
	}

	// The first pause is deaf to changes, or a run that stores its failure would wake itself without end.
	j.Pause(ctx, minDelay, nil)
	j.Pause(ctx, max(t.delay, min(2*took, maxDelay))-minDelay, j.Changed) // a busy server asks less often

	t.delay = min(t.delay*4/3, longestDelay(err))
}

// loggable leaves out the causes that may quote a patch or a manifest.
func loggable(err error) string {
	if w := wait.Of(err); wait.Is(err) && (w.Private || w.EndedBy == wait.Person) {
		return w.Because(nil).Error()
	}

	return err.Error()
}

// isUnreachable tells whether a run waits for its machine to answer.
func isUnreachable(err error) bool { return err != nil && wait.Of(err).EndedBy == wait.Machine }

func longestDelay(err error) time.Duration {
	if wait.Of(err).EndedBy == wait.Person {
		return time.Minute
	}

	return maxDelay
}

func (c *Controller) run(ctx context.Context, j *Job) error {
	began := j.Now()
	j.Changes, j.Rest = c.takeChanges(j.ID), 0

	err := panics.Catch(func() error { return c.spec.Run(act.As(ctx, c.spec.Name), j) })
	j.LogPanic(err)

	if c.spec.ClusterScoped && !errors.Is(err, ErrAgainAtOnce) {
		rest := query.Throttle(j.Since(began))
		if c.spec.Urgent {
			rest = min(rest, urgentRest)
		}

		j.Pause(ctx, max(rest, j.Rest), nil)
	}

	return err
}

// Pause ends early with the context, or at a signal.
func (j *Job) Pause(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-j.After(d):
	}
}

// LogPanic logs the stack of an error that is a panic, be it the run's own or that of a goroutine which it started.
func (j *Job) LogPanic(err error) {
	if caught, ok := errors.AsType[*panics.Error](err); ok {
		j.Log().Error("panic", zap.String("value", caught.Value), zap.ByteString("stack", caught.Stack))
	}
}

// failureOf takes ErrAgain out of joined errors if any other is among them, so that it hides no failure.
func failureOf(err error) error {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok || !errors.Is(err, ErrAgain) {
		return err
	}

	var failures []error

	for _, one := range joined.Unwrap() {
		if one = failureOf(one); !errors.Is(one, ErrAgain) {
			failures = append(failures, one)
		}
	}

	return cmp.Or(errors.Join(failures...), ErrAgain)
}
