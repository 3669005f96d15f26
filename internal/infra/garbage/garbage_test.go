package garbage

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestGarbageGetsLessRoomInALargeFleetAndLeastDuringAPeak(t *testing.T) {
	for name, c := range map[string]struct {
		inUse, lasting, machines int64
		percent                  int
	}{
		"a few machines":       {20, 20, 3, 100},
		"a thousand":           {104, 104, 1000, 50},
		"ten thousand at rest": {600, 600, 10000, 82},
		"ten thousand":         {800, 800, 10000, 36},
		"with many records":    {1000, 1000, 10000, 35},
		"a small peak":         {1100, 1000, 10000, 22},
		"a peak past all room": {2000, 800, 10000, 10},
	} {
		assert.Equal(t, c.percent, percentFor(c.inUse<<20, c.lasting<<20, c.machines), name)
	}
}

func TestTheHeapDoesWithoutTheFleetsRoomForAWhileAfterALargeReport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		defer Follow(func() int { return 10000 })()

		madeRoom.Store(nil)
		MakeRoom(manyMachines - 1)
		assert.EqualValues(t, 10000, machines())

		MakeRoom(manyMachines)
		assert.Zero(t, machines())

		time.Sleep(brief)
		assert.EqualValues(t, 10000, machines())
	})
}
