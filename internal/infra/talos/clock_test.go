package talos

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAnOffsetIsNoMoreThanTheStampProves(t *testing.T) {
	asked := time.Unix(1e9, 0)

	for stamp, want := range map[time.Duration]time.Duration{
		0: 0, 5 * time.Second: 0, -StatsInterval: 0,
		time.Minute:  55 * time.Second,
		-time.Minute: -30 * time.Second,
	} {
		assert.Equal(t, want, leastOffset(asked.Add(stamp), asked, asked.Add(5*time.Second)), "stamped at %s", stamp)
	}
}
