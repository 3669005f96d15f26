//go:build linux

package device

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cleanslate.dev/cleanslate/internal/wipe/scan"
)

// defect is how the sectors that a root folder declares bad behave.
type defect string

const (
	dead       defect = ""
	unreadable defect = "unreadable"
	unwritable defect = "unwritable"
	// pending sectors cannot be read until they are zeroed, as a drive replaces a weak sector when it is next written.
	pending defect = "pending"
)

type badBlock struct {
	scan.Range

	defect defect
}

// parseBadBlocks reads lines as the kernel's own badblocks attribute has them: the first sector and a count, in units
// of 512 bytes. A defect may follow.
func parseBadBlocks(text string) ([]badBlock, error) {
	var blocks []badBlock

	for line := range strings.Lines(text) {
		fields := append(strings.Fields(line), "", "", "")
		first, firstErr := strconv.ParseUint(fields[0], 10, 52)
		count, countErr := strconv.ParseUint(fields[1], 10, 52)

		kind := defect(fields[2])
		if firstErr != nil || countErr != nil || !slices.Contains([]defect{dead, unreadable, unwritable, pending}, kind) {
			return nil, fmt.Errorf("the line %q of its badblocks is not FIRST COUNT [unreadable|unwritable|pending]", strings.TrimSpace(line))
		}

		blocks = append(blocks, badBlock{scan.Range{Offset: int64(first) * imageSector, Length: int64(count) * imageSector}, kind})
	}

	return blocks, nil
}

// overlap is the part of r that is bad. Its length is not positive if there is none.
func (b badBlock) overlap(r scan.Range) scan.Range {
	from := max(b.Offset, r.Offset)

	return scan.Range{Offset: from, Length: min(b.End(), r.End()) - from}
}

func (d *Device) hasBadBlock(r scan.Range, defects ...defect) bool {
	return slices.ContainsFunc(d.badBlocks, func(b badBlock) bool { return b.overlap(r).Length > 0 && slices.Contains(defects, b.defect) })
}

// declaredReadError is the error that a disk with the declared sectors would have given for this data.
func (d *Device) declaredReadError(data []byte, offset int64) error {
	r := scan.Range{Offset: offset, Length: int64(len(data))}
	if d.hasBadBlock(r, dead, unreadable) {
		return unix.EIO
	}

	for _, b := range d.badBlocks {
		if part := b.overlap(r); b.defect == pending && part.Length > 0 && firstNonZero(data[part.Offset-offset:][:part.Length]) >= 0 {
			return unix.EIO
		}
	}

	return nil
}

func (d *Device) declaredWriteError(r scan.Range) error {
	if d.hasBadBlock(r, dead, unwritable) {
		return unix.EIO
	}

	return nil
}
