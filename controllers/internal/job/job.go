package job

import (
	"context"
	"fmt"
	"slices"
	"time"

	"cleanslate.dev/cleanslate/internal/state/query"

	"github.com/cosi-project/runtime/pkg/controller"
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/cosi-project/runtime/pkg/state/owned"
	"go.uber.org/zap"
	"google.golang.org/protobuf/types/known/timestamppb"
	"k8s.io/utils/clock"

	"cleanslate.dev/cleanslate/internal/state/store"
)

// Job is one key's view of the state, and of the time.
type Job struct {
	controller.ReaderWriter
	clock.Clock

	// Changed signals a change of an input. A run that receives from it must read its inputs again.
	Changed <-chan struct{}
	// Wake has the key run again. It is for news from outside the state, and may be called after this run has ended.
	Wake func()
	ID   resource.ID
	// Changes is what the triggers of a cluster-scoped run have reported since the run before. It leaves out the types of the keys.
	Changes query.Changes
	// Rest may be set by a cluster-scoped run, as the least pause after it.
	Rest time.Duration

	controller *Controller
	view       store.View
}

// StateOnly returns the job for a part of its run that changes nothing but the state, and so need not wait for the disk.
func (j *Job) StateOnly() *Job {
	part := *j
	part.ReaderWriter, part.view = j.controller.stateOnly, j.view.NoSync()

	return &part
}

// Log names the controller and the key in each line. Most runs log nothing.
func (j *Job) Log() *zap.Logger {
	return j.controller.owner.log.WithLazy(zap.String("controller", j.controller.spec.Name), zap.String("id", j.ID))
}

// NoCopy lets query.NoCopy take a job.
func (j *Job) NoCopy() store.View { return j.view.NoCopy() }

// Timestamp is the present time, for a resource.
func (j *Job) Timestamp() *timestamppb.Timestamp { return timestamppb.New(j.Now()) }

// access is a controller's way into the state. Its writes do without the copies that COSI only looks at.
type access struct {
	*owned.State

	reads   store.View
	outputs []resource.Type
}

func newAccess(view store.View, spec Spec) access {
	return access{State: owned.New(view.NoCopy(), spec.Name), reads: view, outputs: spec.Outputs}
}

func (a access) Get(ctx context.Context, ptr resource.Pointer, options ...state.GetOption) (resource.Resource, error) {
	return a.reads.Get(ctx, ptr, options...)
}

func (a access) List(ctx context.Context, kind resource.Kind, options ...state.ListOption) (resource.List, error) {
	return a.reads.List(ctx, kind, options...)
}

func (a access) checkOutput(ptr resource.Pointer) error {
	if !slices.Contains(a.outputs, ptr.Type()) {
		return fmt.Errorf("%s is not among the controller's outputs", ptr.Type())
	}

	return nil
}

func (a access) Modify(ctx context.Context, fresh resource.Resource, change func(resource.Resource) error, options ...controller.ModifyOption) error {
	if err := a.checkOutput(fresh.Metadata()); err != nil {
		return err
	}

	return a.State.Modify(ctx, fresh, change, options...)
}

func (a access) Destroy(ctx context.Context, ptr resource.Pointer, options ...controller.DeleteOption) error {
	if err := a.checkOutput(ptr); err != nil {
		return err
	}

	return a.State.Destroy(ctx, ptr, options...)
}
