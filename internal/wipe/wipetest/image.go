// Package wipetest lays formats and containers out on disks, and asks the formats' own tools what a wipe left of them.
// It shares no code with the scanner, so that the two cannot agree on a mistake.
//
// Whatever runs a tool fails the test if the tool is missing. Only the LVM layers need root, for loop devices.
package wipetest

import (
	"bytes"
	"io"
	"iter"
	"maps"
	"slices"
)

// Sizes in bytes.
const (
	KiB int64 = 1 << 10
	MiB int64 = 1 << 20
	GiB int64 = 1 << 30
	TiB int64 = 1 << 40

	// Block is the unit in which an Image is stored.
	Block = 4 * KiB
)

// Image is a sparse disk in memory. It has no discard: only what is written changes.
type Image struct {
	size int64
	// blocks are never changed in place, so that clones can share them. None is all zeroes.
	blocks map[int64][]byte
}

// NewImage returns a blank disk.
func NewImage(size int64) *Image {
	return &Image{size: size, blocks: map[int64][]byte{}}
}

// Size is in bytes.
func (m *Image) Size() int64 { return m.size }

// Clone returns an independent copy.
func (m *Image) Clone() *Image {
	return &Image{size: m.size, blocks: maps.Clone(m.blocks)}
}

// Written lists the offsets of the blocks that are not all zeroes, in order.
func (m *Image) Written() []int64 {
	return slices.Sorted(maps.Keys(m.blocks))
}

// ReadAt implements io.ReaderAt.
func (m *Image) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 || offset+int64(len(p)) > m.size {
		return 0, io.EOF
	}

	clear(p)

	for at := offset / Block * Block; at < offset+int64(len(p)); at += Block {
		if block := m.blocks[at]; block != nil {
			copy(p[max(at-offset, 0):], block[max(offset-at, 0):])
		}
	}

	return len(p), nil
}

// Write panics if p does not fit, which is always a mistake in the test or in what it tests.
func (m *Image) Write(offset int64, p []byte) {
	if offset < 0 || offset+int64(len(p)) > m.size {
		panic("write outside the image")
	}

	for at := offset / Block * Block; at < offset+int64(len(p)); at += Block {
		block := make([]byte, Block)
		copy(block, m.blocks[at])
		copy(block[max(offset-at, 0):], p[max(at-offset, 0):])

		if bytes.Count(block, []byte{0}) == len(block) {
			delete(m.blocks, at)
		} else {
			m.blocks[at] = block
		}
	}
}

// Zero panics, as Write does, if the range leaves the image.
func (m *Image) Zero(offset, length int64) {
	end := offset + length
	if offset < 0 || end > m.size {
		panic("write outside the image")
	}

	for at := range m.blocksWithin(offset, end) {
		if from, to := max(at, offset), min(at+Block, end); to-from == Block {
			delete(m.blocks, at)
		} else if m.blocks[at] != nil {
			m.Write(from, make([]byte, to-from))
		}
	}
}

// blocksWithin yields at least the written blocks that a range touches, however long it is.
func (m *Image) blocksWithin(offset, end int64) iter.Seq[int64] {
	if (end-offset)/Block > int64(len(m.blocks)) {
		return slices.Values(slices.DeleteFunc(m.Written(), func(at int64) bool { return at+Block <= offset || at >= end }))
	}

	return func(yield func(int64) bool) {
		for at := offset / Block * Block; at < end && yield(at); {
			at += Block
		}
	}
}

// ZeroEnds zeroes the first and last MiB, as Talos's fast wipe does on a disk without discard.
func (m *Image) ZeroEnds() {
	m.Zero(0, MiB)
	m.Zero(m.size-MiB, MiB)
}
