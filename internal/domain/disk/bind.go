package disk

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"cleanslate.dev/cleanslate/api/pb"
)

// ExistingData says what becomes of a disk that is not blank when it is bound.
type ExistingData string

// The values of existingData.
const (
	Refuse ExistingData = "refuse"
	Keep   ExistingData = "keep"
	Wipe   ExistingData = "wipe"
)

// Entry is one item of owned-disks.
type Entry struct {
	Name         string
	Selector     Selector
	Wipe         pb.WipeMethod
	ExistingData ExistingData
	// Filesystem is set if Talos is to make a user volume of the entry's name on the disk.
	Filesystem string
	// Exclusive says that no other machine uses the entry's disks, whatever those report.
	Exclusive bool
}

// Choice is what an entry takes of a machine's drives.
type Choice struct {
	Drives     Drives
	PassedOver []*pb.BoundEntry_PassedOver
	// MetSystem is set if the entry's expression holds for the system disk.
	MetSystem bool
}

// DataError is the refusal of a disk that is not blank. Unlike other refusals, it is no mistake in the template.
type DataError struct {
	Drive *Drive
	Found string
}

func (e *DataError) Error() string { return fmt.Sprintf("%s holds data (%s)", e.Drive, e.Found) }

// Choose applies an entry's selector under the safety rules. The install disk counts as the system disk.
func (ds Drives) Choose(entry Entry, install *pb.DiskIdentity) (Choice, error) {
	choice, err := ds.candidates(entry.Selector, install)
	if err != nil {
		return choice, err
	}

	for _, drive := range choice.Drives {
		// What could not be found again by its identity must not be bound.
		if _, err = ds.Resolve(drive.Identity); err != nil {
			return choice, err
		}

		if err = drive.CheckSelected(entry.Selector); err != nil {
			return choice, err
		}

		if slices.ContainsFunc(drive.Paths, func(path *pb.Disk) bool { return path.Content == nil }) && ds.System() == nil {
			return choice, fmt.Errorf("%s could be the system disk: Talos has not managed to read it", drive)
		}
	}

	return choice, nil
}

func (ds Drives) candidates(selector Selector, install *pb.DiskIdentity) (Choice, error) {
	var choice Choice

	if selector.NamesOne() {
		drive, err := ds.SelectOne(selector)
		if err != nil {
			return choice, err
		}

		if reason := drive.Unwritable(); reason != "" {
			return choice, fmt.Errorf("%s cannot be owned: %s", drive, reason)
		}

		if drive.Is(install) && !drive.IsSystem() {
			return choice, fmt.Errorf("%s cannot be owned: it is the install disk", drive)
		}

		return Choice{Drives: Drives{drive}}, nil
	}

	selected, err := ds.Select(selector)

	for _, drive := range selected {
		reason := cmp.Or(drive.Unwritable(), drive.NotLocal())
		if drive.IsSystem() || drive.Is(install) {
			reason, choice.MetSystem = "it is the system disk", true
		}

		if reason == "" {
			choice.Drives = append(choice.Drives, drive)
		} else {
			choice.PassedOver = append(choice.PassedOver, &pb.BoundEntry_PassedOver{Identity: drive.Identity, Reason: reason})
		}
	}

	return choice, err
}

// Admits tells whether the entry accepts a disk that holds data. A member's data is never wiped to bind it.
func (e Entry) Admits(joining bool) bool {
	return e.ExistingData == Keep || (e.ExistingData == Wipe && joining)
}

// ChooseInstall returns the drive that Talos is, or may be, installed on. The selector is nil if the
// template names none.
func (ds Drives) ChooseInstall(selector *Selector, owned []*pb.DiskIdentity) (*Drive, error) {
	if selector == nil {
		system := ds.System()
		if system == nil {
			return nil, errors.New("the machine has no system disk, and the template names no install.disk")
		}

		return ds.Find(system.Identity)
	}

	drive, err := ds.Hardware().SelectOne(*selector)
	if err == nil && drive != ds.System() {
		err = drive.CheckSelected(*selector)
	}

	if err != nil {
		return nil, fmt.Errorf("install disk: %w", err)
	}

	return ds.ResolveInstall(drive.Identity, owned)
}

// ResolveInstall turns an identity into the drive that Talos may be installed on, or says why there is none.
func (ds Drives) ResolveInstall(id *pb.DiskIdentity, owned []*pb.DiskIdentity) (*Drive, error) {
	drive, err := ds.Find(id)
	if err != nil {
		return nil, fmt.Errorf("install disk: %w", err)
	}

	if reason := drive.refusesInstall(ds.System(), owned); reason != "" {
		return nil, fmt.Errorf("install disk %s is refused: %s", drive, reason)
	}

	return drive, nil
}

func (d *Drive) refusesInstall(system *Drive, owned []*pb.DiskIdentity) string {
	switch {
	case d == system:
		return ""
	case slices.ContainsFunc(owned, d.Is):
		return "it is an owned disk"
	case d.Unwritable() != "":
		return d.Unwritable()
	case !d.IsBlank():
		return fmt.Sprintf("it holds other data (%s)", d.Content())
	case system != nil:
		return fmt.Sprintf("Talos is already installed on %s, and would stay there", system)
	default:
		return ""
	}
}
