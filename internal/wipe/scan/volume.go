package scan

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"sort"
)

const (
	sector int64 = 512
	kiB    int64 = 1 << 10
	miB    int64 = 1 << 20
	giB    int64 = 1 << 30
	tiB    int64 = 1 << 40

	// beyond is past the end of any disk, yet a few of them can be added without overflow.
	beyond int64 = 1 << 60
)

// volume is a disk, or a device that a container makes of other volumes.
type volume struct {
	size int64
	// segments are in order and do not overlap. A disk has none.
	segments []segment
	// disks are those beneath the volume. A disk has only itself.
	disks  []int
	within []string
	// depth exceeds that of every volume whose labels were needed to find this one.
	depth int
	// guessed says that no current table names the volume, so it matters only if something is recognised in it.
	guessed bool
}

// segment is a run of a volume that is dealt out to its legs a chunk at a time.
type segment struct {
	start, length, chunk int64
	legs                 []leg
}

// leg is where a segment's share begins. Its volume is nil if that is not among the disks scanned.
type leg struct {
	on     *volume
	offset int64
}

// place is a byte of a disk.
type place struct {
	disk   int
	offset int64
}

var nowhere = place{disk: -1}

func linear(start, length int64, to leg) segment {
	return segment{start: start, length: length, chunk: length, legs: []leg{to}}
}

// compose makes a volume of segments, which the labels on parent describe.
func compose(parent *volume, name string, segments []segment) *volume {
	v := &volume{
		within:  append(slices.Clone(parent.within), name),
		depth:   parent.depth + 1,
		guessed: parent.guessed,
	}

	for _, seg := range segments {
		if seg.length <= 0 || seg.start < v.size || seg.start+seg.length > beyond {
			continue
		}

		v.segments = append(v.segments, seg)
		v.size = seg.start + seg.length

		for _, l := range seg.legs {
			if l.on == nil {
				continue
			}

			v.depth = max(v.depth, l.on.depth+1)

			for _, disk := range l.on.disks {
				if !slices.Contains(v.disks, disk) {
					v.disks = append(v.disks, disk)
				}
			}
		}
	}

	return v
}

// slice is the part of v from offset, cut short where v ends.
func (v *volume) slice(name string, offset, length int64) *volume {
	return compose(v, name, []segment{linear(0, min(length, v.size-offset), leg{v, offset})})
}

// walk visits the runs on disk that hold a range of v, each with its offset in v, until visit returns false.
// A run outside v's segments is visited as nowhere, so that the caller can count the effort.
func (v *volume) walk(offset, length int64, visit func(at place, offset, length int64) bool) bool {
	end := min(offset+length, v.size)
	offset = max(offset, 0)

	if offset >= end {
		return visit(nowhere, offset, 0)
	}

	if v.segments == nil {
		return visit(place{v.disks[0], offset}, offset, end-offset)
	}

	first := v.segmentAt(offset)

	if v.segments[first].start >= end {
		return visit(nowhere, offset, end-offset)
	}

	for _, seg := range v.segments[first:] {
		if seg.start >= end {
			break
		}

		if !seg.walk(max(offset, seg.start), min(end, seg.start+seg.length), visit) {
			return false
		}
	}

	return true
}

// segmentAt is the index of the first segment that ends after offset.
func (v *volume) segmentAt(offset int64) int {
	return sort.Search(len(v.segments), func(i int) bool { return v.segments[i].start+v.segments[i].length > offset })
}

func (seg segment) walk(offset, end int64, visit func(at place, offset, length int64) bool) bool {
	width := int64(len(seg.legs))

	for offset < end {
		chunk, inside := (offset-seg.start)/seg.chunk, (offset-seg.start)%seg.chunk
		length := min(end-offset, seg.chunk-inside)
		to := seg.legs[chunk%width]
		below := to.offset + chunk/width*seg.chunk + inside
		shift := offset - below

		if to.on == nil {
			if !visit(nowhere, offset, length) {
				return false
			}
		} else if !to.on.walk(below, length, func(at place, offset, length int64) bool { return visit(at, offset+shift, length) }) {
			return false
		}

		offset += length
	}

	return true
}

// locate finds one byte of v on disk.
func (v *volume) locate(offset int64) place {
	found := nowhere

	if v != nil {
		v.walk(offset, 1, func(at place, _, _ int64) bool {
			found = at

			return false
		})
	}

	return found
}

// fingerprint is equal for volumes that lie in the same places, by whichever table they were found.
func (v *volume) fingerprint() [sha256.Size]byte {
	if v.segments == nil {
		return sha256.Sum256(fmt.Append(nil, 0, v.size, v.size, v.locate(0), v.locate(v.size-1)))
	}

	var text []byte

	for _, seg := range v.segments {
		text = fmt.Append(text, seg.start, seg.length, seg.chunk)

		for _, l := range seg.legs {
			text = fmt.Append(text, l.on.locate(l.offset), l.on.locate(l.offset+seg.length/int64(len(seg.legs))-1))
		}
	}

	return sha256.Sum256(text)
}
