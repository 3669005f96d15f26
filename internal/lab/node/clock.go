package node

import (
	"context"
	"errors"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/talos/pkg/machinery/resources/perf"
	timeres "github.com/siderolabs/talos/pkg/machinery/resources/time"

	"cleanslate.dev/cleanslate/internal/lab/resources"
)

// Talos refreshes its statistics this often.
const statsInterval = 30 * time.Second

// now is the time by the machine's clock.
func (n *Node) now() time.Time { return time.Now().Add(n.options.ClockOffset) }

// publishClock refreshes the statistics when they are due. A machine whose clock is wrong has that from its time server.
func (b *boot) publishClock(ctx context.Context, cfg *configuration) error {
	stats := perf.NewCPU()
	stats.TypedSpec().ContextSwitches = uint64(time.Now().UnixNano() / int64(statsInterval))

	status := timeres.NewStatus()
	status.TypedSpec().Synced = true
	status.TypedSpec().SyncDisabled = cfg != nil && cfg.NetworkTimeSyncConfig() != nil && cfg.NetworkTimeSyncConfig().Disabled()

	return errors.Join(resources.Set(ctx, b.state, stats), resources.Set(ctx, b.state, status))
}

// ownTime shows the times in the metadata of a resource that is read by the machine's clock.
type ownTime struct {
	state.CoreState

	offset time.Duration
}

func (s ownTime) Get(ctx context.Context, pointer resource.Pointer, options ...state.GetOption) (resource.Resource, error) {
	res, err := s.CoreState.Get(ctx, pointer, options...)
	if err != nil {
		return nil, err
	}

	s.shift(res)

	return res, nil
}

func (s ownTime) List(ctx context.Context, kind resource.Kind, options ...state.ListOption) (resource.List, error) {
	list, err := s.CoreState.List(ctx, kind, options...)

	for _, res := range list.Items {
		s.shift(res)
	}

	return list, err
}

func (s ownTime) shift(res resource.Resource) {
	md := res.Metadata()

	md.SetCreated(md.Created().Add(s.offset))
	md.SetUpdated(md.Updated().Add(s.offset))
}
