package salvage

import (
	"cmp"
	"slices"

	"cleanslate.dev/cleanslate/internal/wipe/scan"
)

// MaxRanges bounds the list that Add keeps.
const MaxRanges = 256

// Damage is what could not be transferred.
type Damage struct {
	// Ranges are sorted and merged.
	Ranges []scan.Range
	// First is the earliest failure.
	First error
	// GaveUp says that the budget ran out, so that some of the ranges were not tried.
	GaveUp bool
}

// Add takes in more damage. Where that makes too many ranges, the closest are joined: the list may then cover good
// sectors, but it never leaves out a bad one.
func (d *Damage) Add(more Damage) {
	if d.First == nil {
		d.First = more.First
	}

	d.GaveUp = d.GaveUp || more.GaveUp
	d.Ranges = joinClosest(scan.Merge(append(d.Ranges, more.Ranges...)))
}

// Bytes is the length of all ranges.
func (d *Damage) Bytes() (total int64) {
	for _, r := range d.Ranges {
		total += r.Length
	}

	return total
}

func joinClosest(ranges []scan.Range) []scan.Range {
	if len(ranges) <= MaxRanges {
		return ranges
	}

	gaps := make([]scan.Range, len(ranges)-1)
	for i := range gaps {
		gaps[i] = scan.Range{Offset: ranges[i].End(), Length: ranges[i+1].Offset - ranges[i].End()}
	}

	slices.SortStableFunc(gaps, func(a, b scan.Range) int { return cmp.Compare(a.Length, b.Length) })

	return scan.Merge(append(ranges, gaps[:len(ranges)-MaxRanges]...))
}
