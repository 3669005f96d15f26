package disk

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/siderolabs/gen/xslices"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/pb"
)

// detached stands for a boot in the fingerprint of a disk that has been missing since. It equals no boot.
const detached = "detached"

// KnownByContent tells whether an owned disk's identity is too weak to find it again by: it names a slot, or several names had it.
func KnownByContent(owned *pb.OwnedDiskSpec) bool { return IsWeak(owned.Identity) || owned.Names > 1 }

// Attachment names the drive's stay on its machine. It is the boot, and where udev shows it the number that the kernel gives
// each disk that it attaches, which tells of a swap within the boot. It is empty in maintenance mode, which shows no boot.
func (d *Drive) Attachment(boot string) string {
	if boot == "" {
		return ""
	}

	for _, link := range d.collect((*pb.Disk).GetSymlinks) {
		if number, found := strings.CutPrefix(link, "/dev/disk/by-diskseq/"); found {
			boot += "/" + number
		}
	}

	return boot
}

// Chosen returns the fingerprint of a drive that has just been bound, and is still to be read. It is nil if it needs none.
func (d *Drive) Chosen(boot string) *pb.Fingerprint {
	if !IsWeak(d.Identity) && len(d.Paths) == 1 {
		return nil
	}

	return &pb.Fingerprint{BootId: d.Attachment(boot)}
}

// Look is a machine's disks at one moment.
type Look struct {
	// Marks has, by kernel name, what cleanslate-wipe has just found on the disks that it could read.
	Marks map[string][]string
	// Owned is all that the machine owns.
	Owned  map[string]*pb.OwnedDiskSpec
	Boot   string
	Drives Drives
}

// Lookalikes returns the disks that could have changed slots with a weakly identified one. Those that are wiped in the same
// way anyhow do not count.
func (l Look) Lookalikes(owned *pb.OwnedDiskSpec, drive *Drive) Drives {
	return xslices.Filter(l.Drives.Hardware(), func(other *Drive) bool {
		id := other.Identity

		for _, fellow := range l.Owned {
			if other.Is(fellow.Identity) && fellow.Wipe == owned.Wipe && fellow.WipeOnJoin == owned.WipeOnJoin && fellow.WrittenOffBy == "" && !fellow.Provisional {
				return false
			}
		}

		return other != drive && IsWeak(owned.Identity) && IsWeak(id) && id.Size == drive.Identity.Size && id.Model == drive.Identity.Model && !other.IsSystem()
	})
}

// Digest covers all that Talos shows of the drive and its lookalikes, and that would change if one were written or moved.
func (l Look) Digest(owned *pb.OwnedDiskSpec, drive *Drive) string {
	text := []byte(drive.Attachment(l.Boot))

	for _, d := range append(Drives{drive}, l.Lookalikes(owned, drive)...) {
		for _, path := range d.Paths {
			text = fmt.Appendln(text, path.Name, path.Generation, contentUUID(path), path.Holders, xslices.Map(path.Partitions, (*pb.Partition).GetGeneration))
		}
	}

	return digest(text)
}

func digest(text []byte) string {
	sum := sha256.Sum256(text)

	return fmt.Sprintf("%x", sum[:12])
}

// marksOf returns the marks of all that a drive may be, and whether all of it was read.
func (l Look) marksOf(drive *Drive) ([]string, bool) {
	var all []string

	for _, one := range drive.Separate() {
		marks, read := l.Marks[one.Name()]
		if !read {
			return nil, false
		}

		all = append(all, marks...)
	}

	return slices.Compact(slices.Sorted(slices.Values(all))), true
}

// layout is a digest of what some drives hold in which slot.
func (l Look) layout(drives Drives) string {
	lines := xslices.Map(drives, func(d *Drive) string {
		marks, read := l.marksOf(d)

		return fmt.Sprint(d.Identity.BusPath, marks, read)
	})

	return digest(fmt.Append(nil, slices.Sorted(slices.Values(lines))))
}

// Compare brings the fingerprint of an owned disk up to date if the drive is known or shown to be that disk, and else notes the
// doubt. Written says that our own wipe may have erased some of its content.
func (l Look) Compare(owned *pb.OwnedDiskSpec, drive *Drive, written bool) {
	last, now := owned.Fingerprint, drive.Attachment(l.Boot)
	next, others := &pb.Fingerprint{}, l.Lookalikes(owned, drive)
	marks, read := l.marksOf(drive)

	proto.Merge(next, last)

	// A multipath map shows that the names are one disk, whose WWID then identifies it.
	stayed := last.GetBootId() == "" || last.BootId == now || (!IsWeak(owned.Identity) && drive.mapOn(drive.Paths[0]) != "")

	switch {
	case stayed:
		next.Doubt = ""
	case read && last.Scanned:
		// Talos may have missed the writes that the marks show.
		if next.Doubt = l.doubtByMarks(last, marks, others, written); next.Doubt == "" {
			owned.ContentUuid = drive.ContentUUID()
		}
	case read && len(marks) == 0 && len(others) == 0:
		next.Doubt = ""
	default:
		next.Doubt = doubtByTalos(owned, drive, others, written)
	}

	if next.MovedTo = ""; next.Doubt != "" {
		next.MovedTo = l.holderOf(last.GetMarks(), append(Drives{drive}, others...), drive)
	}

	if next.Doubt == "" && now != "" {
		next.BootId = now
	}

	if next.Doubt == "" && read {
		next.Scanned, next.Marks, next.Others = true, marks, l.layout(others)
	}

	// A disk that the wipe agent failed to read is tried again.
	if next.Compared = ""; read || l.Marks == nil {
		next.Compared = l.Digest(owned, drive)
	}

	owned.Fingerprint = next
}

// holderOf returns the bus path of the one drive that has some marks now, unless that is the drive which had them.
func (l Look) holderOf(marks []string, drives Drives, had *Drive) string {
	holders := xslices.Filter(drives, func(d *Drive) bool {
		theirs, read := l.marksOf(d)

		return !read || slices.Equal(theirs, marks)
	})
	if len(marks) == 0 || len(holders) != 1 || holders[0] == had {
		return ""
	}

	if _, read := l.marksOf(holders[0]); !read {
		return ""
	}

	return holders[0].Identity.BusPath
}

// Moved returns the drive in another slot that has the content of an owned disk, or nil.
func (ds Drives) Moved(owned *pb.OwnedDiskSpec) *Drive {
	for _, drive := range ds.Hardware() {
		if slot := owned.GetFingerprint().GetMovedTo(); slot != "" && drive.Identity.BusPath == slot {
			return drive
		}
	}

	return nil
}

func (l Look) doubtByMarks(last *pb.Fingerprint, marks []string, others Drives, written bool) string {
	unchanged := slices.Equal(marks, last.Marks)

	if gained := slices.ContainsFunc(marks, func(mark string) bool { return !slices.Contains(last.Marks, mark) }); gained || (!unchanged && !written) {
		return "its content changed while the machine was unreachable"
	}

	for _, other := range others {
		switch theirs, read := l.marksOf(other); {
		case !read:
			return fmt.Sprintf("it could have changed slots with %s, which cannot be read", other)
		case slices.Equal(theirs, marks):
			return fmt.Sprintf("nothing on it tells it from %s, with which it could have changed slots", other)
		}
	}

	// No content, or only a part of it, shows little. Then the others have to be where they were.
	if (len(marks) == 0 || !unchanged) && l.layout(others) != last.Others {
		return "it could have changed slots with a disk of its size, whose content changed while the machine was unreachable"
	}

	return ""
}

// doubtByTalos judges by Talos's probe, where cleanslate-wipe has not read the disk both before and now.
func doubtByTalos(owned *pb.OwnedDiskSpec, drive *Drive, others Drives, written bool) string {
	recognised := !slices.ContainsFunc(drive.Paths, func(path *pb.Disk) bool { return uniqueContent(path) == "" })

	switch content := drive.ContentUUID(); {
	case written && drive.IsBlank():
	case content != owned.ContentUuid:
		return "its content changed while the machine was unreachable"
	case !recognised:
		return "the machine has been restarted, and Talos sees nothing on the disk to know it by"
	}

	for _, other := range others {
		if other.ContentUUID() == drive.ContentUUID() || other.ContentUUID() == owned.ContentUuid {
			return fmt.Sprintf("Talos cannot tell it from %s, with which it could have changed slots", other)
		}
	}

	return ""
}

// CheckFingerprint refuses a drive that the last comparison left in doubt.
func CheckFingerprint(owned *pb.OwnedDiskSpec, drive *Drive) error {
	if doubt := owned.Fingerprint.GetDoubt(); doubt != "" {
		return fmt.Errorf("%s may be another disk: %s", drive, doubt)
	}

	return nil
}
