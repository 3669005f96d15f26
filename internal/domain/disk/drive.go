package disk

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/siderolabs/gen/xslices"

	"cleanslate.dev/cleanslate/api/pb"
)

// isNumbered tells whether a kernel name is one of these prefixes, followed by a digit.
func isNumbered(name string, prefixes ...string) bool {
	digit := strings.IndexAny(name, "0123456789")

	return digit >= 0 && slices.Contains(prefixes, name[:digit])
}

// Drive is the kernel names that have one identity, or one partition. Nearly always that is one piece of hardware. Its names
// are protected and owned together, and written one by one unless they are proven to be one disk.
type Drive struct {
	Identity *pb.DiskIdentity
	Paths    []*pb.Disk
	// maps are the machine's maps of dm-multipath.
	maps []string
}

// Drives is all that a machine has.
type Drives []*Drive

// Group joins the names that may lead to one disk. Only a WWID suggests that: serials alone are too often cloned.
func Group(disks []*pb.Disk) Drives {
	var drives Drives

	maps := multipathMaps(disks)

	for _, d := range disks {
		id := IdentityOf(d)

		if i := slices.IndexFunc(drives, func(other *Drive) bool { return id.Wwid != "" && Same(other.Identity, id) }); i >= 0 {
			drives[i].Paths = append(drives[i].Paths, d)
		} else {
			drives = append(drives, &Drive{Identity: id, Paths: []*pb.Disk{d}, maps: maps})
		}
	}

	for _, drive := range drives {
		slices.SortStableFunc(drive.Paths, func(a, b *pb.Disk) int { return cmp.Compare(rank(b), rank(a)) })
	}

	return drives
}

// rank puts first the name that Talos runs from, and then the one that most stands on.
func rank(path *pb.Disk) int {
	if path.System {
		return math.MaxInt
	}

	return len(path.Holders)
}

// Name is the drive's first kernel name. A write through it is sure to reach all of the drive only after Separate.
func (d *Drive) Name() string { return d.Paths[0].Name }

// Is tells whether the drive is the one that was known by an identity.
func (d *Drive) Is(known *pb.DiskIdentity) bool { return Matches(known, d.Identity) }

// Size is the drive's size in bytes.
func (d *Drive) Size() uint64 { return d.Paths[0].Size }

// Names lists the drive's kernel names.
func (d *Drive) Names() []string { return xslices.Map(d.Paths, (*pb.Disk).GetName) }

func (d *Drive) String() string {
	return fmt.Sprintf("%s (%s)", d.words(), Describe(d.Identity))
}

func (ds Drives) String() string { return strings.Join(xslices.Map(ds, (*Drive).String), "; ") }

// HasPartition tells whether the drive has a partition with this label.
func (d *Drive) HasPartition(label string) bool {
	return slices.ContainsFunc(d.Paths, func(path *pb.Disk) bool {
		return slices.ContainsFunc(path.Partitions, func(p *pb.Partition) bool { return p.Label == label })
	})
}

// IsVirtual tells whether the kernel made the device out of files or other devices.
func (d *Drive) IsVirtual() bool {
	return isNumbered(d.Name(), "loop", "dm-", "md", "drbd", "zram", "ram", "zd", "bcache") || len(d.Paths[0].SecondaryDisks) > 0
}

// Unwritable says why nothing may own the drive or be installed on it, or nothing.
func (d *Drive) Unwritable() string {
	switch path := d.Paths[0]; {
	case path.Cdrom:
		return "it is a CD-ROM drive"
	case d.IsVirtual():
		return "it is a virtual device"
	case slices.ContainsFunc(d.Paths, (*pb.Disk).GetReadonly):
		return "it is read-only"
	default:
		return ""
	}
}

// Holders lists the devices that are stacked on the drive.
func (d *Drive) Holders() []string { return d.collect((*pb.Disk).GetHolders) }

// HasPlainStack tells whether something is stacked on the drive, and all of it is device-mapper or md.
func (d *Drive) HasPlainStack() bool {
	holders := d.Holders()

	return len(holders) > 0 && !slices.ContainsFunc(holders, func(name string) bool { return !isNumbered(name, "dm-", "md") })
}

// Volumes lists the Talos volumes on the drive.
func (d *Drive) Volumes() []string { return d.collect((*pb.Disk).GetVolumes) }

func (d *Drive) collect(field func(*pb.Disk) []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(xslices.FlatMap(d.Paths, field))))
}

// System returns the drive that Talos runs from, or nil.
func (ds Drives) System() *Drive {
	for _, d := range ds {
		if slices.ContainsFunc(d.Paths, (*pb.Disk).GetSystem) {
			return d
		}
	}

	return nil
}

// Hardware leaves out the virtual devices.
func (ds Drives) Hardware() Drives {
	return xslices.Filter(ds, func(d *Drive) bool { return !d.IsVirtual() })
}
