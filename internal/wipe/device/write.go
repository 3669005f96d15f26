//go:build linux

package device

import (
	"context"
	"errors"
	"io/fs"
	"unsafe"

	"golang.org/x/sys/unix"

	"cleanslate.dev/cleanslate/internal/wipe/fault"
	"cleanslate.dev/cleanslate/internal/wipe/scan"
)

// discardStep bounds one discard, which no signal interrupts.
const discardStep = 4 << 30

// Zero writes zeroes over whole sectors. One goroutine at a time may write to a device.
func (d *Device) Zero(ctx context.Context, r scan.Range) error {
	if err := d.contains(r); err != nil {
		return err
	}

	for offset, end := r.Offset, r.Offset+r.Length; offset < end; offset += transfer {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}

		if at, err := narrow(zeroes()[:min(transfer, end-offset)], offset, d.Sector, d.write); err != nil {
			return writeFault(at, err)
		}
	}

	return nil
}

// Put writes a few whole sectors.
func (d *Device) Put(data []byte, offset int64) error {
	if err := d.contains(scan.Range{Offset: offset, Length: int64(len(data))}); err != nil {
		return err
	}

	buffer := borrow()
	defer giveBack(buffer)

	if err := d.write(buffer[:copy(buffer, data)], offset); err != nil {
		return writeFault(offset, err)
	}

	return nil
}

// writeFault does not blame the disk for a kernel that is built to refuse writes to what is mounted.
func writeFault(offset int64, err error) error {
	if errors.Is(err, unix.EBUSY) {
		return fault.Busy("the kernel refuses to write to it while it is in use: %w", err)
	}

	return fault.Medium(offset, "cannot write the sector at offset %d: %w; the disk may be failing", offset, err)
}

func (d *Device) write(data []byte, offset int64) error {
	if err := d.declaredWriteError(scan.Range{Offset: offset, Length: int64(len(data))}); err != nil {
		return err
	}

	// An image can have sectors smaller than its file system's, or end within one. Those go through the cache, and Flush.
	direct := d.align != 0 && offset%d.align == 0 && int64(len(data))%d.align == 0
	if err := setDirect(d.writer, direct); err != nil {
		return err
	}

	_, err := d.writer.WriteAt(data, offset)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}

	return err
}

// Offload has the device, or an image's file system, zero a range itself. It reports whether that was accepted:
// whatever stood in the way, plain writes either get past it or find the bad sector.
func (d *Device) Offload(r scan.Range) bool {
	if !d.IsBlock() {
		return d.punch(r) == nil
	}

	// Without this the kernel would quietly do plain writes, and the record would name the wrong mechanism.
	return d.Block.Disk().Number("queue/write_zeroes_max_bytes") > 0 && d.rangeIoctl(unix.BLKZEROOUT, r) == nil
}

// CanDiscard says whether sysfs credits the device with discard.
func (d *Device) CanDiscard() bool { return d.Block.Disk().Number("queue/discard_max_bytes") > 0 }

// Discard tells the device that none of its blocks is needed, and reports whether it took that for all of them.
// A discard is only a hint, so a refusal is no failure.
func (d *Device) Discard(ctx context.Context) bool {
	if !d.CanDiscard() {
		return false
	}

	discard := d.punch
	if d.IsBlock() {
		discard = func(r scan.Range) error { return d.rangeIoctl(unix.BLKDISCARD, r) }
	}

	for offset := int64(0); offset < d.Size; offset += discardStep {
		if ctx.Err() != nil || discard(scan.Range{Offset: offset, Length: min(discardStep, d.Size-offset)}) != nil {
			return false
		}
	}

	return true
}

// Flush returns once all that was written is on the medium. A failure is reported at from, where the writes began.
func (d *Device) Flush(from int64) error {
	if err := d.writer.Sync(); err != nil {
		return fault.Medium(from, "cannot flush what was written from offset %d on: %w; the disk may be failing", from, err)
	}

	return nil
}

func (d *Device) punch(r scan.Range) error {
	if err := d.contains(r); err != nil {
		return err
	}

	if err := d.declaredWriteError(r); err != nil {
		return err
	}

	return unix.Fallocate(int(d.writer.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, r.Offset, r.Length)
}

func (d *Device) rangeIoctl(request uintptr, r scan.Range) error {
	if err := d.contains(r); err != nil {
		return err
	}

	argument := [2]uint64{uint64(r.Offset), uint64(r.Length)}

	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, d.writer.Fd(), request, uintptr(unsafe.Pointer(&argument))); errno != 0 {
		return errno
	}

	return nil
}
