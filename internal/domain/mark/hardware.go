package mark

import (
	"cmp"
	"slices"

	"github.com/siderolabs/gen/xslices"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/disk"
)

// state is a STATE partition that is not known to be empty.
type state struct {
	// id is new with each installation, as it is the UUID of the file system or of the LUKS header.
	id   string
	disk *pb.DiskIdentity
}

func statesOn(disks []*pb.Disk) []state {
	var states []state

	for _, d := range disks {
		for _, p := range d.Partitions {
			if p.Label == constants.StatePartitionLabel && (p.Content == nil || p.Content.Format != "") {
				identity := disk.IdentityOf(d)
				states = append(states, state{id: cmp.Or(p.Content.GetUuid(), "unread, on "+disk.Describe(identity)), disk: identity})
			}
		}
	}

	return states
}

func stateIDs(disks []*pb.Disk) []string {
	return slices.Compact(slices.Sorted(slices.Values(xslices.Map(statesOn(disks), func(s state) string { return s.id }))))
}

// ownDisks leaves out virtual devices and boot media, which many machines have alike.
func ownDisks(disks []*pb.Disk) []*pb.DiskIdentity {
	var identities []*pb.DiskIdentity

	for _, drive := range disk.Group(disks).Hardware() {
		if path := drive.Paths[0]; !path.Cdrom && !path.Readonly && path.Content.GetFormat() != "iso9660" {
			identities = append(identities, disk.IdentityOf(path))
		}
	}

	return identities
}

// HasDisk tells whether a disk is among these, be it with another size.
func HasDisk(disks []*pb.Disk, known *pb.DiskIdentity) bool {
	return slices.ContainsFunc(ownDisks(disks), func(seen *pb.DiskIdentity) bool {
		seen = proto.CloneOf(seen)
		seen.Size = known.Size

		return disk.Matches(known, seen) || (!disk.IsWeak(seen) && disk.Matches(seen, known))
	})
}

// sharesDisk tells whether a machine still has one of the disks that it was known by. Any computer of the same model has the
// same slots, so a disk without a serial or WWID counts only if there was no other.
func sharesDisk(known, seen []*pb.Disk) bool {
	identities := ownDisks(known)
	if strong := slices.DeleteFunc(slices.Clone(identities), disk.IsWeak); len(strong) > 0 {
		identities = strong
	}

	return len(identities) == 0 || slices.ContainsFunc(identities, func(id *pb.DiskIdentity) bool { return HasDisk(seen, id) })
}
