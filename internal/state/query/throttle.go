package query

import (
	context "context"
	"time"
)

const longestRest = 4 * time.Second

// Throttle follows a look at a whole cluster, so that no such reader has much of a core. It takes four times as long as the look did,
// and more for a long one. It also grows with the machines that the reader follows, since a thousand take minutes to change and
// need no look each second: 100 make for at least 40 ms, and 1,000 for longestRest.
func Throttle(ctx context.Context, began time.Time, machines int) {
	look := min(time.Since(began), time.Second)
	times := 4 + look.Milliseconds()/20
	rest := max(look*time.Duration(times), time.Duration(4*machines*machines)*time.Microsecond)

	select {
	case <-ctx.Done():
	case <-time.After(min(rest, longestRest)):
	}
}
