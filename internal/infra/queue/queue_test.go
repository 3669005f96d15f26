package queue_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"cleanslate.dev/cleanslate/internal/infra/queue"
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
				_, leave := q.Enter(t.Context())
				defer leave()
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

		q.Enter(t.Context())
		assert.Equal(t, 2*time.Second, time.Since(began))

		// Also while others get on.
		q, began = queue.New(2), time.Now()
		q.Enter(t.Context())

		for time.Since(began) < 10*time.Second {
			_, leave := q.Enter(t.Context())
			time.Sleep(500 * time.Millisecond)
			leave()
		}

		q.Enter(t.Context())
		q.Enter(t.Context())
		assert.Equal(t, 10*time.Second, time.Since(began))
	})
}

func TestMachinesThatDoNotAnswerCostOthersLittle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, began := queue.New(8), time.Now()

		for range 24 {
			ctx, _ := q.Enter(t.Context())
			queue.Await(ctx)
		}

		q.Enter(t.Context())
		assert.Equal(t, 300*time.Millisecond, time.Since(began))
	})
}

func TestWorkThatIsAnsweredCountsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, began := queue.New(1), time.Now()

		late, leaveLate := q.Enter(t.Context())
		queue.Await(late)

		prompt, leavePrompt := q.Enter(t.Context())
		queue.Await(prompt)
		queue.Answered(prompt)
		queue.Answered(late)
		assert.Equal(t, 100*time.Millisecond, time.Since(began))

		// Two are inside, so the next waits for both.
		time.AfterFunc(200*time.Millisecond, leaveLate)
		time.AfterFunc(400*time.Millisecond, leavePrompt)

		gone, leave := q.Enter(t.Context())
		assert.Equal(t, 500*time.Millisecond, time.Since(began))

		// An answer after the end takes no place.
		queue.Await(gone)
		time.Sleep(200 * time.Millisecond)
		leave()
		queue.Answered(gone)

		q.Enter(t.Context())
		assert.Equal(t, 700*time.Millisecond, time.Since(began))
	})
}

func TestWorkThatGetsFurtherKeepsItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, began := queue.New(1), time.Now()
		ctx, _ := q.Enter(t.Context())

		go func() {
			for range 6 {
				time.Sleep(500 * time.Millisecond)
				queue.Moved(ctx)
			}
		}()

		q.Enter(t.Context())
		assert.Equal(t, 4*time.Second, time.Since(began), "a second after its last news")
	})
}

func TestNoPlaceIsLentForAnAnswerThatIsAsLateAsAllOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(1)

		call := func(ctx context.Context, leave func()) {
			queue.Await(ctx)
			time.Sleep(200 * time.Millisecond)
			queue.Answered(ctx)
			leave()
		}

		for range 10 {
			call(q.Enter(t.Context()))
		}

		began := time.Now()

		go call(q.Enter(t.Context()))

		unreachable, _ := q.Enter(t.Context())
		assert.Equal(t, 200*time.Millisecond, time.Since(began))

		queue.Await(unreachable)
		q.Enter(t.Context())
		assert.Less(t, time.Since(began), time.Second, "one that is much later still lends its place")
	})
}
