package store

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/cosi-project/runtime/pkg/state/impl/inmem"

	"cleanslate.dev/cleanslate/api/resources"
)

// These count the changes of one type. Each keeps a version of its resource in memory, for the collector to mark.
const (
	// fullDepth is kept for tails and bookmarks.
	fullDepth = 1 << 12
	// shortDepth takes its place in a large fleet, for the types of which no client has a bookmark.
	shortDepth = 256
	// maxLag is kept for a watch that has yet to read it. A client's that falls further behind is cut off, and one of
	// the server's own gets a backlog.
	maxLag = 1 << 14
)

const (
	// A fleet of more machines than this is large. Below it, memory is not short.
	largeFleet = 250
	// All journals are trimmed after so many changes, of whatever type.
	trimEvery = 1 << 12
)

// change is one write. A creation has nothing before it, and a removal nothing after.
type change struct {
	before, after resource.Resource
}

func (c change) subject() resource.Resource {
	if c.after == nil {
		return c.before
	}

	return c.after
}

// journal has the latest changes of a type. Their positions count from its first ever.
type journal struct {
	watches map[*watch]struct{}
	// changes are never overwritten, so a watch reads its share without the lock.
	changes []change
	// epoch starts each bookmark, and tells it from one of another type, server or start.
	epoch []byte
	first int64
	// bookmarked is set once a client has watched.
	bookmarked bool
}

func (j *journal) end() int64 { return j.first + int64(len(j.changes)) }

func (j *journal) trim(large bool) {
	from := j.end() - fullDepth
	if large && !j.bookmarked {
		from = j.end() - shortDepth
	}

	for w := range j.watches {
		if j.end()-w.next > maxLag && !w.client {
			for _, c := range j.changes[w.next-j.first:] {
				w.backlog.add(c)
			}

			w.next = j.end()
		}

		if j.end()-w.next <= maxLag {
			from = min(from, w.next)
		}
	}

	if from > j.first {
		j.changes, j.first = slices.Clone(j.changes[from-j.first:]), from
	}
}

// bookmark marks the place where the change at a position comes next.
func (j *journal) bookmark(next int64) state.Bookmark {
	return binary.BigEndian.AppendUint64(slices.Clip(j.epoch), uint64(next))
}

// resume returns the position that a bookmark marks, if the journal still reaches back to it.
func (j *journal) resume(bookmark state.Bookmark) (int64, error) {
	if position, ours := bytes.CutPrefix(bookmark, j.epoch); ours && len(position) == 8 {
		if next := int64(binary.BigEndian.Uint64(position)); j.first <= next && next <= j.end() {
			return next, nil
		}
	}

	return 0, inmem.ErrInvalidWatchBookmark
}

// history keeps of a namespace's changes what a watch may need. COSI's own has one depth for all types and times, and
// the depth that a large teardown's bursts take would fill an eighth of the server's heap.
type history struct {
	index    *index
	journals map[resource.Type]*journal
	recorded int
	// mu also orders the changes of the index, so that a watch's first contents are those before its first change.
	mu sync.Mutex
}

func newHistory(index *index) *history {
	return &history{index: index, journals: map[resource.Type]*journal{}}
}

// journal needs the lock.
func (h *history) journal(typ resource.Type) *journal {
	if h.journals[typ] == nil {
		h.journals[typ] = &journal{watches: map[*watch]struct{}{}, epoch: []byte(rand.Text()[:12])}
	}

	return h.journals[typ]
}

// record makes a change in the index, and tells the watches.
func (h *history) record(c change) {
	h.mu.Lock()
	defer h.mu.Unlock()

	if c.after != nil {
		h.index.put(c.after)
	} else {
		h.index.remove(c.before)
	}

	j := h.journal(c.subject().Metadata().Type())
	j.changes = append(j.changes, c)

	for w := range j.watches {
		w.wake()
	}

	if h.recorded++; h.recorded%trimEvery == 0 {
		for _, j := range h.journals {
			j.trim(h.index.count(resources.MachineType) > largeFleet)
		}
	}
}
