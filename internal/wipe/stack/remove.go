//go:build linux

package stack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"cleanslate.dev/cleanslate/internal/wipe/fault"
)

// stopArray is STOP_ARRAY of linux/raid/md_u.h: _IO(MD_MAJOR, 0x32).
const stopArray = 9<<8 | 0x32

// Remove takes the layer down. The kernel refuses while anything has it open.
func (l Layer) Remove(ctx context.Context) error {
	remove := l.stop
	if l.mapped != "" {
		remove = l.unmap
	}

	return fault.WhileBusy(ctx, func() error {
		switch err := remove(); {
		case errors.Is(err, unix.EBUSY):
			return fault.Busy("cannot take down %s: %w; release it, or reboot", l, err)
		case err != nil:
			return fmt.Errorf("cannot take down %s: %w", l, err)
		}

		return nil
	})
}

func (l Layer) stop() error {
	file, err := openExclusive(l.Block)
	if err != nil {
		return err
	}

	return errors.Join(unix.IoctlSetInt(int(file.Fd()), stopArray, 0), file.Close())
}

func (l Layer) unmap() error {
	// The status call proves that the name still belongs to the device that was examined.
	if _, err := l.openCount(); err != nil {
		return err
	}

	_, err := l.mapperCall(unix.DM_DEV_REMOVE)

	return err
}

func (l Layer) openCount() (int, error) {
	status, err := l.mapperCall(unix.DM_DEV_STATUS)
	if err != nil {
		return 0, fmt.Errorf("cannot ask device-mapper about %s: %w", l, err)
	}

	if fmt.Sprintf("%d:%d", unix.Major(status.Dev), unix.Minor(status.Dev)) != l.Attr("dev") {
		return 0, fmt.Errorf("%s is no longer %s; run the command again", l, l.Name)
	}

	return int(status.Open_count), nil
}

func (l Layer) mapperCall(request uintptr) (*unix.DmIoctl, error) {
	control, err := l.host.Open("/dev/mapper/control", os.O_RDWR)
	if errors.Is(err, os.ErrPermission) {
		return nil, fault.Denied("%w", err)
	}

	if err != nil {
		return nil, err
	}

	defer func() { _ = control.Close() }()

	call := &unix.DmIoctl{
		Version:    [3]uint32{unix.DM_VERSION_MAJOR},
		Data_size:  unix.SizeofDmIoctl,
		Data_start: unix.SizeofDmIoctl,
	}
	copy(call.Name[:len(call.Name)-1], l.mapped)

	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, control.Fd(), request, uintptr(unsafe.Pointer(call))); errno != 0 {
		return nil, errno
	}

	return call, nil
}
