package store

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// instant is a backend that takes everything at once.
type instant struct{ backend }

func (instant) takes(int, int) bool { return true }
func (instant) save(*commit) error  { return nil }

func TestACommitWaitsOnlyAfterABurstAndOnlyWhileWritesKeepComing(t *testing.T) {
	for name, c := range map[string]struct {
		burst, later int
		waits        time.Duration
	}{
		"after a lone write": {1, 0, 0},
		"all writers wait":   {busyWrites, 0, 2 * lull},
		"writes without end": {busyWrites, 100, longestPause},
	} {
		synctest.Test(t, func(t *testing.T) {
			committer := newCommitter(instant{}, nil)
			write := func(id string) *commit {
				pending, err := committer.enqueue(key{id: id}, []byte(id), nil)
				require.NoError(t, err)

				return pending
			}

			committer.flushing = true // so that the burst is one commit

			for i := range c.burst {
				write(fmt.Sprint("burst-", i))
			}

			committer.flusher.Go(committer.flush)
			synctest.Wait()

			began, next := time.Now(), write("next")

			committer.flusher.Go(func() {
				for i := range c.later {
					time.Sleep(lull / 2)
					write(fmt.Sprint("later-", i))
				}
			})

			require.NoError(t, committer.wait(next))
			assert.Equal(t, c.waits, time.Since(began), name)
			committer.flusher.Wait()
		})
	}
}
