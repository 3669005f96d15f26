package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/gen/channel"
)

// A batch of events is one gRPC message, and clients refuse one of more than 4 MB.
const maxBatch = 256

// noPosition is that of the changes in a backlog, which no bookmark can lead back to.
const noPosition = -1

var errTwoStarts = errors.New("a watch starts with only one of the present contents, the latest events and a bookmark")

type resumeKey struct{}

// Resumable returns a context for a client's watch, which may lose its connection and come back with a bookmark.
func Resumable(ctx context.Context) context.Context { return context.WithValue(ctx, resumeKey{}, true) }

// watch is one reader of a journal.
type watch struct {
	history *history
	journal *journal
	matches func(resource.Resource) bool
	// send tells whether to go on.
	send func([]state.Event) bool
	news chan struct{}
	// next is the position of the first change that it has not taken. The history's lock guards it.
	next int64
	// backlog has what came before next, if the watch has fallen behind. The same lock guards it.
	backlog backlog
	// client is set for a watch that is cut off instead, since its client can start again.
	client bool
}

func (s *space) Watch(ctx context.Context, ptr resource.Pointer, out chan<- state.Event, options ...state.WatchOption) error {
	var o state.WatchOptions

	for _, option := range options {
		option(&o)
	}

	id := ptr.ID()
	w := &watch{send: singly(ctx, out), matches: func(res resource.Resource) bool { return res.Metadata().ID() == id }}

	return s.history.open(ctx, ptr.Type(), w, func() (opening []state.Event, err error) {
		switch res := s.index.get(ptr); {
		case o.TailEvents > 0 || o.StartFromBookmark != nil:
			err = w.rewind(o.StartFromBookmark, o.TailEvents, w.matches)
		case res == nil:
			opening = []state.Event{{Type: state.Destroyed, Resource: tombstone(ptr, id)}}
		default:
			opening = []state.Event{{Type: state.Created, Resource: res.DeepCopy()}}
		}

		return opening, err
	})
}

func (s *space) WatchKind(ctx context.Context, kind resource.Kind, out chan<- state.Event, options ...state.WatchKindOption) error {
	return s.watchKind(ctx, kind, singly(ctx, out), options)
}

func (s *space) WatchKindAggregated(ctx context.Context, kind resource.Kind, out chan<- []state.Event, options ...state.WatchKindOption) error {
	return s.watchKind(ctx, kind, func(events []state.Event) bool { return channel.SendWithContext(ctx, out, events) }, options)
}

func (s *space) watchKind(ctx context.Context, kind resource.Kind, send func([]state.Event) bool, options []state.WatchKindOption) error {
	var o state.WatchKindOptions

	for _, option := range options {
		option(&o)
	}

	if o.BootstrapContents && (o.TailEvents > 0 || o.StartFromBookmark != nil) {
		return errTwoStarts
	}

	w := &watch{send: send, matches: func(res resource.Resource) bool {
		return o.IDQuery.Matches(*res.Metadata()) && o.LabelQueries.Matches(*res.Metadata().Labels())
	}}

	return s.history.open(ctx, kind.Type(), w, func() (opening []state.Event, err error) {
		// The latest events of a kind are counted before the queries sift them.
		err = w.rewind(o.StartFromBookmark, o.TailEvents, func(resource.Resource) bool { return true })

		mark := func(typ state.EventType) {
			opening = append(opening, state.Event{Type: typ, Resource: tombstone(kind, ""), Bookmark: w.journal.bookmark(w.next)})
		}

		if o.BootstrapContents {
			// As in any event, these are the store's own resources, which nobody may change.
			for _, res := range s.index.list(kind.Type(), state.ListOptions{IDQuery: o.IDQuery, LabelQueries: o.LabelQueries}) {
				opening = append(opening, state.Event{Type: state.Created, Resource: res})
			}

			mark(state.Bootstrapped)
		}

		if o.BootstrapBookmark {
			mark(state.Noop)
		}

		return opening, err
	})
}

func tombstone(kind resource.Kind, id resource.ID) resource.Resource {
	return resource.NewTombstone(resource.NewMetadata(kind.Namespace(), kind.Type(), id, resource.VersionUndefined))
}

func singly(ctx context.Context, out chan<- state.Event) func([]state.Event) bool {
	return func(events []state.Event) bool {
		for _, event := range events {
			if !channel.SendWithContext(ctx, out, event) {
				return false
			}
		}

		return true
	}
}

// open starts a watch at the end of a type's journal. begin, which runs while nothing changes, may rewind it, and returns its first events.
func (h *history) open(ctx context.Context, typ resource.Type, w *watch, begin func() ([]state.Event, error)) error {
	h.mu.Lock()
	defer h.mu.Unlock()

	w.history, w.journal, w.news = h, h.journal(typ), make(chan struct{}, 1)
	w.next = w.journal.end()

	opening, err := begin()
	if err != nil {
		return err
	}

	if w.journal.watches[w], w.client = struct{}{}, ctx.Value(resumeKey{}) != nil; w.client {
		w.journal.bookmarked = true
	}

	w.wake()

	go w.run(ctx, opening)

	return nil
}

// rewind goes back to a bookmark or, for a tail, until it has passed that many changes for which counts holds.
func (w *watch) rewind(bookmark state.Bookmark, tail int, counts func(resource.Resource) bool) (err error) {
	switch j := w.journal; {
	case bookmark != nil && tail > 0:
		err = errTwoStarts
	case bookmark != nil:
		w.next, err = j.resume(bookmark)
	default:
		for tail > 0 && w.next > j.first {
			if w.next--; counts(j.changes[w.next-j.first].subject()) {
				tail--
			}
		}
	}

	return err
}

func (w *watch) wake() {
	select {
	case w.news <- struct{}{}:
	default:
	}
}

func (w *watch) run(ctx context.Context, events []state.Event) {
	defer w.close()

	for len(events) == 0 || w.send(events) {
		select {
		case <-ctx.Done():
			return
		case <-w.news:
		}

		changes, first, err := w.take()
		if err != nil {
			w.send([]state.Event{{Type: state.Errored, Error: err}})

			return
		}

		events = w.eventsOf(changes, first)
	}
}

func (w *watch) close() {
	w.history.mu.Lock()
	defer w.history.mu.Unlock()

	delete(w.journal.watches, w)
}

// take returns the next of the changes that are new to the watch, and the position of the first.
func (w *watch) take() ([]change, int64, error) {
	w.history.mu.Lock()
	defer w.history.mu.Unlock()

	if missed := w.backlog.take(); len(missed) > 0 {
		w.wake()

		return missed, noPosition, nil
	}

	j, first := w.journal, w.next
	if first < j.first {
		return nil, 0, fmt.Errorf("buffer overrun: the watch fell more than %d changes behind", maxLag)
	}

	if w.next = min(first+maxBatch, j.end()); w.next < j.end() {
		w.wake()
	}

	return j.changes[first-j.first : w.next-j.first], first, nil
}

// eventsOf shows a resource that comes to match as created, and one that ceases to as destroyed.
func (w *watch) eventsOf(changes []change, first int64) (events []state.Event) {
	for i, c := range changes {
		event := state.Event{Resource: c.subject()}

		switch did, does := c.before != nil && w.matches(c.before), c.after != nil && w.matches(c.after); {
		case did && does:
			event.Type, event.Old = state.Updated, c.before
		case did:
			event.Type = state.Destroyed
		case does:
			event.Type = state.Created
		default:
			continue
		}

		if first != noPosition {
			event.Bookmark = w.journal.bookmark(first + int64(i) + 1)
		}

		events = append(events, event)
	}

	return events
}
