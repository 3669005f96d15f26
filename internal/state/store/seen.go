package store

import (
	"context"
	"slices"
)

// Seen gathers the writes that some reads of a NoSync view have seen before they were safe. So a caller who reads much waits once, and
// not at all for writes that are nothing to it. It serves one goroutine.
type Seen struct {
	unsaved []*commit
}

type seenKey struct{}

// In returns the context for those reads.
func (s *Seen) In(ctx context.Context) context.Context { return context.WithValue(ctx, seenKey{}, s) }

func noteSeen(ctx context.Context, w writer, k key) {
	if s, gathers := ctx.Value(seenKey{}).(*Seen); gathers {
		if pending := w.pending(k); pending != nil && !slices.Contains(s.unsaved, pending) {
			s.unsaved = append(s.unsaved, pending)
		}
	}
}

// Confirm returns once all that has been seen is safe.
func (v View) Confirm(s *Seen) error {
	for _, pending := range s.unsaved {
		if err := v.store.commits.wait(pending); err != nil {
			return err
		}
	}

	return v.store.commits.failure.check()
}
