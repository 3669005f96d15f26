package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/siderolabs/gen/xslices"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/disk"
)

const giveSerials = "in a virtual machine, give each disk a serial of its own, such as with serial= in QEMU or Proxmox, or disk.EnableUUID in VMware"

// checkDisks finds the disks that their identity does not tell apart. A fault counts only if it touches a disk that could be owned.
func checkDisks(drives disk.Drives) (findings Findings) {
	add := func(severity pb.Diagnosis_Severity, message, remedy string) {
		findings = append(findings, finding(severity, pb.Diagnosis_CHECK_DISK_IDENTITY, message, remedy)...)
	}

	drives = drives.Hardware()

	if weak := xslices.Filter(drives, func(d *disk.Drive) bool { return ownable(d) && disk.IsWeak(d.Identity) }); len(weak) > 0 {
		add(severityWarning, "there is neither a serial nor a WWID on "+names(weak)+", so only bus path, model and size identify such a disk",
			giveSerials+"; otherwise a wipe waits for you if a disk's content changed while the machine was unreachable")
	}

	for _, group := range alike(drives, sameSerial, sameWWID, sameSlot) {
		if ambiguous := xslices.Filter(group, func(d *disk.Drive) bool { return isAmbiguous(drives, d) }); len(ambiguous) > 0 {
			add(severityError, fmt.Sprintf("%s have %s, and nothing else identifies %s, which cannot be wiped", names(group), shared(group), names(ambiguous)), giveSerials)

			continue
		}

		add(severityWarning, fmt.Sprintf("%s have %s, so a selector that names it matches them all", names(group), shared(group)),
			"select them by what differs; "+giveSerials)
	}

	for _, d := range drives {
		if len(d.Paths) > 1 && d.Unwritable() == "" {
			add(severityWarning, fmt.Sprintf("%s have the same WWID, %s, so they are owned together, and each is wiped unless a multipath map joins them", strings.Join(d.Names(), ", "), d.Identity.Wwid),
				"nothing, if they are one disk; if they are several, give each a WWID of its own before a cluster owns it")
		}
	}

	return findings
}

func ownable(d *disk.Drive) bool { return !d.IsSystem() && d.Unwritable() == "" }

func isAmbiguous(drives disk.Drives, d *disk.Drive) bool {
	_, err := drives.Find(d.Identity)

	return err != nil && ownable(d)
}

func names(drives disk.Drives) string {
	return strings.Join(xslices.Map(drives, (*disk.Drive).Name), ", ")
}

type likeness func(a, b *pb.DiskIdentity) bool

func sameSerial(a, b *pb.DiskIdentity) bool { return a.Serial != "" && a.Serial == b.Serial }

func sameWWID(a, b *pb.DiskIdentity) bool {
	return a.Wwid != "" && disk.Same(&pb.DiskIdentity{Wwid: a.Wwid}, &pb.DiskIdentity{Wwid: b.Wwid})
}

func sameSlot(a, b *pb.DiskIdentity) bool { return disk.IsWeak(a) && disk.Matches(a, b) }

// alike returns each group of several drives that are alike in one of these ways, once.
func alike(drives disk.Drives, ways ...likeness) (groups []disk.Drives) {
	for _, like := range ways {
		for _, d := range drives {
			group := xslices.Filter(drives, func(other *disk.Drive) bool { return like(d.Identity, other.Identity) })

			if len(group) > 1 && slices.ContainsFunc(group, ownable) && !slices.ContainsFunc(groups, func(g disk.Drives) bool { return slices.Equal(g, group) }) {
				groups = append(groups, group)
			}
		}
	}

	return groups
}

// shared words what a group has in common.
func shared(group disk.Drives) string {
	first := group[0].Identity
	all := func(like likeness) bool {
		return !slices.ContainsFunc(group, func(d *disk.Drive) bool { return !like(first, d.Identity) })
	}

	switch {
	case all(sameSerial):
		return "the same serial, " + first.Serial
	case all(sameWWID):
		return "the same WWID, " + first.Wwid
	default:
		return "the same bus path, model and size"
	}
}
