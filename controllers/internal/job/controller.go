// Package job runs a controller's work for each key in a goroutine of its own, so that a machine that hangs, or a
// wipe that takes hours, holds up no other.
package job

import (
	"context"
	"slices"
	"sync"

	"github.com/cosi-project/runtime/pkg/controller"
	"github.com/cosi-project/runtime/pkg/resource"

	"cleanslate.dev/cleanslate/internal/state/query"
	"cleanslate.dev/cleanslate/internal/state/store"
)

// Spec describes a controller.
type Spec struct {
	// Run does what is due. After an error it is run again, and always after an input has changed.
	Run func(context.Context, *Job) error
	// Background, if set, runs beside all keys for as long as the controller does.
	Background func(context.Context, *Job)
	// Triggers are the types that concern other keys than their own ID.
	Triggers Triggers
	Name     string
	// Keys are the types whose IDs are keys.
	Keys    []resource.Type
	Outputs []resource.Type
	// Needs may name one of the Keys, if a run has nothing to do without that resource. No run is then started for a key that lacks it.
	Needs resource.Type
	// StateOnly is set if Run changes nothing but the state. It then does not wait for the disk. Unless it is ClusterScoped, only a few of its
	// runs go on at once, so Run must not pause.
	StateOnly bool
	// ClusterScoped is set if each key is a cluster, each of whose machines asks for runs. A run is then told which have, and rests afterwards.
	ClusterScoped bool
	// Urgent keeps that rest short, for a controller that the machines wait for.
	Urgent bool
	// Queued is set if each key is a machine that a run may call, and the watcher's news of it start runs. Only so many such
	// runs go on at once, of all controllers together. They wait before they read anything, so that none acts on an old intent.
	Queued bool
}

// Controller runs a Spec. A Dispatcher tells it of changes.
type Controller struct {
	spec              Spec
	view              store.View
	access, stateOnly controller.ReaderWriter
	owner             *Dispatcher
	limiter           limiter

	// mu guards the keys that are awake, and what their triggers have reported.
	mu      sync.Mutex
	awake   map[resource.ID]*task
	changes map[resource.ID]query.Changes
}

// New returns the controller that a spec describes.
func New(spec Spec) *Controller {
	return &Controller{spec: spec, awake: map[resource.ID]*task{}, changes: map[resource.ID]query.Changes{}}
}

func (c *Controller) newJob(id resource.ID, changed <-chan struct{}) *Job {
	return &Job{ReaderWriter: c.access, Clock: c.owner.clock, controller: c, view: c.view, ID: id, Changed: changed}
}

// notice wakes the keys that a changed resource concerns.
func (c *Controller) notice(ctx context.Context, md *resource.Metadata) error {
	if slices.Contains(c.spec.Keys, md.Type()) {
		c.Wake(ctx, md.ID())

		return nil
	}

	keys, err := c.spec.Triggers[md.Type()](ctx, query.Latest(c.view), md)

	for _, key := range keys {
		if c.spec.ClusterScoped {
			c.noteChange(key, md)
		}

		c.Wake(ctx, key)
	}

	return err
}

// Wake has a key run, or run once more if it is at work.
func (c *Controller) Wake(ctx context.Context, key resource.ID) {
	idle := c.spec.Needs != "" && !c.view.Has(c.spec.Needs, key)

	c.mu.Lock()
	defer c.mu.Unlock()

	t := c.awake[key]
	if ctx.Err() != nil || (t == nil && idle) {
		return
	}

	if t == nil {
		c.awake[key] = &task{controller: c, key: key, changed: make(chan struct{}, 1), delay: minDelay}
		c.awake[key].start(ctx)

		return
	}

	select {
	case t.changed <- struct{}{}:
	default:
	}

	if c.spec.Queued {
		c.owner.backlog.hurry(t)
	}
}

func (c *Controller) noteChange(key resource.ID, md *resource.Metadata) {
	c.mu.Lock()
	defer c.mu.Unlock()

	changes := c.changes[key]
	changes.Note(md, md.Labels())
	c.changes[key] = changes
}

// takeChanges returns what a key's triggers have reported since it was last called.
func (c *Controller) takeChanges(key resource.ID) query.Changes {
	c.mu.Lock()
	defer c.mu.Unlock()

	changes := c.changes[key]
	delete(c.changes, key)

	return changes
}

// retire puts a key to sleep, unless it was woken meanwhile.
func (c *Controller) retire(t *task) bool {
	c.mu.Lock()
	defer c.mu.Unlock()

	if len(t.changed) > 0 {
		return false
	}

	delete(c.awake, t.key)

	return true
}
