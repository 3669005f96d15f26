package store

import (
	"slices"
	"strings"

	"github.com/cosi-project/runtime/pkg/resource"
)

// entry is a resource's place on its shelves. It has none once that has been removed, or moved to other shelves.
type entry struct {
	res resource.Resource
	id  resource.ID
}

// shelf is a list that is put in order only when it is read, so that a write costs the same however long it is.
type shelf struct {
	entries []*entry
	// first holds the entries for as long as there is one, as on most shelves.
	first    [1]*entry
	removed  int
	unsorted bool
}

func newShelf() *shelf {
	s := &shelf{}
	s.entries = s.first[:0]

	return s
}

func (s *shelf) len() int {
	if s == nil {
		return 0
	}

	return len(s.entries) - s.removed
}

func (s *shelf) add(e *entry) {
	s.unsorted = s.unsorted || (len(s.entries) > 0 && s.entries[len(s.entries)-1].id > e.id)
	s.entries = append(s.entries, e)
}

// noteRemoval follows the emptying of one of its entries.
func (s *shelf) noteRemoval() {
	if s.removed++; s.removed > s.len() {
		s.entries, s.removed = slices.DeleteFunc(s.entries, func(e *entry) bool { return e.res == nil }), 0
	}
}

// appendTo adds the resources that match, by ID.
func (s *shelf) appendTo(found []resource.Resource, matches func(*resource.Metadata) bool) []resource.Resource {
	if s == nil {
		return found
	}

	if s.unsorted {
		slices.SortFunc(s.entries, func(a, b *entry) int { return strings.Compare(a.id, b.id) })
		s.unsorted = false
	}

	found = slices.Grow(found, s.len())

	for _, e := range s.entries {
		if e.res != nil && matches(e.res.Metadata()) {
			found = append(found, e.res)
		}
	}

	return found
}
