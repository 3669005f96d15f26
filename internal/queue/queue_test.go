package queue_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"cleanslate.dev/cleanslate/internal/queue"
)

func TestSlowWorkKeepsItsPlaceWhileTheQueueMoves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			all    sync.WaitGroup
			inside atomic.Int32
		)

		q := queue.New(8)

		// Each takes four seconds, and one ends every half second.
		for i := range 100 {
			all.Go(func() {
				defer q.Enter(t.Context())()
				defer inside.Add(-1)

				assert.LessOrEqual(t, inside.Add(1), int32(8))
				time.Sleep(min(time.Duration(i+1)*500*time.Millisecond, 4*time.Second))
			})
			synctest.Wait()
		}

		all.Wait()
	})
}

func TestWorkThatHangsLosesItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, began := queue.New(8), time.Now()

		for range 16 {
			q.Enter(t.Context())
		}

		q.Enter(t.Context())()
		assert.Equal(t, 2*time.Second, time.Since(began))

		// Also while others get on.
		q, began = queue.New(2), time.Now()
		q.Enter(t.Context())

		for time.Since(began) < 10*time.Second {
			leave := q.Enter(t.Context())
			time.Sleep(500 * time.Millisecond)
			leave()
		}

		q.Enter(t.Context())
		q.Enter(t.Context())
		assert.Equal(t, 10*time.Second, time.Since(began))
	})
}
