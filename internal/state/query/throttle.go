package query

import "time"

const longestPause = 4 * time.Second

// Throttle returns the pause after a look at a whole cluster, so that no such reader has much of a core. It is four times as long as
// the look took, and more for a long one. It also grows with the machines that the reader follows, since a thousand take minutes to
// change and need no look each second: 100 make for at least 40 ms, and 1,000 for longestPause.
func Throttle(look time.Duration, machines int) time.Duration {
	look = min(look, time.Second)
	times := 4 + look.Milliseconds()/20

	return min(max(look*time.Duration(times), time.Duration(4*machines*machines)*time.Microsecond), longestPause)
}
