package runqueue

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWorkWaitsForAShortQueueOnlyAfterACallAndNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		waited := func(busy time.Duration) time.Duration {
			began := time.Now()

			await(func() bool { return time.Since(began) < busy })

			return time.Since(began)
		}

		t.Cleanup(func() {
			enabled.Store(false)
			lastCall.Store(nil)
		})

		Called()
		assert.Zero(t, waited(time.Hour), "in a process that is not only the server's")

		Enable()
		assert.Zero(t, waited(time.Hour), "before any call")

		Called()
		assert.Zero(t, waited(0))
		assert.Equal(t, 5*time.Millisecond, waited(5*time.Millisecond))
		assert.Equal(t, longest, waited(time.Hour))

		time.Sleep(afterCall)
		assert.Zero(t, waited(time.Hour), "after the calls")
	})
}

func TestTheQueueIsLongOnlyWhileGoroutinesWaitForACore(t *testing.T) {
	var (
		stop    atomic.Bool
		workers sync.WaitGroup
	)

	for range 4 * perCore * runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for !stop.Load() {
				runtime.Gosched()
			}
		})
	}

	assert.Eventually(t, isLong, time.Minute, time.Millisecond)
	stop.Store(true)
	workers.Wait()
	assert.Eventually(t, func() bool { return !isLong() }, time.Minute, time.Millisecond)
}
