package disk

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cleanslate.dev/cleanslate/api/pb"
)

var (
	// These forms are unique in the world. Those that the kernel makes of a model and a serial (t10., nvme.) are not: a
	// hypervisor gives each of its machines the same.
	globalWWID = regexp.MustCompile(`^(naa\.|0x|eui\.|uuid\.)`)
	// So are not a locally assigned NAA, the EUI that QEMU counts up in each machine, and the NAA of many USB bridges.
	repeatedWWID = regexp.MustCompile(`^(naa\.3|eui\.525400|naa\.5000000000000001$)`)
)

// GlobalKey is equal on all machines that see the disk with this identity. It is empty if the identity is not unique in the world.
func GlobalKey(id *pb.DiskIdentity) string {
	if wwid := strings.ToLower(id.GetWwid()); globalWWID.MatchString(wwid) && !repeatedWWID.MatchString(wwid) {
		return fmt.Sprintf("wwid %d %s", id.Size, canonicalWWID(wwid))
	}

	return ""
}

// uniqueContent is the UUID that Talos sees on a whole disk, or nothing. LVM and ZFS are reported with theirs as the label.
func uniqueContent(path *pb.Disk) string {
	if format := path.Content.GetFormat(); path.Content.GetUuid() == "" && (format == FormatLVM || format == "zfs") {
		return usable(path.Content.Label)
	}

	return usable(path.Content.GetUuid())
}

// KeysOf returns what a disk has in common with itself as another machine sees it.
func KeysOf(path *pb.Disk) []string {
	var keys []string

	if path.Wwid != "" && !isUSB(path) {
		if key := GlobalKey(IdentityOf(path)); key != "" {
			keys = append(keys, key)
		}
	}

	if uuid := uniqueContent(path); uuid != "" && len(path.SecondaryDisks) == 0 {
		keys = append(keys, fmt.Sprintf("content %d %s", path.Size, uuid))
	}

	return keys
}

// Keys returns the keys of all the drives' names. A partition has that of its disk's identity too.
func (ds Drives) Keys() []string {
	var keys []string

	for _, drive := range ds {
		if key := GlobalKey(drive.Identity); key != "" && drive.IsPartition() {
			keys = append(keys, key)
		}

		for _, path := range drive.Paths {
			keys = append(keys, KeysOf(path)...)
		}
	}

	return slices.Compact(slices.Sorted(slices.Values(keys)))
}

// Evidence is what shows that disks of two machines are one.
type Evidence int

// The kinds of evidence, weakest first.
const (
	NoEvidence Evidence = iota
	// SameContent also holds for clones and replicas, so it leaves a doubt.
	SameContent
	SameWWID
)

func (e Evidence) String() string {
	return [...]string{"nothing in common", "the same content UUID", "the same WWID"}[e]
}

// IsElsewhere weighs whether a drive of another machine is this one.
func (d *Drive) IsElsewhere(other *Drive) Evidence {
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }

	switch a, b := d.Identity, other.Identity; {
	case differ(a.Serial, b.Serial), differ(canonicalWWID(a.Wwid), canonicalWWID(b.Wwid)):
		return NoEvidence
	case GlobalKey(a) != "" && GlobalKey(a) == GlobalKey(b) && !isUSB(d.Paths[0]):
		return SameWWID
	case overlap(Drives{d}.Keys(), Drives{other}.Keys()):
		return SameContent
	default:
		return NoEvidence
	}
}

// HoldsOtherThan tells whether Talos sees a UUID on the drive that it does not see on another machine's. If they are one disk,
// one of the machines has not probed it since a write.
func (d *Drive) HoldsOtherThan(other *Drive) bool {
	return slices.ContainsFunc(d.Paths, func(path *pb.Disk) bool {
		return uniqueContent(path) != "" && !slices.Contains(other.distinct(uniqueContent), uniqueContent(path))
	})
}

// LocalKey is equal for disks that may be one although nothing that Talos shows says so: they have the same serial or WWID, of a
// kind that is not unique in the world, and no UUID. It is empty for all others.
func LocalKey(path *pb.Disk) string {
	id := IdentityOf(path)
	if IsWeak(id) || len(KeysOf(path)) > 0 {
		return ""
	}

	return fmt.Sprintf("local %d %q %q", id.Size, id.Serial, canonicalWWID(id.Wwid))
}
