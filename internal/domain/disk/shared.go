package disk

import (
	"errors"
	"fmt"
	"slices"

	"github.com/siderolabs/gen/xslices"

	"cleanslate.dev/cleanslate/api/pb"
)

// ErrMayShare means that Talos does not show whether two physical volumes are in one group.
var ErrMayShare = errors.New("may share a volume group")

// CheckUnshared refuses a drive that Talos shows to share a volume group, an array or a file system with one that is not
// among the owned.
func (ds Drives) CheckUnshared(drive *Drive, owned []*pb.DiskIdentity) error {
	for _, other := range ds.unowned(drive, owned) {
		if overlap(drive.Holders(), other.Holders()) || overlap(drive.groups(), other.groups()) {
			return fmt.Errorf("%s shares a volume group or array with %s, which is not owned", drive, other)
		}

		if overlap(drive.pools(), other.pools()) {
			return fmt.Errorf("%s shares a btrfs filesystem or ZFS pool with %s, which is not owned", drive, other)
		}
	}

	return nil
}

// CheckSurelyUnshared also refuses a drive of which Talos cannot tell: it shows a volume group only through its active
// volumes. That is the check before any write by Talos. cleanslate-wipe needs none, since it reads the groups' metadata.
func (ds Drives) CheckSurelyUnshared(drive *Drive, owned []*pb.DiskIdentity) error {
	if err := ds.CheckUnshared(drive, owned); err != nil {
		return err
	}

	for _, other := range ds.unowned(drive, owned) {
		if drive.hasLVM() && other.hasLVM() && (len(drive.groups()) == 0 || len(other.groups()) == 0) {
			return fmt.Errorf("%s %w with %s, which is not owned", drive, ErrMayShare, other)
		}
	}

	return nil
}

func (ds Drives) unowned(drive *Drive, owned []*pb.DiskIdentity) Drives {
	owned = append(slices.Clone(owned), drive.Identity)

	return xslices.Filter(ds.Hardware().splitAround(owned), func(other *Drive) bool { return !slices.ContainsFunc(owned, other.Is) })
}

func (d *Drive) groups() []string { return d.collect((*pb.Disk).GetVolumeGroups) }

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(item string) bool { return slices.Contains(b, item) })
}
