//go:build linux

package stack

import (
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"cleanslate.dev/cleanslate/internal/wipe/fault"
	"cleanslate.dev/cleanslate/internal/wipe/host"
)

// Idle fails if anything but the stack itself uses one of its layers, or a path to the disk beneath. It changes nothing.
func (s Stack) Idle(ctx context.Context, paths []host.Block) error {
	if len(s) == 0 {
		return nil
	}

	for _, layer := range s {
		if err := layer.Unused(); err != nil {
			return fmt.Errorf("%s, in the stack on it, is in use: %w", layer, err)
		}
	}

	if s[0].host.Confined() {
		return fault.Busy("it is held by %s, and nothing can be taken down under --root; remove that first", s[0])
	}

	return fault.WhileBusy(ctx, func() error {
		for _, layer := range s {
			if err := layer.idle(); err != nil {
				return err
			}
		}

		for _, path := range paths {
			if err := unclaimed(path); err != nil {
				return err
			}
		}

		return nil
	})
}

func (l Layer) idle() error {
	if l.mapped == "" {
		// md keeps no count of openers that can be asked for, and would tell only by refusing to stop.
		if err := l.Unopened(false); err != nil {
			return err
		}

		return unclaimed(l.Block)
	}

	opened, err := l.openCount()
	if err != nil {
		return err
	}

	// Each holder opens the device once. The count includes mounts in every namespace.
	if opened > len(l.Holders()) {
		return fault.Busy("%s, in the stack on it, is mounted or open, perhaps in another namespace; release it, or reboot", l)
	}

	return nil
}

// unclaimed tries an exclusive open on every part of a device that the stack does not hold itself.
func unclaimed(device host.Block) error {
	if len(device.Holders()) > 0 {
		return nil
	}

	var free []host.Block

	partitions := device.Partitions()

	for _, partition := range partitions {
		if len(partition.Holders()) == 0 {
			free = append(free, partition)
		}
	}

	if len(free) == len(partitions) {
		free = []host.Block{device}
	}

	for _, part := range free {
		file, err := openExclusive(part)
		if err != nil {
			return err
		}

		_ = file.Close()
	}

	return nil
}

func openExclusive(device host.Block) (*os.File, error) {
	file, err := device.Open(os.O_RDONLY | unix.O_EXCL)

	switch {
	case errors.Is(err, unix.EBUSY):
		return nil, fault.Busy("%s is mounted or held, perhaps in another namespace; release it, or reboot", device.Node())
	case errors.Is(err, os.ErrPermission):
		return nil, fault.Denied("cannot tell whether %s is in use: %w", device.Name, err)
	case err != nil:
		return nil, fmt.Errorf("cannot tell whether %s is in use: %w", device.Name, err)
	}

	return file, nil
}
