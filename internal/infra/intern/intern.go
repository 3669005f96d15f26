// Package intern has equal values use one piece of memory. Across a fleet most labels and names repeat, and each copy is work for the
// garbage collector.
package intern

import (
	"hash/maphash"
	"sync/atomic"
)

// Table remembers the latest value for each of a few hashes, so its size is fixed. The standard library's unique forgets a value at the
// next collection unless its handle is kept, for which a resource has no place.
type Table[T any] struct {
	slots [1 << 12]atomic.Pointer[T]
}

// Get returns an earlier value that is equal to this one, if it still has one, and otherwise this one. Nobody may change either.
func (t *Table[T]) Get(value T, hash uint64, equal func(a, b T) bool) T {
	slot := &t.slots[hash%uint64(len(t.slots))]

	if known := slot.Load(); known != nil && equal(*known, value) {
		return *known
	}

	slot.Store(new(value))

	return value
}

var (
	seed  = maphash.MakeSeed()
	texts Table[string]
)

// Hash is for a Table.
func Hash[T comparable](value T) uint64 { return maphash.Comparable(seed, value) }

// Strings replaces each string with an equal one.
func Strings(all ...*string) {
	for _, text := range all {
		if *text != "" {
			*text = texts.Get(*text, Hash(*text), func(a, b string) bool { return a == b })
		}
	}
}
