// Package metrics is what a server tells Prometheus.
package metrics

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/cosi-project/runtime/pkg/state"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"go.uber.org/zap"
	"k8s.io/utils/clock"

	"cleanslate.dev/cleanslate/internal/state/query"
)

// Store is what the metrics need of the store, besides its resources.
type Store interface {
	Writes() uint64
	Commits() uint64
	// Err is not nil once the store is of no more use.
	Err() error
}

// source is what a leader measures during one term.
type source struct {
	state state.State
	store Store
	// watchFailed is set once the ends of some steps are no longer seen.
	watchFailed atomic.Bool
}

// Metrics outlives the terms of a replica.
type Metrics struct {
	*prometheus.Registry

	clock clock.PassiveClock
	log   *zap.Logger
	steps *prometheus.HistogramVec
	// source is nil unless the server leads.
	source atomic.Pointer[source]
}

// New returns those of a server that does not lead yet.
func New(clock clock.PassiveClock, log *zap.Logger) *Metrics {
	m := &Metrics{clock: clock, log: log, Registry: prometheus.NewRegistry(), steps: prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "cleanslate_step_duration_seconds", Help: "From the start of a step to its end, waits included.", Buckets: prometheus.ExponentialBuckets(0.25, 4, 10),
	}, []string{"step"})}

	m.MustRegister(m.steps, gauges{m}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	return m
}

// Follow measures a store until the context ends.
func (m *Metrics) Follow(ctx context.Context, st state.State, store Store) error {
	src := &source{state: st, store: store}

	if err := query.Follow(ctx, st, slices.Sorted(maps.Keys(stepName)), func(event state.Event) { m.note(src, event) }); err != nil {
		return err
	}

	m.source.Store(src)
	context.AfterFunc(ctx, func() { m.source.CompareAndSwap(src, nil) })

	return nil
}

func (m *Metrics) note(src *source, event state.Event) {
	switch {
	case event.Type == state.Errored:
		m.log.Error("the durations of steps are no longer measured", zap.Error(event.Error))
		src.watchFailed.Store(true)
	case endsStep(event):
		m.observe(event.Resource)
	}
}
