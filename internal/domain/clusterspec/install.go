package clusterspec

import (
	"errors"
	"fmt"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/internal/domain/disk"
)

// InstallSelector returns the choice that a resource makes.
func InstallSelector(config *omni.MachineInstallDiskConfig) (*disk.Selector, error) {
	switch spec := config.TypedSpec().Value; {
	case (spec.Disk == "") == (spec.DiskSelector == ""):
		return nil, errors.New("give either install.disk or install.diskSelector")
	case spec.Disk != "":
		return &disk.Selector{Path: spec.Disk}, nil
	}

	match, err := disk.ParseMatch(config.TypedSpec().Value.DiskSelector)
	if err != nil {
		return nil, fmt.Errorf("install.diskSelector: %w", err)
	}

	return &disk.Selector{Match: match}, nil
}
