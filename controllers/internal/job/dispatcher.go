package job

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/cosi-project/runtime/pkg/controller"
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"
	"go.uber.org/zap"
	"k8s.io/utils/clock"

	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/infra/panics"
	"cleanslate.dev/cleanslate/internal/state/query"
	"cleanslate.dev/cleanslate/internal/state/store"
)

// Dispatcher stands for all controllers in COSI's runtime. It follows the state itself: COSI's queues search all that they hold for each
// change, and the end of a large cluster is a hundred thousand changes at once.
type Dispatcher struct {
	all     []*Controller
	byInput map[resource.Type][]*Controller
	view    store.View
	clock   clock.Clock
	log     *zap.Logger
	backlog *backlog
	running sync.WaitGroup
}

// NewDispatcher gives some controllers their state, their clock and their log. Each reads whatever it needs itself: as inputs, all those
// types would wake it each time one is removed.
func NewDispatcher(view store.View, clock clock.Clock, log *zap.Logger, all ...*Controller) *Dispatcher {
	d := &Dispatcher{all: all, byInput: map[resource.Type][]*Controller{}, view: view, clock: clock, log: log}
	d.backlog = newBacklog(&d.running, clock)

	for _, c := range all {
		if c.owner, c.view = d, view; c.spec.StateOnly {
			c.view = view.NoSync()
		}

		c.access, c.stateOnly = newAccess(c.view, c.spec), newAccess(view.NoSync(), c.spec)

		inputs := slices.AppendSeq(slices.Clone(c.spec.Keys), maps.Keys(c.spec.Triggers))
		slices.Sort(inputs)

		for _, typ := range slices.Compact(inputs) {
			d.byInput[typ] = append(d.byInput[typ], c)
		}
	}

	return d
}

// Name implements controller.Controller.
func (*Dispatcher) Name() string { return "Dispatcher" }

// Inputs implements controller.Controller.
func (*Dispatcher) Inputs() []controller.Input { return nil }

// Outputs implements controller.Controller. Each controller is held to its own.
func (*Dispatcher) Outputs() []controller.Output { return nil }

// Run implements controller.Controller. After an error, COSI calls it again.
func (d *Dispatcher) Run(ctx context.Context, _ controller.Runtime, _ *zap.Logger) error {
	defer func() {
		d.Wait()

		// The keys that were at work would seem so to the next call.
		for _, c := range d.all {
			c.mu.Lock()
			clear(c.awake)
			c.mu.Unlock()
		}
	}()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	if err := query.Follow(ctx, d.view, slices.Sorted(maps.Keys(d.byInput)), func(event state.Event) { d.pass(ctx, event.Resource.Metadata()) }); err != nil {
		return err
	}

	if err := d.begin(ctx); err != nil {
		return err
	}

	<-ctx.Done()

	return nil
}

// pass tells the controllers of a change. Their triggers read only memory, so a failure is a bug, which must not stop the others.
func (d *Dispatcher) pass(ctx context.Context, md *resource.Metadata) {
	for _, c := range d.byInput[md.Type()] {
		if err := panics.Catch(func() error { return c.notice(ctx, md) }); err != nil {
			d.log.Error("a change was not passed on", zap.String("controller", c.spec.Name), zap.String("resource", object.Name(md)), zap.Error(err))
		}
	}
}

// begin wakes every key that there is, and starts what the controllers do in the background.
func (d *Dispatcher) begin(ctx context.Context) error {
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
