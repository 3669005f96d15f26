package server

import (
	"context"
	"errors"
	"fmt"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/disk"
)

// The occasions on which a rebind has a disk erased that no plan has shown.
const (
	onJoining  = "on joining"
	inTeardown = "in a teardown"
)

// checkConsent is checkShown for an OwnedDisk as it is stored, and the drive that it is to become.
func (s *service) checkConsent(ctx context.Context, request *pb.RebindDiskRequest, stored *pb.OwnedDiskSpec, drive *disk.Drive) (string, error) {
	due, err := s.isWipeDue(ctx, stored.Machine)

	switch {
	case err != nil:
		return "", err
	case stored.WipeOnJoin:
		return checkShown(request, onJoining, drive.Identity)
	case due && !isSurelyPlanned(stored, drive):
		return checkShown(request, inTeardown, drive.Identity)
	default:
		return checkShown(request, "", drive.Identity)
	}
}

// isSurelyPlanned tells whether a plan that has this OwnedDisk has listed the drive for a wipe. Without a serial or WWID it could be another
// disk in that one's slot, and each of several names could be a disk of its own.
func isSurelyPlanned(stored *pb.OwnedDiskSpec, drive *disk.Drive) bool {
	return stored.WrittenOffBy == "" && !disk.KnownByContent(stored) && disk.Same(stored.Identity, drive.Identity) && len(drive.Paths) == 1
}

// checkShown lets a rebind have a disk erased at once only if a dry run has said so of that disk. It returns that run's content_digest,
// which names the disk and says nothing of its content. Nor is a path alone enough, since it can come to lead to another disk.
func checkShown(request *pb.RebindDiskRequest, occasion string, chosen *pb.DiskIdentity) (digest string, err error) {
	if occasion != "" {
		digest = occasion + ", " + disk.Describe(chosen)
	}

	switch {
	case request.DryRun:
		return digest, nil
	case digest == "" && request.Path != "" && request.Expect == nil:
		return "", refusal(fmt.Errorf("%s may be another disk than when it was shown; give the identity from a dry run as expect", request.Path))
	case request.ExpectContent == digest:
		return digest, nil
	case digest == "":
		return "", refusal(errors.New("the wipe that the disk was shown for is not due any more; run the command again"))
	default:
		return "", refusal(fmt.Errorf("the disk with %s would be erased at once, which was not shown; run the command again or, in a program, "+
			"give the content_digest of a dry run as expect_content", disk.Describe(chosen)))
	}
}
