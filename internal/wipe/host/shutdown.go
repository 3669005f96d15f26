//go:build linux

package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// XFS and ext4 share the call that shuts a file system down, and its flag for writing nothing more, not even the log.
const (
	shutDown    = 0x8004587d
	noLogFlush  = 2
	cryptPrefix = "CRYPT-"
)

// IsEncrypted says whether dm-crypt, and nothing else, is stacked on the device.
func (b Block) IsEncrypted() bool {
	holders := b.Holders()

	return len(holders) == 1 && strings.HasPrefix(holders[0].Attr("dm/uuid"), cryptPrefix) && len(holders[0].Holders()) == 0
}

// MountPoints lists where the device, or one right above it, is mounted in this namespace, by device number.
func (b Block) MountPoints() map[string][]string {
	if b.host == nil {
		return nil
	}

	points, devices := map[string][]string{}, append(b.Holders(), b)

	for line := range strings.Lines(b.host.read("/proc/self/mountinfo")) {
		mount := fields(line)
		if len(mount) >= 5 && slices.ContainsFunc(devices, func(d Block) bool { return d.Attr("dev") == mount[2] }) {
			points[mount[2]] = append(points[mount[2]], unescape(mount[4]))
		}
	}

	return points
}

// ShutDownFileSystems makes what is mounted from the device fail every read and write from now on, and sees their earlier writes to their end.
func (b Block) ShutDownFileSystems(ctx context.Context) error {
	// The mounts of a root folder are only declared, and their paths are not the machine's.
	if b.host == nil || b.host.Confined() {
		return nil
	}

	for number, points := range b.MountPoints() {
		var errs []error

		if !slices.ContainsFunc(points, func(point string) bool {
			errs = append(errs, shutDownAt(point, number))

			return errs[len(errs)-1] == nil
		}) {
			return fmt.Errorf("cannot shut its file system down: %w", errors.Join(errs...))
		}
	}

	// ext4 keeps its folders and inodes in the device's own cache, from which the kernel would write them back after the wipe.
	// That of dm-crypt goes first, since it writes to the one below.
	for _, device := range append(b.Holders(), b) {
		if err := device.writeCache(); err != nil {
			return fmt.Errorf("cannot write out the cache of %s: %w", device.Node(), err)
		}

		if err := device.awaitWrites(ctx); err != nil {
			return err
		}
	}

	return nil
}

func (b Block) writeCache() error {
	file, err := b.Open(os.O_RDONLY)
	if err != nil {
		return err
	}

	return errors.Join(file.Sync(), file.Close())
}

// shutDownAt makes sure that the folder is on the device meant: another file system may be mounted over it.
func shutDownAt(point, number string) error {
	fd, err := unix.Open(point, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return unlessShutDown(point, err)
	}

	defer func() { _ = unix.Close(fd) }()

	var stat unix.Stat_t
	if err = unix.Fstat(fd, &stat); err != nil {
		return unlessShutDown(point, err)
	}

	if fmt.Sprintf("%d:%d", unix.Major(stat.Dev), unix.Minor(stat.Dev)) != number {
		return fmt.Errorf("another file system covers %s", point)
	}

	return unlessShutDown(point, unix.IoctlSetPointerInt(fd, shutDown, noLogFlush))
}

// unlessShutDown passes over EIO, with which a file system answers that an earlier run has shut down.
func unlessShutDown(point string, err error) error {
	if err == nil || errors.Is(err, unix.EIO) {
		return nil
	}

	return fmt.Errorf("%s: %w", point, err)
}
