package job

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"go.uber.org/zap"
	"k8s.io/utils/clock"

	"cleanslate.dev/cleanslate/internal/state/storetest"
)

const manyKeys = 10 * stateRunsAtOnce

// wakeMany wakes each key twice, and returns the count of runs that have begun.
func wakeMany(ctx context.Context, t *testing.T, spec Spec, end func() error) (*Dispatcher, *atomic.Int64) {
	var begun atomic.Int64

	spec.Run = func(context.Context, *Job) error {
		begun.Add(1)

		return end()
	}

	c := New(spec)
	d := NewDispatcher(storetest.Open(t), clock.RealClock{}, zap.NewNop(), c)

	for range 2 {
		for i := range manyKeys {
			c.Wake(ctx, fmt.Sprint(i))
		}

		synctest.Wait()
	}

	return d, &begun
}

func TestOnlyAFewRunsOnTheStateGoOnAtOnceAndNoChangeIsLost(t *testing.T) {
	for _, c := range []struct {
		spec   Spec
		atOnce int
	}{{Spec{StateOnly: true}, stateRunsAtOnce}, {Spec{StateOnly: true, ClusterScoped: true}, manyKeys}, {Spec{}, manyKeys}} {
		synctest.Test(t, func(t *testing.T) {
			finish := make(chan error)
			d, begun := wakeMany(t.Context(), t, c.spec, func() error { return <-finish })
			assert.EqualValues(t, c.atOnce, begun.Load())

			close(finish)
			d.Wait()
			assert.EqualValues(t, manyKeys+c.atOnce, begun.Load(), "a key runs again only if it was woken after its run had begun")
		})
	}
}

func TestAFailedRunOnTheStateKeepsNoOtherWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())

		d, begun := wakeMany(ctx, t, Spec{StateOnly: true}, func() error { return errors.New("it failed") })
		assert.EqualValues(t, manyKeys, begun.Load())

		stop()
		d.Wait()
	})
}

func TestRunsOnTheStateThatStillWaitEndWithTheServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())

		d, begun := wakeMany(ctx, t, Spec{StateOnly: true}, func() error {
			<-ctx.Done()

			return nil
		})

		stop()
		d.Wait()
		assert.EqualValues(t, stateRunsAtOnce, begun.Load())
		assert.Zero(t, d.all[0].limiter.running, "the next term as leader has all places")
		assert.Empty(t, d.all[0].limiter.waiting)
	})
}
