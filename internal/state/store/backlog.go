package store

import "github.com/cosi-project/runtime/pkg/resource"

// backlog is what one of the server's own watches has yet to read of the changes that its journal no longer has. The
// changes of one resource are joined into one, so the watch misses only the versions in between, and no removal.
type backlog struct {
	// latest has the place in changes of each resource that was not removed.
	latest  map[resource.ID]int
	changes []change
}

func (b *backlog) add(c change) {
	id := c.subject().Metadata().ID()
	if b.latest == nil {
		b.latest = map[resource.ID]int{}
	}

	// A removal stays a change of its own, since it has to show the resource as it was last.
	switch i, known := b.latest[id]; {
	case c.after == nil:
		delete(b.latest, id)
	case known:
		b.changes[i].after = c.after

		return
	default:
		b.latest[id] = len(b.changes)
	}

	b.changes = append(b.changes, c)
}

// take empties the backlog.
func (b *backlog) take() []change {
	changes := b.changes
	*b = backlog{}

	return changes
}
