//go:build linux

package device

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sys/unix"

	"cleanslate.dev/cleanslate/internal/wipe/fault"
	"cleanslate.dev/cleanslate/internal/wipe/scan"
)

// ErrNotZero means that the device gave back something other than zeroes.
var ErrNotZero = errors.New("not zero")

// ReadAt reads from the medium, at any offset and length.
func (d *Device) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, fmt.Errorf("cannot read at offset %d", offset)
	}

	n := 0

	err := d.read(context.Background(), scan.Range{Offset: offset, Length: min(int64(len(p)), d.Size-offset)},
		func(data []byte, _ int64) error {
			n += copy(p[n:], data)

			return nil
		})
	if err == nil && n < len(p) {
		err = io.EOF
	}

	return n, err
}

// CheckZero reads a range from the medium, and fails at the first sector that is unreadable or not zero.
func (d *Device) CheckZero(ctx context.Context, r scan.Range) error {
	if err := d.contains(r); err != nil {
		return err
	}

	return d.read(ctx, r, func(data []byte, offset int64) error {
		at := firstNonZero(data)
		if at < 0 {
			return nil
		}

		sector := (offset + int64(at)) / d.Sector * d.Sector

		return fault.Medium(sector, "the sector at offset %d is %w", sector, ErrNotZero)
	})
}

// IsHole says whether an image's file system has no data in a range, which then reads as zeroes.
func (d *Device) IsHole(r scan.Range) bool {
	if d.IsBlock() || d.hasBadBlock(r, dead, unreadable) {
		return false
	}

	data, err := unix.Seek(int(d.reader.Fd()), r.Offset, unix.SEEK_DATA)

	return errors.Is(err, unix.ENXIO) || (err == nil && data >= r.End())
}

func (d *Device) read(ctx context.Context, r scan.Range, use func(data []byte, offset int64) error) error {
	buffer := borrow()
	defer giveBack(buffer)

	unit, end := max(d.align, d.Sector), r.Offset+r.Length

	for offset := r.Offset; offset < end; {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}

		start := offset / unit * unit
		stop := min(start+transfer, end)
		window := buffer[:(stop-start+unit-1)/unit*unit]

		if at, err := narrow(window, start, unit, d.readWindow); err != nil {
			// A caller may go on after the bad sector, and takes all before it for done.
			if at > offset {
				if err := use(window[offset-start:at-start], offset); err != nil {
					return err
				}
			}

			return fault.Medium(at, "cannot read the sector at offset %d: %w; the disk may be failing", at, err)
		}

		if err := use(window[offset-start:stop-start], offset); err != nil {
			return err
		}

		offset = stop
	}

	return nil
}

// readWindow fills an aligned window, which may reach past the end of an image file.
func (d *Device) readWindow(window []byte, offset int64) error {
	fd := int(d.reader.Fd())

	if d.align == 0 {
		// Only clean pages are dropped, and only those that lie wholly within the range, which is why it is all of them.
		if err := errors.Join(unix.Fdatasync(fd), unix.Fadvise(fd, 0, 0, unix.FADV_DONTNEED)); err != nil {
			return err
		}
	}

	for done := 0; int64(done) < min(int64(len(window)), d.Size-offset); {
		switch n, err := unix.Pread(fd, window[done:], offset+int64(done)); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return err
		case n == 0:
			return io.ErrUnexpectedEOF
		default:
			done += n
		}
	}

	return d.declaredReadError(window, offset)
}

// narrow does a transfer. The kernel does not say where a large one failed, so it is repeated by halves, down to the
// first unit that fails.
func narrow(data []byte, offset, unit int64, do func(data []byte, offset int64) error) (int64, error) {
	err := do(data, offset)
	if err == nil || int64(len(data)) <= unit {
		return offset, err
	}

	half := max(int64(len(data))/unit/2, 1) * unit

	if at, err := narrow(data[:half], offset, unit, do); err != nil {
		return at, err
	}

	return narrow(data[half:], offset+half, unit, do)
}

// firstNonZero returns an index, or -1. The block that it compares with is small enough to stay in the CPU's cache.
func firstNonZero(data []byte) int {
	const step = 4096

	blank := zeroes()[:step]

	for at := 0; at < len(data); at += step {
		if part := data[at:min(at+step, len(data))]; !bytes.Equal(part, blank[:len(part)]) {
			return at + len(part) - len(bytes.TrimLeft(part, "\x00"))
		}
	}

	return -1
}

func (d *Device) contains(r scan.Range) error {
	if r.Offset < 0 || r.Length < 0 || r.Length > d.Size-r.Offset {
		return fmt.Errorf("%d bytes at offset %d lie outside the device", r.Length, r.Offset)
	}

	return nil
}
