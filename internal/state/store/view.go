package store

import (
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/cosi-project/runtime/pkg/state/impl/namespaced"

	"cleanslate.dev/cleanslate/api/resources"
)

// mode says which of the store's two safeguards a view does without.
type mode struct{ noCopy, noSync bool }

// View is the state, with a way to the faster views of it. It is only a pointer, so that handing it on allocates nothing.
type View struct{ *view }

type view struct {
	state.State

	store          *Store
	noCopy, noSync *view
}

// View returns the ordinary view. wrap is applied to it, and to each that is derived from it.
func (s *Store) View(wrap func(state.CoreState) state.State) View {
	all := map[mode]*view{}

	for _, m := range []mode{{}, {noCopy: true}, {noSync: true}, {noCopy: true, noSync: true}} {
		all[m] = &view{store: s, State: wrap(namespaced.NewState(func(name resource.Namespace) state.CoreState {
			if s.spaces[name] == nil {
				return s.State
			}

			space := *s.spaces[name]
			space.mode = m

			return &space
		}))}
	}

	for m, v := range all {
		v.noCopy, v.noSync = all[mode{noCopy: true, noSync: m.noSync}], all[mode{noCopy: m.noCopy, noSync: true}]
	}

	return View{all[mode{}]}
}

// NoCopy returns a view whose reads give the store's own resources. Nobody may change those. Modify may use it, since
// that changes a copy, as long as its fresh resource is not one of the store's own.
func (v View) NoCopy() View { return View{v.noCopy} }

// NoSync returns a view whose calls do not wait for the disk. Writes get there in order, so the caller ends with an
// ordinary one before it acts on them or confirms them.
func (v View) NoSync() View { return View{v.noSync} }

// Sync returns once all writes so far are safe.
func (v View) Sync() error { return v.store.commits.await(everything) }

// Revision counts the writes to some types of the default namespace. Unlike a watch, it is never late.
func (v View) Revision(types ...resource.Type) (writes int64) {
	h := v.store.spaces[resources.DefaultNamespace].history

	h.mu.Lock()
	defer h.mu.Unlock()

	for _, typ := range types {
		writes += h.journal(typ).end()
	}

	return writes
}

// Has tells whether a resource of the default namespace exists. It does not wait for the disk.
func (v View) Has(typ resource.Type, id resource.ID) bool {
	return v.store.spaces[resources.DefaultNamespace].index.find(typ, id) != nil
}
