package wipe

import (
	"context"
	"strings"

	"cleanslate.dev/cleanslate/internal/domain/disk"
)

// eraseEach wipes each disk that the drive may be, and returns how that was verified.
func (w *talosWipe) eraseEach(ctx context.Context, drive *disk.Drive) (string, error) {
	if !drive.MayBeSeveral() {
		return w.erase(ctx, drive)
	}

	var verifications []string

	for _, one := range drive.Separate() {
		// If it is the disk that was just wiped, its partitions may be gone.
		disks, err := w.node.Disks(ctx)
		if err != nil {
			return "", err
		}

		if one, err = disk.Group(disks).Again(one); err != nil {
			return "", err
		}

		verification, err := w.erase(ctx, one)
		if err != nil {
			return "", err
		}

		verifications = append(verifications, "through "+one.Name()+": "+verification)
	}

	return strings.Join(verifications, "; "), nil
}
