package store

import (
	"slices"
	"strings"
	"sync"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/resources"
)

// machineLabels are those that a query for one machine goes by.
var machineLabels = [...]string{resources.LabelMachine, omni.LabelClusterMachine}

type shelf struct {
	typ resource.Type
	// Without a label, the shelf has all of the type. With one, it has those with this value, or those that lack the label.
	label, value string
	lacking      bool
}

// index answers a query for one machine without a look at the others, where COSI would scan the type.
type index struct {
	// Each shelf is sorted by ID.
	shelves map[shelf][]entry
	disks   diskIndex
	mu      sync.RWMutex
}

type entry struct {
	res resource.Resource
	id  resource.ID
}

func newIndex() *index { return &index{shelves: map[shelf][]entry{}, disks: diskIndex{}} }

func shelvesOf(md *resource.Metadata) (all [1 + len(machineLabels)]shelf) {
	all[0] = shelf{typ: md.Type()}

	for i, label := range machineLabels {
		value, has := md.Labels().Get(label)
		all[i+1] = shelf{typ: md.Type(), label: label, value: value, lacking: !has}
	}

	return all
}

func search(entries []entry, id resource.ID) (int, bool) {
	return slices.BinarySearchFunc(entries, id, func(e entry, id resource.ID) int { return strings.Compare(e.id, id) })
}

func (x *index) put(res resource.Resource) {
	x.mu.Lock()
	defer x.mu.Unlock()

	e, shelves := entry{res: res, id: res.Metadata().ID()}, shelvesOf(res.Metadata())

	old := x.find(res.Metadata())
	x.disks.replace(old, res)

	if old != nil && shelvesOf(old.Metadata()) != shelves {
		x.unshelve(old)
	}

	for _, s := range shelves {
		if i, found := search(x.shelves[s], e.id); found {
			x.shelves[s][i] = e
		} else {
			x.shelves[s] = slices.Insert(x.shelves[s], i, e)
		}
	}
}

func (x *index) remove(res resource.Resource) {
	x.mu.Lock()
	defer x.mu.Unlock()

	x.disks.replace(x.find(res.Metadata()), nil)
	x.unshelve(res)
}

func (x *index) unshelve(res resource.Resource) {
	for _, s := range shelvesOf(res.Metadata()) {
		i, _ := search(x.shelves[s], res.Metadata().ID())

		if x.shelves[s] = without(x.shelves[s], i); len(x.shelves[s]) == 0 {
			delete(x.shelves, s)
		}
	}
}

// without closes the gap from the nearer end. A cluster's resources are removed in the order of their IDs.
func without(entries []entry, i int) []entry {
	if i >= len(entries)/2 {
		return slices.Delete(entries, i, i+1)
	}

	copy(entries[1:], entries[:i])
	entries[0] = entry{}

	return entries[1:]
}

func (x *index) get(ptr resource.Pointer) resource.Resource {
	x.mu.RLock()
	defer x.mu.RUnlock()

	return x.find(ptr)
}

func (x *index) find(ptr resource.Pointer) resource.Resource {
	entries := x.shelves[shelf{typ: ptr.Type()}]

	if i, found := search(entries, ptr.ID()); found {
		return entries[i].res
	}

	return nil
}

func (x *index) count(typ resource.Type) int {
	x.mu.RLock()
	defer x.mu.RUnlock()

	return len(x.shelves[shelf{typ: typ}])
}

func (x *index) all() []resource.Resource {
	x.mu.RLock()
	defer x.mu.RUnlock()

	var all []resource.Resource

	for s, entries := range x.shelves {
		for _, e := range entries {
			if s.label == "" {
				all = append(all, e.res)
			}
		}
	}

	return all
}

// narrowest returns a shelf that has all that a query can match.
func narrowest(typ resource.Type, query resource.LabelQuery) shelf {
	for _, term := range query.Terms {
		switch {
		case !slices.Contains(machineLabels[:], term.Key):
		case term.Op == resource.LabelOpEqual && !term.Invert && len(term.Value) == 1:
			return shelf{typ: typ, label: term.Key, value: term.Value[0]}
		case term.Op == resource.LabelOpExists && term.Invert:
			return shelf{typ: typ, label: term.Key, lacking: true}
		}
	}

	return shelf{typ: typ}
}

func (x *index) list(typ resource.Type, options state.ListOptions) []resource.Resource {
	queries, found := options.LabelQueries, []resource.Resource{}
	if len(queries) == 0 {
		queries = resource.LabelQueries{{}}
	}

	x.mu.RLock()
	defer x.mu.RUnlock()

	if matching, ok := x.withDisk(typ, queries); ok {
		return matching
	}

	for _, query := range queries {
		entries := x.shelves[narrowest(typ, query)]
		found = slices.Grow(found, len(entries))

		for _, e := range entries {
			if query.Matches(*e.res.Metadata().Labels()) && options.IDQuery.Matches(*e.res.Metadata()) {
				found = append(found, e.res)
			}
		}
	}

	if len(queries) > 1 {
		slices.SortFunc(found, func(a, b resource.Resource) int { return strings.Compare(a.Metadata().ID(), b.Metadata().ID()) })
		found = slices.Compact(found)
	}

	return found
}
