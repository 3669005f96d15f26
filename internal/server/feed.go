package server

import (
	"context"
	"slices"
	"sync"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/service/progress"
	"cleanslate.dev/cleanslate/internal/state/query"
	"cleanslate.dev/cleanslate/internal/state/store"
)

// feeds watches what progress is made of, once for all clients and for as long as there are any. A slow client holds up no watch.
type feeds struct {
	mu   sync.Mutex
	open []*feed
	stop context.CancelFunc
}

// feed gathers the changes of one cluster for one client.
type feed struct {
	all     *feeds
	cluster string
	news    chan struct{}
	changes query.Changes
}

// subscribe returns a feed, which the caller has to close.
func (all *feeds) subscribe(ctx context.Context, st store.View, cluster string) (*feed, error) {
	all.mu.Lock()
	defer all.mu.Unlock()

	if len(all.open) == 0 {
		ctx, all.stop = context.WithCancel(context.WithoutCancel(ctx))
		// No event is an error, since the store never cuts off a watch of the server's own.
		if err := query.Follow(ctx, st, progress.Inputs, func(event state.Event) { all.pass(ctx, query.Latest(st), event) }); err != nil {
			all.stop()

			return nil, err
		}
	}

	f := &feed{all: all, cluster: cluster, news: make(chan struct{}, 1)}
	all.open = append(all.open, f)

	return f, nil
}

// pass leaves out only the feeds of clusters that an event is known not to concern.
func (all *feeds) pass(ctx context.Context, r query.Reader, event state.Event) {
	md := event.Resource.Metadata()
	cluster := clusterOf(ctx, r, event.Resource)
	// A machine that another cluster takes or frees is one less or more for a class.
	changesClasses := md.Type() == omni.MachineSetNodeType || md.Type() == resources.DebtType

	all.mu.Lock()
	defer all.mu.Unlock()

	for _, f := range all.open {
		if cluster == "" || cluster == f.cluster || (event.Old != nil && omni.ClusterOf(event.Old) == f.cluster) || (changesClasses && allocates(ctx, r, f.cluster)) {
			f.changes.Note(md, md.Labels())

			select {
			case f.news <- struct{}{}:
			default:
			}
		}
	}
}

// clusterOf is empty for what may concern any cluster.
func clusterOf(ctx context.Context, r query.Reader, res resource.Resource) string {
	switch res.Metadata().Type() {
	case omni.ClusterType:
		return res.Metadata().ID()
	case resources.MachineType:
		if node, _ := query.Find[*omni.MachineSetNode](ctx, r, res.Metadata().ID()); node != nil { // without an answer, it may concern any
			return omni.ClusterOf(node)
		}
	}

	return omni.ClusterOf(res)
}

func allocates(ctx context.Context, r query.Reader, cluster string) bool {
	sets, err := query.List[*omni.MachineSet](ctx, r, query.InCluster(cluster))

	return err != nil || slices.ContainsFunc(sets, func(set *omni.MachineSet) bool { return clusterspec.AllocationOf(set) != nil })
}

func (f *feed) take() (changes query.Changes) {
	f.all.mu.Lock()
	defer f.all.mu.Unlock()

	changes, f.changes = f.changes, changes

	return changes
}

func (f *feed) close() {
	f.all.mu.Lock()
	defer f.all.mu.Unlock()

	if f.all.open = slices.DeleteFunc(f.all.open, func(other *feed) bool { return other == f }); len(f.all.open) == 0 {
		f.all.stop()
	}
}
