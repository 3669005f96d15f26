package garbage

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestGarbageGetsLessRoomInALargeFleetAndLeastDuringAPeak(t *testing.T) {
	for name, c := range map[string]struct {
		inUse, lasting int64
		percent        int
	}{
		"a few machines":       {20, 20, 100},
		"a thousand":           {104, 104, 50},
		"ten thousand":         {800, 800, 35},
		"a small peak":         {900, 800, 20},
		"a peak past all room": {2000, 800, 10},
	} {
		assert.Equal(t, c.percent, percentFor(c.inUse<<20, c.lasting<<20), name)
	}
}
