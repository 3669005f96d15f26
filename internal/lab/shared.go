package lab

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// validateShared checks that the disks which name an earlier machine's can be that disk.
func (s Spec) validateShared() error {
	for i, m := range s.Machines {
		for _, d := range m.Disks {
			isOrigin := func(other MachineSpec) bool {
				return other.UUID == d.SharedWith && slices.ContainsFunc(other.Disks, func(theirs DiskSpec) bool {
					return theirs.Name == d.Name && theirs.Size == d.Size && theirs.SameAs == ""
				})
			}

			if d.SharedWith != "" && !slices.ContainsFunc(s.Machines[:i], isOrigin) {
				return fmt.Errorf("machine %d (%s): disk %q: sharedWith must be the uuid of an earlier machine with a disk of that name and size", i+1, m.UUID, d.Name)
			}
		}
	}

	return nil
}

// linkShared gives a machine the images of the disks that it shares with earlier ones.
func (l *Lab) linkShared(spec MachineSpec) error {
	dir := filepath.Join(l.dir.Name(), spec.UUID)

	for _, d := range spec.Disks {
		if d.SharedWith == "" {
			continue
		}

		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}

		origin := l.machines[d.SharedWith].ImagePath(d.Name)

		if err := os.Link(origin, filepath.Join(dir, filepath.Base(origin))); err != nil && !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("machine %s: sharing disk %s: %w", spec.UUID, d.Name, err)
		}
	}

	return nil
}
