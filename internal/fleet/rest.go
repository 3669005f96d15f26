package fleet

import (
	"context"
	"time"
)

const longestRest = 4 * time.Second

// Rest follows a look at a whole cluster, so that no such reader has much of a core. It takes four times as long as the look did,
// and more for a long one, up to longestRest.
func Rest(ctx context.Context, began time.Time) { RestAfterNews(ctx, began, 0) }

// RestAfterNews is Rest for a reader that only shows a cluster's tasks. A cluster with thousands takes minutes to change, and
// needs no news each second: 1,000 tasks make for at least 0.1 s, and 6,000 for 3.6 s.
func RestAfterNews(ctx context.Context, began time.Time, tasks int) {
	look := min(time.Since(began), time.Second)
	times := 4 + look.Milliseconds()/20
	rest := max(look*time.Duration(times), time.Duration(tasks*tasks/10)*time.Microsecond)

	select {
	case <-ctx.Done():
	case <-time.After(min(rest, longestRest)):
	}
}
