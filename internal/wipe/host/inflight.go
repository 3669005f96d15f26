//go:build linux

package host

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// These are places in a device's attribute "stat". Its requests in flight include the reads, and what is still queued. The attribute
// "inflight" counts the writes apart, but only those that the drive has been given. With "queue/iostats" off, both say 0.
const (
	statWritesDone = 4
	statInFlight   = 8
)

const (
	// Linux's schedulers let reads hold a queued write back for half of this by default. What stays in flight after it is only reads.
	quietTime    = 10 * time.Second
	longestDrain = time.Minute
)

// awaitWrites waits for the writes that the device has queued or begun. Files' data is among them, which no flush of the device waits
// for, and which could land on what has been wiped.
func (b Block) awaitWrites(ctx context.Context) error {
	began := time.Now()

	for wrote, done := began, ""; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		stat, atDrive := strings.Fields(b.Attr("stat")), strings.Fields(b.Attr("inflight"))
		if len(stat) <= statInFlight || len(atDrive) != 2 {
			return fmt.Errorf("the kernel does not say whether %s is still being written to", b.Node())
		}

		if atDrive[1] != "0" || stat[statWritesDone] != done {
			wrote, done = time.Now(), stat[statWritesDone]
		}

		switch {
		case stat[statInFlight] == "0", time.Since(wrote) >= quietTime:
			return nil
		case time.Since(began) >= longestDrain:
			return fmt.Errorf("%s is still being written to after %s", b.Node(), longestDrain)
		}
	}

	return context.Cause(ctx)
}
