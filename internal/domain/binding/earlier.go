package binding

import (
	"slices"
	"strings"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/disk"
)

// Complete adds to an OwnedDisk what an earlier release did not store, from the machine as it was last seen. That release
// showed all names of an identity as owned. They stay so if the entry's selector cannot have meant only one of them.
func Complete(owned *pb.OwnedDiskSpec, entries []*pb.BoundEntry, drives disk.Drives, boot string) {
	drive, err := drives.Find(owned.Identity)
	if err != nil {
		owned.Names = max(owned.Names, 1)

		return
	}

	takesAll := slices.ContainsFunc(entries, func(e *pb.BoundEntry) bool {
		return e.Name == owned.Entry && !strings.Contains(e.Selector, "path") && !strings.Contains(e.Selector, "symlinks")
	})

	if owned.Names == 0 && len(drive.Paths) > 1 && (takesAll || !drive.MayBeSeveral()) {
		owned.Names, owned.ContentUuid = uint32(len(drive.Paths)), drive.ContentUUID()
	}

	if owned.Names = max(owned.Names, 1); owned.Fingerprint == nil && disk.KnownByContent(owned) {
		owned.Fingerprint = drive.Chosen(boot)
	}
}
