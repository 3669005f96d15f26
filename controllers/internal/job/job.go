package job

import (
	context "context"

	"github.com/cosi-project/runtime/pkg/controller"
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"
	"go.uber.org/zap"

	"cleanslate.dev/cleanslate/internal/state/store"
)

// Job is one key's view of the state.
type Job struct {
	controller.QRuntime

	Log *zap.Logger
	// Changed signals a change of an input. A run that receives from it must read its inputs again.
	Changed <-chan struct{}
	ID      resource.ID
	// A wide run may set Following to how many machines it follows, which lengthens the rest after it.
	Following int
}

// view adds a controller's Reads to what COSI lets it read, and spares its writes the copies that COSI only looks at.
type view struct {
	controller.QRuntime

	of *Controller
}

func (v view) Get(ctx context.Context, ptr resource.Pointer, options ...state.GetOption) (resource.Resource, error) {
	if v.of.readsDirectly(ptr.Type()) {
		return v.of.state.Get(ctx, ptr, options...)
	}

	return v.QRuntime.Get(ctx, ptr, options...)
}

func (v view) List(ctx context.Context, kind resource.Kind, options ...state.ListOption) (resource.List, error) {
	if v.of.readsDirectly(kind.Type()) {
		return v.of.state.List(ctx, kind, options...)
	}

	return v.QRuntime.List(ctx, kind, options...)
}

func (v view) Modify(ctx context.Context, fresh resource.Resource, change func(resource.Resource) error, options ...controller.ModifyOption) error {
	return v.QRuntime.Modify(store.Shared(ctx), fresh, change, options...)
}

func (v view) Teardown(ctx context.Context, ptr resource.Pointer, options ...controller.DeleteOption) (bool, error) {
	return v.QRuntime.Teardown(store.Shared(ctx), ptr, options...)
}

func (v view) AddFinalizer(ctx context.Context, ptr resource.Pointer, finalizers ...resource.Finalizer) error {
	return v.QRuntime.AddFinalizer(store.Shared(ctx), ptr, finalizers...)
}

func (v view) RemoveFinalizer(ctx context.Context, ptr resource.Pointer, finalizers ...resource.Finalizer) error {
	return v.QRuntime.RemoveFinalizer(store.Shared(ctx), ptr, finalizers...)
}
