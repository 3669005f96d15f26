package store

import (
	"context"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/cosi-project/runtime/pkg/state/impl/inmem"

	"cleanslate.dev/cleanslate/api/resources"
)

// key names a resource. Without an ID it names all of a type or, with a machine, those of them that are labelled with it.
type key struct {
	namespace resource.Namespace
	typ       resource.Type
	id        resource.ID
	machine   string
}

func keyOf(ptr resource.Pointer) key {
	return key{namespace: ptr.Namespace(), typ: ptr.Type(), id: ptr.ID()}
}

// keysOf returns each key that a resource comes under, and none for nil.
func keysOf(res resource.Resource) []key {
	if res == nil {
		return nil
	}

	md := res.Metadata()

	return []key{keyOf(md), {namespace: md.Namespace(), typ: md.Type()}, {namespace: md.Namespace(), typ: md.Type(), machine: resources.MachineOf(res)}}
}

// space is a persistent namespace. It holds each call back until what it wrote or read is safe, so that nobody acts on an
// intent that a crash could take back. Only a watch can be a commit ahead.
type space struct {
	state.CoreState

	store   *Store
	index   *index
	history *history
	mode
}

func newSpace(store *Store, name resource.Namespace, loaded []resource.Resource) *space {
	s := &space{store: store, index: newIndex()}
	s.history = newHistory(s.index)

	for _, res := range loaded {
		if res.Metadata().Namespace() == name {
			s.history.record(change{after: res})
		}
	}

	// COSI checks each write's version, owner and phase. Reads and watches are served here, so it needs no history.
	s.CoreState = inmem.NewStateWithOptions(inmem.WithHistoryMaxCapacity(1), inmem.WithBackingStore(backing{s}))(name)

	return s
}

func (s *space) settle(k key, err error) error {
	if s.noSync {
		return err
	}

	if err := s.store.backend.await(k); err != nil {
		return err
	}

	return err
}

// missingError words itself only if it is asked to. Most reads that find nothing expect that.
type missingError key

func (missingError) NotFoundError() {}

func (e missingError) Error() string {
	return inmem.ErrNotFound(resource.NewMetadata(e.namespace, e.typ, e.id, resource.VersionUndefined)).Error()
}

func (s *space) Get(_ context.Context, ptr resource.Pointer, _ ...state.GetOption) (resource.Resource, error) {
	res, k := s.index.get(ptr), keyOf(ptr)

	switch {
	case res == nil:
		return nil, s.settle(k, missingError(k))
	case !s.noCopy:
		res = res.DeepCopy()
	}

	return res, s.settle(k, nil)
}

func (s *space) List(_ context.Context, kind resource.Kind, options ...state.ListOption) (resource.List, error) {
	var query state.ListOptions

	for _, option := range options {
		option(&query)
	}

	items := s.index.list(kind.Type(), query)

	if !s.noCopy {
		for i, res := range items {
			items[i] = res.DeepCopy()
		}
	}

	scope := key{namespace: kind.Namespace(), typ: kind.Type()}

	if len(query.LabelQueries) == 1 {
		if only := narrowest(kind.Type(), query.LabelQueries[0]); only.label == resources.LabelMachine {
			scope.machine = only.value
		}
	}

	return resource.List{Items: items}, s.settle(scope, nil)
}

func (s *space) Create(ctx context.Context, res resource.Resource, options ...state.CreateOption) error {
	return s.settle(keyOf(res.Metadata()), s.CoreState.Create(ctx, res, options...))
}

func (s *space) Update(ctx context.Context, res resource.Resource, options ...state.UpdateOption) error {
	return s.settle(keyOf(res.Metadata()), s.CoreState.Update(ctx, res, options...))
}

func (s *space) Destroy(ctx context.Context, ptr resource.Pointer, options ...state.DestroyOption) error {
	return s.settle(keyOf(ptr), s.CoreState.Destroy(ctx, ptr, options...))
}

// backing implements inmem.BackingStore. COSI calls it under the type's lock, with the copy that it keeps.
type backing struct {
	space *space
}

func (b backing) Load(_ context.Context, handle inmem.LoadHandler) error {
	for _, res := range b.space.index.all() {
		if err := handle(res.Metadata().Type(), res); err != nil {
			return err
		}
	}

	return nil
}

func (b backing) Put(ctx context.Context, _ resource.Type, res resource.Resource) error {
	old := b.space.index.get(res.Metadata())
	shareUnchanged(old, res)

	err := b.space.store.backend.put(ctx, old, res)
	if err == nil {
		b.space.history.record(change{before: old, after: res})
		b.space.store.writes.Add(1)
	}

	return err
}

func (b backing) Destroy(ctx context.Context, _ resource.Type, ptr resource.Pointer) error {
	old := b.space.index.get(ptr)

	err := b.space.store.backend.remove(ctx, old)
	if err == nil {
		b.space.history.record(change{before: old})
		b.space.store.writes.Add(1)
	}

	return err
}
