package store

import (
	"hash/maphash"
	"slices"
	"strings"
	"sync"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/resources"
)

// indexed are the labels that a query for one machine, one cluster, its control planes or one teardown goes by.
var indexed = []string{resources.LabelMachine, omni.LabelClusterMachine, omni.LabelCluster, omni.LabelControlPlane, resources.LabelTeardown}

// shelfName says what is on a shelf. Without a label that is all of a type, and with one those that have this value.
type shelfName struct {
	label, value string
	// lacking is for those that lack the label: the patches of a cluster that are not for one machine.
	lacking bool
}

// shelfID stands for a shelf's name, and holds nothing that the garbage collector has to follow. It is too long for two names to share one.
type shelfID [2]uint64

var shelfSeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func (n shelfName) id() shelfID {
	return shelfID{maphash.Comparable(shelfSeeds[0], n), maphash.Comparable(shelfSeeds[1], n)}
}

// wholeType is the shelf that has all resources of a type.
var wholeType = shelfName{}.id()

// kindIndex has the resources of one type.
type kindIndex struct {
	byID    map[resource.ID]*entry
	shelves map[shelfID]*shelf
}

// index answers a query for one machine, cluster or disk without a look at the others, where COSI would scan the type.
type index struct {
	kinds map[resource.Type]kindIndex
	mu    sync.RWMutex
}

func newIndex() *index { return &index{kinds: map[resource.Type]kindIndex{}} }

func shelvesOf(res resource.Resource) []shelfID {
	ids := append(make([]shelfID, 0, 1+len(indexed)), wholeType)

	for _, label := range indexed {
		switch value, has := res.Metadata().Labels().Get(label); {
		case has && label == omni.LabelControlPlane:
			ids = append(ids, shelfName{label: label}.id())
		case has || label == omni.LabelClusterMachine:
			ids = append(ids, shelfName{label: label, value: value, lacking: !has}.id())
		}
	}

	for _, key := range diskKeys(res) {
		ids = append(ids, shelfName{label: diskTerm, value: key}.id())
	}

	return ids
}

func (x *index) put(res resource.Resource) {
	md, ids := res.Metadata(), shelvesOf(res)

	x.mu.Lock()
	defer x.mu.Unlock()

	kind, known := x.kinds[md.Type()]
	if !known {
		kind = kindIndex{byID: map[resource.ID]*entry{}, shelves: map[shelfID]*shelf{}}
		x.kinds[md.Type()] = kind
	}

	if old := kind.byID[md.ID()]; old != nil && slices.Equal(shelvesOf(old.res), ids) {
		old.res = res

		return
	} else if old != nil {
		kind.remove(old)
	}

	e := &entry{res: res, id: md.ID()}
	kind.byID[e.id] = e

	for _, id := range ids {
		if kind.shelves[id] == nil {
			kind.shelves[id] = newShelf()
		}

		kind.shelves[id].add(e)
	}
}

func (x *index) remove(res resource.Resource) {
	x.mu.Lock()
	defer x.mu.Unlock()

	kind := x.kinds[res.Metadata().Type()]
	kind.remove(kind.byID[res.Metadata().ID()])
}

func (k kindIndex) remove(e *entry) {
	ids := shelvesOf(e.res)
	e.res = nil

	delete(k.byID, e.id)

	for _, id := range ids {
		if k.shelves[id].noteRemoval(); k.shelves[id].len() == 0 {
			delete(k.shelves, id)
		}
	}
}

func (x *index) get(ptr resource.Pointer) resource.Resource { return x.find(ptr.Type(), ptr.ID()) }

func (x *index) find(typ resource.Type, id resource.ID) resource.Resource {
	x.mu.RLock()
	defer x.mu.RUnlock()

	if e := x.kinds[typ].byID[id]; e != nil {
		return e.res
	}

	return nil
}

func (x *index) count(typ resource.Type) int {
	x.mu.RLock()
	defer x.mu.RUnlock()

	return len(x.kinds[typ].byID)
}

func (x *index) all() []resource.Resource {
	x.mu.RLock()
	defer x.mu.RUnlock()

	var all []resource.Resource

	for _, kind := range x.kinds {
		for _, e := range kind.byID {
			all = append(all, e.res)
		}
	}

	return all
}

func isEquality(term resource.LabelTerm) bool {
	return term.Op == resource.LabelOpEqual && !term.Invert && len(term.Value) == 1
}

// narrowest returns the shortest shelf that has all that a query can match.
func (k kindIndex) narrowest(query resource.LabelQuery) *shelf {
	best := k.shelves[wholeType]

	for _, term := range query.Terms {
		if best.len() == 0 {
			break
		}

		name := shelfName{label: term.Key}

		switch {
		case term.Key == omni.LabelControlPlane && !term.Invert && (term.Op == resource.LabelOpExists || isEquality(term)):
		case isEquality(term) && slices.Contains(indexed, term.Key):
			name.value = term.Value[0]
		case term.Op == resource.LabelOpExists && term.Invert && term.Key == omni.LabelClusterMachine:
			name.lacking = true
		default:
			continue
		}

		if other := k.shelves[name.id()]; other.len() < best.len() {
			best = other
		}
	}

	return best
}

func (x *index) list(typ resource.Type, options state.ListOptions) []resource.Resource {
	queries, found, read := options.LabelQueries, []resource.Resource{}, 0
	if len(queries) == 0 {
		queries = resource.LabelQueries{{}}
	}

	x.mu.Lock() // a shelf is sorted as it is read
	defer x.mu.Unlock()

	kind := x.kinds[typ]

	for _, query := range queries {
		if len(query.Terms) != 1 || query.Terms[0].Key != diskTerm {
			found, read = kind.narrowest(query).appendTo(found, func(md *resource.Metadata) bool {
				return query.Matches(*md.Labels()) && options.IDQuery.Matches(*md)
			}), read+1

			continue
		}

		for _, key := range query.Terms[0].Value {
			found, read = kind.shelves[shelfName{label: diskTerm, value: key}.id()].appendTo(found, func(*resource.Metadata) bool { return true }), read+1
		}
	}

	if read > 1 {
		slices.SortFunc(found, func(a, b resource.Resource) int { return strings.Compare(a.Metadata().ID(), b.Metadata().ID()) })
		found = slices.Compact(found)
	}

	return found
}
