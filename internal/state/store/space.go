package store

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"cleanslate.dev/cleanslate/api/omni"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/cosi-project/runtime/pkg/state/impl/inmem"

	"cleanslate.dev/cleanslate/api/resources"
)

// key names a resource. Without an ID it names all of a type or, with a machine or a cluster, those of them that are labelled with it.
type key struct {
	namespace        resource.Namespace
	typ              resource.Type
	id               resource.ID
	machine, cluster string
}

// everything is the key that all resources come under.
var everything = key{}

func (k key) compare(other key) int {
	return cmp.Or(strings.Compare(k.namespace, other.namespace), strings.Compare(k.typ, other.typ), strings.Compare(k.id, other.id))
}

func keyOf(ptr resource.Pointer) key {
	return key{namespace: ptr.Namespace(), typ: ptr.Type(), id: ptr.ID()}
}

// keysOf returns each key that some versions of a resource come under. Any but the last may be nil.
func keysOf(versions ...resource.Resource) []key {
	md := versions[len(versions)-1].Metadata()
	all := key{namespace: md.Namespace(), typ: md.Type()}
	keys := append(make([]key, 0, 5), keyOf(md), all, everything)

	for _, res := range versions {
		if res == nil {
			continue
		}

		ofMachine, ofCluster := all, all
		ofMachine.machine, ofCluster.cluster = resources.MachineOf(res), omni.ClusterOf(res)

		for _, k := range [...]key{ofMachine, ofCluster} {
			if !slices.Contains(keys, k) {
				keys = append(keys, k)
			}
		}
	}

	return keys
}

// writer is where a space's writes go.
type writer interface {
	// put and remove may return before the write is safe. await returns once all under a key are. old may be nil.
	put(old, res resource.Resource) error
	remove(res resource.Resource) error
	await(k key) error
	// pending returns the commit that await would wait for, or nil.
	pending(k key) *commit
}

// space is a persistent namespace. It holds each call back until what it wrote or read is safe, so that nobody acts on an
// intent that a crash could take back. Only a watch can be ahead, so whoever passes its events on calls Sync first.
type space struct {
	state.CoreState

	writer  writer
	index   *index
	history *history
	mode
}

func newSpace(writer writer, name resource.Namespace, loaded []resource.Resource) *space {
	s := &space{writer: writer, index: newIndex()}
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

func (s *space) settle(ctx context.Context, k key, err error) error {
	if s.noSync {
		noteSeen(ctx, s.writer, k)

		return err
	}

	if err := s.writer.await(k); err != nil {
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

func (s *space) Get(ctx context.Context, ptr resource.Pointer, _ ...state.GetOption) (resource.Resource, error) {
	res, k := s.index.get(ptr), keyOf(ptr)

	switch {
	case res == nil:
		return nil, s.settle(ctx, k, missingError(k))
	case !s.noCopy:
		res = res.DeepCopy()
	}

	return res, s.settle(ctx, k, nil)
}

func (s *space) List(ctx context.Context, kind resource.Kind, options ...state.ListOption) (resource.List, error) {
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

	return resource.List{Items: items}, s.settle(ctx, scopeOf(kind, query.LabelQueries), nil)
}

// scopeOf returns a key that all comes under which a list can match.
func scopeOf(kind resource.Kind, queries resource.LabelQueries) key {
	scope := key{namespace: kind.Namespace(), typ: kind.Type()}

	if scope.machine = required(queries, resources.LabelMachine); scope.machine == "" {
		scope.cluster = required(queries, omni.LabelCluster)
	}

	return scope
}

// required returns the value that each of some queries demands of a label, if there is one.
func required(queries resource.LabelQueries, label string) (value string) {
	for _, query := range queries {
		i := slices.IndexFunc(query.Terms, func(term resource.LabelTerm) bool { return term.Key == label && isEquality(term) })
		if i < 0 || (value != "" && value != query.Terms[i].Value[0]) {
			return ""
		}

		if value = query.Terms[i].Value[0]; value == "" {
			return ""
		}
	}

	return value
}

func (s *space) Create(ctx context.Context, res resource.Resource, options ...state.CreateOption) error {
	return s.settle(ctx, keyOf(res.Metadata()), s.CoreState.Create(ctx, res, options...))
}

func (s *space) Update(ctx context.Context, res resource.Resource, options ...state.UpdateOption) error {
	return s.settle(ctx, keyOf(res.Metadata()), s.CoreState.Update(ctx, res, options...))
}

func (s *space) Destroy(ctx context.Context, ptr resource.Pointer, options ...state.DestroyOption) error {
	return s.settle(ctx, keyOf(ptr), s.CoreState.Destroy(ctx, ptr, options...))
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

func (b backing) Put(_ context.Context, _ resource.Type, res resource.Resource) error {
	old := b.space.index.get(res.Metadata())

	// Each of these may change only what those before it have not shared.
	internCommon(res)
	b.space.index.shareRepeated(res)
	shareUnchanged(old, res)

	err := b.space.writer.put(old, res)
	if err == nil {
		b.space.history.record(change{before: old, after: res})
	}

	return err
}

func (b backing) Destroy(_ context.Context, _ resource.Type, ptr resource.Pointer) error {
	old := b.space.index.get(ptr)

	err := b.space.writer.remove(old)
	if err == nil {
		b.space.history.record(change{before: old})
	}

	return err
}
