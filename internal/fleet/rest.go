package fleet

import (
	"context"
	"time"
)

// Pace is how often a reader looks at a whole cluster. It is the length of look that adds one more look's length to the rest after it.
type Pace time.Duration

// A cluster that takes minutes to change needs no news each second, least of all for a reader that no step waits for.
const (
	PaceOfWork = Pace(20 * time.Millisecond)
	PaceOfNews = Pace(2 * time.Millisecond)
)

// Rest follows a look. It takes at least four times as long as that did, so that no such reader has more than a fifth of a core.
func (p Pace) Rest(ctx context.Context, began time.Time) {
	look := min(time.Since(began), time.Second)

	select {
	case <-ctx.Done():
	case <-time.After(min(look*(4+look/time.Duration(p)), 4*time.Second)):
	}
}
