package job

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/cosi-project/runtime/pkg/controller"
	"github.com/cosi-project/runtime/pkg/resource"
	"go.uber.org/zap"
	"k8s.io/utils/clock"

	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/infra/panics"
	"cleanslate.dev/cleanslate/internal/state/query"
	"cleanslate.dev/cleanslate/internal/state/store"
)

// Dispatcher stands for all controllers in COSI's runtime. A change concerns many of them, and a turn through a queue of
// COSI's costs more than most of their runs.
type Dispatcher struct {
	all     []*Controller
	byInput map[resource.Type][]*Controller
	clock   clock.Clock
	log     *zap.Logger
	backlog *backlog
	running sync.WaitGroup
}

// NewDispatcher gives some controllers their state, their clock and their log. Each reads whatever it needs itself: as inputs, all those
// types would wake it each time one is removed.
func NewDispatcher(view store.View, clock clock.Clock, log *zap.Logger, all ...*Controller) *Dispatcher {
	d := &Dispatcher{all: all, byInput: map[resource.Type][]*Controller{}, clock: clock, log: log}
	d.backlog = newBacklog(&d.running, clock)

	for _, c := range all {
		if c.owner, c.view = d, view; c.spec.StateOnly {
			c.view = view.NoSync()
		}

		c.access = newAccess(c.view, c.spec)

		inputs := slices.AppendSeq(slices.Clone(c.spec.Keys), maps.Keys(c.spec.Triggers))
		slices.Sort(inputs)

		for _, typ := range slices.Compact(inputs) {
			d.byInput[typ] = append(d.byInput[typ], c)
		}
	}

	return d
}

// Name implements controller.QController.
func (*Dispatcher) Name() string { return "Dispatcher" }

// Settings implements controller.QController. All inputs are mapped ones, since only those come with their labels.
func (d *Dispatcher) Settings() controller.QSettings {
	settings := controller.QSettings{RunHook: d.begin, ShutdownHook: d.Wait}

	for _, typ := range slices.Sorted(maps.Keys(d.byInput)) {
		settings.Inputs = append(settings.Inputs, controller.Input{Namespace: resources.DefaultNamespace, Type: typ, Kind: controller.InputQMapped})
	}

	return settings
}

// MapInput implements controller.QController. It wakes the keys itself, and so returns none.
func (d *Dispatcher) MapInput(ctx context.Context, _ *zap.Logger, _ controller.QRuntime, md controller.ReducedResourceMetadata) (_ []resource.Pointer, err error) {
	for _, c := range d.byInput[md.Type()] {
		err = errors.Join(err, panics.Catch(func() error { return c.notice(ctx, md) }))
	}

	return nil, err
}

// Reconcile implements controller.QController. With no primary input, it is never called.
func (*Dispatcher) Reconcile(context.Context, *zap.Logger, controller.QRuntime, resource.Pointer) error {
	return errors.ErrUnsupported
}

// begin wakes every key that there is, and starts what the controllers do in the background. After an error, COSI calls it again.
func (d *Dispatcher) begin(ctx context.Context, _ *zap.Logger, _ controller.QRuntime) error {
	for _, c := range d.all {
		for _, typ := range c.spec.Keys {
			list, err := query.Latest(c.view).List(ctx, object.Kind(typ))
			if err != nil {
				return err
			}

			for _, res := range list.Items {
				c.Wake(ctx, res.Metadata().ID())
			}
		}
	}

	for _, c := range d.all {
		if c.spec.Background != nil {
			d.running.Go(func() { c.runBackground(ctx) })
		}
	}

	return nil
}

// runBackground starts over after a panic.
func (c *Controller) runBackground(ctx context.Context) {
	for j := c.newJob("", nil); ctx.Err() == nil; j.Pause(ctx, maxDelay, nil) {
		err := panics.Catch(func() error {
			c.spec.Background(ctx, j)

			return nil
		})
		if err == nil {
			return
		}

		j.LogPanic(err)
	}
}

// Wait returns once no key is awake. If the context has ended, none wakes afterwards.
func (d *Dispatcher) Wait() {
	for _, c := range d.all {
		c.mu.Lock()   // whoever has it is about to start a run
		c.mu.Unlock() //nolint:staticcheck // see above
	}

	d.running.Wait()
}
