package drive

import (
	"fmt"
	"slices"
	"syscall"
)

// badOffsets returns where each bad sector begins, in order.
func (s Spec) badOffsets() []uint64 {
	var offsets []uint64

	for _, offset := range s.BadSectors {
		offsets = append(offsets, uint64(offset-offset%SectorSize))
	}

	slices.Sort(offsets)

	return slices.Compact(offsets)
}

// BadBlocks lists the bad sectors as the kernel's attribute of that name does.
func (d *Drive) BadBlocks() string {
	var text []byte

	for _, offset := range d.bad {
		text = fmt.Appendf(text, "%d 1\n", offset/SectorSize)
	}

	return string(text)
}

// sound returns the part of a region before its first bad sector, and the error that a transfer gets there.
func (r Region) sound() (Region, error) {
	for _, offset := range r.drive.bad {
		if r.Size > 0 && offset+SectorSize > r.Offset && offset < r.Offset+r.Size {
			return r.Slice(0, max(offset, r.Offset)-r.Offset), fmt.Errorf("sector %d: %w", offset/SectorSize, syscall.EIO)
		}
	}

	return r, nil
}
