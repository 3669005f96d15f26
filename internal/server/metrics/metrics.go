// Package metrics is what a server tells Prometheus.
package metrics

import (
	"context"
	"sync/atomic"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"google.golang.org/protobuf/proto"
	"k8s.io/utils/clock"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/state/store"
)

var (
	leader   = describe("leader", "1 on the server that runs the controllers. Only that one has the other gauges.")
	running  = describe("teardowns", "Teardowns under way.")
	blocked  = describe("teardowns_blocked", "Teardowns of which a step waits for something.")
	longest  = describe("teardown_longest_wait_seconds", "The age of the oldest such wait.")
	debtors  = describe("owed_machines", "Machines that are owed a wipe or a reset.")
	owed     = describe("owed_wipes", "Disks of those machines that are still to be wiped.")
	written  = describe("store_writes_total", "Writes to the state since this server began to lead.")
	stepName = map[resource.Type]string{
		resources.PowerOnType: teardown.StepPowerOn, resources.HookRunType: "hook", resources.StorageFinalizerType: teardown.StepStorage, resources.NodeStepType: "",
		resources.DiskReleaseType: teardown.StepRelease, resources.DiskWipeType: teardown.StepWipe, resources.MachineResetType: teardown.StepReset,
	}
)

func describe(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("cleanslate_"+name, help, nil, nil)
}

// Metrics outlives the terms of a replica.
type Metrics struct {
	*prometheus.Registry

	clock clock.PassiveClock
	steps *prometheus.HistogramVec
	store atomic.Pointer[store.Store]
}

// New returns those of a server that does not lead yet.
func New(clock clock.PassiveClock) *Metrics {
	m := &Metrics{clock: clock, Registry: prometheus.NewRegistry(), steps: prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "cleanslate_step_duration_seconds", Help: "From the start of a step to its end, waits included.", Buckets: prometheus.ExponentialBuckets(0.25, 4, 10),
	}, []string{"step"})}

	m.MustRegister(m.steps, gauges{m}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	return m
}

// Follow measures a store until the context ends.
func (m *Metrics) Follow(ctx context.Context, st *store.Store) error {
	events := make(chan []state.Event)

	for typ := range stepName {
		if err := st.WatchKindAggregated(ctx, object.Kind(typ), events); err != nil {
			return err
		}
	}

	m.store.Store(st)

	go func() {
		defer m.store.CompareAndSwap(st, nil)

		for {
			select {
			case <-ctx.Done():
				return
			case batch := <-events:
				for _, event := range batch {
					if endsStep(event) {
						m.observe(event.Resource)
					}
				}
			}
		}
	}()

	return nil
}

// endsStep also holds for a creation, which is all that a watch that has fallen behind may see of a step.
func endsStep(event state.Event) bool {
	switch event.Type {
	case state.Created:
		return teardown.Finished(stepOf(event.Resource))
	case state.Updated:
		return teardown.Finished(stepOf(event.Resource)) && !teardown.Finished(stepOf(event.Old))
	default:
		return false
	}
}

func stepOf(res resource.Resource) *pb.Step {
	return res.Spec().(interface{ GetValue() proto.Message }).GetValue().(interface{ GetStep() *pb.Step }).GetStep()
}

func (m *Metrics) observe(res resource.Resource) {
	name := stepName[res.Metadata().Type()]
	if node, ok := res.(*resources.NodeStep); ok {
		name = object.Spec(node).Action
	}

	m.steps.WithLabelValues(name).Observe(stepOf(res).Finished.AsTime().Sub(res.Metadata().Created()).Seconds())
}

// gauges describes nothing in advance, since a follower has fewer than a leader.
type gauges struct {
	*Metrics
}

func (gauges) Describe(chan<- *prometheus.Desc) {}

func (m gauges) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value)
	}

	st := m.store.Load()
	if st == nil {
		gauge(leader, 0)

		return
	}

	c, err := take(context.Background(), st.View(state.WrapCore).NoCopy(), m.clock.Now())
	if err != nil {
		out <- prometheus.NewInvalidMetric(running, err)

		return
	}

	for desc, value := range map[*prometheus.Desc]int{leader: 1, running: c.teardowns, blocked: len(c.blocked), debtors: c.debtors, owed: c.owed} {
		gauge(desc, float64(value))
	}

	gauge(longest, c.longest.Seconds())

	out <- prometheus.MustNewConstMetric(written, prometheus.CounterValue, float64(st.Writes()))
}
