// Package query reads the state: single resources by their Go type, and all that belongs to a cluster, a machine or a teardown.
package query

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/cosi-project/runtime/pkg/controller"
	"github.com/cosi-project/runtime/pkg/controller/generic"
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/protobuf"
	"github.com/cosi-project/runtime/pkg/resource/typed"
	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/state/store"
)

// Reader is the state, or a controller's view of it.
type Reader = controller.Reader

// viewer is a Reader that has the store at hand. A client's has not.
type viewer interface{ NoCopy() store.View }

// NoCopy returns a reader that may give the store's own resources, which nobody may change.
func NoCopy(r Reader) Reader {
	if v, ok := r.(viewer); ok {
		return v.NoCopy()
	}

	return r
}

// Latest is NoCopy for a read that need not wait until what it has seen is on the disk.
func Latest(r Reader) Reader {
	if v, ok := r.(viewer); ok {
		return v.NoCopy().NoSync()
	}

	return r
}

// kinds has the pointer, without an ID, of each Go type that has been read. A definition is built anew whenever it is asked for.
var kinds sync.Map

type pointer struct{ namespace, typ, id string }

func (p pointer) Namespace() resource.Namespace { return p.namespace }
func (p pointer) Type() resource.Type           { return p.typ }
func (p pointer) ID() resource.ID               { return p.id }

func kindOf[R generic.ResourceWithRD]() *pointer {
	var none R

	known, ok := kinds.Load(none)
	if !ok {
		known, _ = kinds.LoadOrStore(none, &pointer{namespace: none.ResourceDefinition().DefaultNamespace, typ: none.ResourceDefinition().Type})
	}

	return known.(*pointer)
}

func pointerTo[R generic.ResourceWithRD](id resource.ID) pointer {
	p := *kindOf[R]()
	p.id = id

	return p
}

// Find returns a resource, or nil if there is none.
func Find[R generic.ResourceWithRD](ctx context.Context, r Reader, id resource.ID) (R, error) {
	res, err := safe.ReaderGet[R](ctx, r, pointerTo[R](id))
	if state.IsNotFoundError(err) {
		return res, nil
	}

	if err != nil {
		return res, fmt.Errorf("reading %s: %w", object.Name(pointerTo[R](id)), err)
	}

	return res, nil
}

// List returns the resources of a type, by ID.
func List[R generic.ResourceWithRD](ctx context.Context, r Reader, options ...state.ListOption) ([]R, error) {
	list, err := safe.ReaderList[R](ctx, r, kindOf[R](), options...)
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", kindOf[R]().typ, err)
	}

	items := slices.Grow([]R(nil), list.Len())
	for i := range list.Len() {
		items = append(items, list.Get(i))
	}

	return items, nil
}

// labelled limits a list to some values of labels. COSI's own option would build its query anew for each list.
func labelled(terms ...resource.LabelQueryOption) state.ListOption {
	queries := make(resource.LabelQueries, 1)

	for _, term := range terms {
		term(&queries[0])
	}

	return func(options *state.ListOptions) {
		if options.LabelQueries == nil {
			options.LabelQueries = queries
		} else {
			options.LabelQueries = append(options.LabelQueries, queries...)
		}
	}
}

// InCluster limits a list to a cluster.
func InCluster(name string) state.ListOption {
	return labelled(resource.LabelEqual(omni.LabelCluster, name))
}

// OnMachine limits a list to a machine.
func OnMachine(id string) state.ListOption {
	return labelled(resource.LabelEqual(resources.LabelMachine, id))
}

// OnMember limits a list to what a cluster has on a machine.
func OnMember(cluster, machine string) state.ListOption {
	return labelled(resource.LabelEqual(resources.LabelMachine, machine), resource.LabelEqual(omni.LabelCluster, cluster))
}

// InTeardown limits a list to a teardown.
func InTeardown(id string) state.ListOption {
	return labelled(resource.LabelEqual(resources.LabelTeardown, id))
}

// Lookup returns the spec of one of our resources, or nil if there is none.
func Lookup[T any, P protobuf.Spec[T], K typed.Extension](
	ctx context.Context, r Reader, _ func(resource.ID) *typed.Resource[resources.Spec[T, P], K], id resource.ID,
) (P, error) {
	res, err := Find[*typed.Resource[resources.Spec[T, P], K]](ctx, r, id)

	return object.Spec(res), err
}

// Specs returns the specs of one of our types, by ID.
func Specs[T any, P protobuf.Spec[T], K typed.Extension](
	ctx context.Context, r Reader, _ func(resource.ID) *typed.Resource[resources.Spec[T, P], K], options ...state.ListOption,
) (map[resource.ID]P, error) {
	items, err := List[*typed.Resource[resources.Spec[T, P], K]](ctx, r, options...)
	specs := make(map[resource.ID]P, len(items))

	for _, item := range items {
		specs[item.Metadata().ID()] = object.Spec(item)
	}

	return specs, err
}

// Children returns the resources of some types that belong to a cluster or a teardown.
func Children(ctx context.Context, r Reader, scope state.ListOption, types ...resource.Type) ([]resource.Resource, error) {
	var children []resource.Resource

	for _, typ := range types {
		list, err := r.List(ctx, object.Kind(typ), scope)
		if err != nil {
			return nil, err
		}

		children = append(children, list.Items...)
	}

	return children, nil
}
