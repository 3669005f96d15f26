package disk

import (
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/pb"
)

// UnfinishedWipe returns the wipe of a disk that only zeroing every byte can finish, or nil.
func UnfinishedWipe(machine *pb.MachineSpec, identity *pb.DiskIdentity) *pb.UnfinishedWipe {
	wipes := machine.GetUnfinishedWipes()

	if i := slices.IndexFunc(wipes, func(w *pb.UnfinishedWipe) bool { return SameButForSize(w.Identity, identity) }); i >= 0 {
		return wipes[i]
	}

	return nil
}

// SameButForSize tells whether a disk that is seen now is the one that was known by an identity, even if it was resized.
func SameButForSize(known, seen *pb.DiskIdentity) bool {
	return known != nil && Matches(withSize(known, seen.GetSize()), seen)
}

func withSize(identity *pb.DiskIdentity, size uint64) *pb.DiskIdentity {
	resized := proto.CloneOf(identity)
	resized.Size = size

	return resized
}

// Resized returns the drive that has an identity in all but its size, or nil.
func Resized(drives Drives, identity *pb.DiskIdentity) *Drive {
	if _, err := drives.Find(identity); !errors.Is(err, ErrMissing) {
		return nil
	}

	for _, candidate := range drives.Hardware() {
		if drive, err := drives.Find(withSize(identity, candidate.Identity.Size)); err == nil {
			return drive
		}
	}

	return nil
}
