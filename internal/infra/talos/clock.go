package talos

import (
	"context"
	"time"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/talos/pkg/machinery/resources/perf"
	timeres "github.com/siderolabs/talos/pkg/machinery/resources/time"
)

// StatsInterval is how often Talos refreshes its CPU statistics.
const StatsInterval = 30 * time.Second

// Clock is how a machine's clock compares with this computer's.
type Clock struct {
	// Offset is what the machine is ahead by at least or, if negative, behind by at least. It may be off by StatsInterval more.
	Offset time.Duration
	// Waiting is set while Talos waits for a time server.
	Waiting bool
}

// Clock reads the time at which Talos last refreshed its CPU statistics. Talos's own call for the time fails without a time
// server, and before 1.13 maintenance mode has neither that nor SystemStat.
func (n *Node) Clock(ctx context.Context) (Clock, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()

	asked := time.Now()

	stats, err := safe.StateGetByID[*perf.CPU](ctx, n.client.COSI, perf.CPUID)
	if err != nil {
		return Clock{}, failed("reading the clock", err)
	}

	clock := Clock{Offset: leastOffset(stats.Metadata().Updated(), asked, time.Now())}

	// There is no status until Talos knows which time servers to ask.
	status, err := safe.StateGetByID[*timeres.Status](ctx, n.client.COSI, timeres.StatusID)
	if err != nil && !state.IsNotFoundError(err) {
		return Clock{}, failed("reading the state of time sync", err)
	}

	clock.Waiting = err != nil || !status.TypedSpec().Synced

	return clock, nil
}

// leastOffset is zero if a right clock could have made the stamp.
func leastOffset(stamp, asked, answered time.Time) time.Duration {
	if stamp.After(answered) {
		return stamp.Sub(answered)
	}

	return min(stamp.Add(StatsInterval).Sub(asked), 0)
}
