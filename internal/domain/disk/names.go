package disk

import (
	"fmt"
	"slices"
	"strings"

	"github.com/siderolabs/gen/xslices"

	"cleanslate.dev/cleanslate/api/pb"
)

// udev links a map of dm-multipath under its UUID, which has this prefix.
const multipathLink = "/dm-uuid-mpath-"

// multipathMaps returns the kernel names of the maps of dm-multipath.
func multipathMaps(disks []*pb.Disk) []string {
	var names []string

	for _, d := range disks {
		if slices.ContainsFunc(d.Symlinks, func(link string) bool { return strings.Contains(link, multipathLink) }) {
			names = append(names, d.Name)
		}
	}

	return names
}

// mapOn returns the multipath map that stands on a path, or nothing.
func (d *Drive) mapOn(path *pb.Disk) string {
	if i := slices.IndexFunc(d.maps, func(name string) bool { return slices.Contains(path.Holders, name) }); i >= 0 {
		return d.maps[i]
	}

	return ""
}

// Separate returns each disk that the drive may be. Names stay together only if one multipath map stands on them: the bays
// of an enclosure can share a WWID, and equal content proves nothing either.
func (d *Drive) Separate() Drives {
	var separate Drives

	for _, path := range d.Paths {
		i := slices.IndexFunc(separate, func(other *Drive) bool { return d.mapOn(path) != "" && d.mapOn(path) == d.mapOn(other.Paths[0]) })
		if i < 0 {
			i, separate = len(separate), append(separate, &Drive{Identity: d.Identity, maps: d.maps})
		}

		separate[i].Paths = append(separate[i].Paths, path)
	}

	return separate
}

// MayBeSeveral tells whether the drive has names that are not proven to lead to one disk.
func (d *Drive) MayBeSeveral() bool { return len(d.Paths) > 1 && len(d.Separate()) > 1 }

// showsSeveral tells whether Talos sees different content through the drive's names.
func (d *Drive) showsSeveral() bool {
	return d.MayBeSeveral() && slices.ContainsFunc(d.Paths, func(path *pb.Disk) bool { return contentUUID(path) != contentUUID(d.Paths[0]) })
}

// CheckSelected refuses a drive of which a write could reach a disk that the selector does not mean.
func (d *Drive) CheckSelected(s Selector) error {
	if !d.MayBeSeveral() {
		return nil
	}

	separate := d.Separate()

	selected, err := separate.Select(s)

	switch {
	case err != nil:
		return err
	case len(selected) < len(separate):
		return fmt.Errorf("%s may be two disks or more, and only %s is selected; select all of its names, as `wwid` does, or none", d, selected[0].Name())
	case s.NamesOne() && d.showsSeveral():
		return fmt.Errorf("%s may be two disks or more, since its names show different content; own them all with `match`, "+
			"or reboot the machine if Talos has only not probed one of them again", d)
	default:
		return nil
	}
}

// CheckNames refuses a drive that may have gained or lost a disk since it was bound.
func CheckNames(owned *pb.OwnedDiskSpec, drive *Drive) error {
	switch bound := int(max(owned.Names, 1)); {
	case len(drive.Separate()) > bound:
		return fmt.Errorf("%s has more names than the %d that it was bound with, so one may be another disk with the same WWID", drive, bound)
	case len(drive.Paths) < bound && drive.mapOn(drive.Paths[0]) == "":
		return fmt.Errorf("%s has fewer names than the %d that it was bound with, so a disk with the same WWID may be missing", drive, bound)
	default:
		return nil
	}
}

// words lists the drive's names, with an equals sign only between those that are proven to be one disk.
func (d *Drive) words() string {
	return strings.Join(xslices.Map(d.Separate(), func(one *Drive) string { return strings.Join(one.Names(), " = ") }), ", ")
}

// Again returns what these drives, listed later in the same boot, show of one that Separate has returned.
func (ds Drives) Again(one *Drive) (*Drive, error) {
	drive, err := ds.Find(one.Identity)
	if err != nil {
		return nil, err
	}

	i := slices.IndexFunc(drive.Paths, func(path *pb.Disk) bool { return path.Name == one.Name() })
	if i < 0 {
		return nil, fmt.Errorf("%w %s any more", ErrMissing, one)
	}

	return &Drive{Identity: drive.Identity, Paths: drive.Paths[i : i+1]}, nil
}

// Generation rises with each write that Talos notices through any of the drive's names, within one boot.
func (d *Drive) Generation() uint64 {
	var sum uint64

	for _, path := range d.Paths {
		sum += path.Generation
	}

	return sum
}
