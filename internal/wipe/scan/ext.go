package scan

const (
	extMagic   = 0xef53
	extPrimary = kiB
	extSize    = kiB

	extCompatJournal      = 0x4
	extCompatSparseSuper2 = 0x200
	extIncompatJournalDev = 0x8
	extIncompat64Bit      = 0x80
	extROCompatSparse     = 0x1

	// ext3 knows only these features; any other makes the file system ext4.
	ext3Incompat = 0x2 | 0x4 | 0x10
	ext3ROCompat = 0x1 | 0x2 | 0x4
)

// extGeometry is in bytes, but for the group numbers.
type extGeometry struct {
	first, group, size int64
	// sparse keeps backups only in group 1 and the powers of 3, 5 and 7; listed keeps them only in the two named.
	sparse, listed bool
	named          [2]int64
}

// parseExt ignores the magic, which wipefs removes while it leaves the rest.
func parseExt(sb []byte) (extGeometry, bool) {
	shift, blocks := le.Uint32(sb[24:]), uint64(le.Uint32(sb[4:]))
	if shift > 6 {
		return extGeometry{}, false
	}

	if le.Uint32(sb[96:])&extIncompat64Bit != 0 {
		blocks |= uint64(le.Uint32(sb[0x150:])) << 32
	}

	blockSize := kiB << shift
	g := extGeometry{
		first:  scaled(le.Uint32(sb[20:]), blockSize),
		group:  scaled(le.Uint32(sb[32:]), blockSize),
		size:   scaled(blocks, blockSize),
		sparse: le.Uint32(sb[100:])&extROCompatSparse != 0,
		listed: le.Uint32(sb[92:])&extCompatSparseSuper2 != 0,
		named:  [2]int64{int64(le.Uint32(sb[0x24c:])), int64(le.Uint32(sb[0x250:]))},
	}

	return g, g.first <= kiB && g.group >= 8*blockSize && g.size > 0
}

func (g extGeometry) backup(group int64) int64 { return g.first + scaled(group, g.group) }

func extFormat(sb []byte) string {
	switch compat, incompat, roCompat := le.Uint32(sb[92:]), le.Uint32(sb[96:]), le.Uint32(sb[100:]); {
	case incompat&extIncompatJournalDev != 0:
		return "jbd"
	case incompat&^ext3Incompat != 0 || roCompat&^ext3ROCompat != 0:
		return "ext4"
	case compat&extCompatJournal != 0:
		return "ext3"
	default:
		return "ext2"
	}
}

// extDefaultBackups are the first two backups for each block size, with mke2fs's default group size.
func extDefaultBackups() []int64 {
	var offsets []int64

	for _, g := range []extGeometry{{first: kiB, group: 8 * miB}, {group: 32 * miB}, {group: 128 * miB}, {group: 65528 * 64 * kiB}} {
		offsets = append(offsets, g.backup(1), g.backup(3))
	}

	return offsets
}

func (s *scanner) probeExt(v *volume) {
	followed, journals := map[extGeometry]bool{}, map[string]bool{}

	follow := func(sb []byte, offset int64, when stage) {
		g, sane := parseExt(sb)
		if le.Uint16(sb[56:]) != extMagic || !sane || (when != stagePrimary && (offset-g.first)%g.group != 0) {
			return
		}

		// The primary of an inner volume can lie where this one would keep a backup.
		if when != stagePrimary && le.Uint32(sb[76:]) > 0 && int64(le.Uint16(sb[90:])) != (offset-g.first)/g.group {
			return
		}

		s.found(v, Structure{Format: extFormat(sb), UUID: uuidOf(sb[104:]), Label: printable(sb[120:136]), Remnant: when != stagePrimary})
		s.claim(v, when, offset, extSize)

		if extFormat(sb) == "jbd" {
			s.claimWide(v, Range{0, g.size})
		}

		// A backup can be older than the journal, or name one that was replaced. Its map may then be overwritten by now.
		if journal := string(sb[0xe0:0xe4]) + string(sb[0x10c:][:extMapSize]); !journals[journal] {
			journals[journal] = true

			if !s.claimExtJournal(v, sb, offset) && when == stagePrimary && !v.guessed && g.size <= v.size {
				s.unmapped(v, "the journal of a corrupt ext file system")
			}
		}

		if !followed[g] {
			followed[g] = true

			s.claimExtBackups(v, g)
		}
	}

	primary := s.read(v, extPrimary, extSize)
	follow(primary, extPrimary, stagePrimary)

	switch g, sane := parseExt(primary); {
	case sane && le.Uint16(primary[56:]) == 0:
		s.claim(v, stagePrimary, extPrimary, extSize)
		follow(s.read(v, g.backup(1), extSize), g.backup(1), stageLocator)
	case !sane && le.Uint16(primary[56:]) == extMagic && !v.guessed:
		s.unmapped(v, "the backup superblocks of a corrupt ext file system")
	}

	for _, offset := range extDefaultBackups() {
		follow(s.read(v, offset, extSize), offset, stageLocator)
	}
}

// claimExtBackups takes the sparse groups to the volume's end: a backup can be older than the last growth,
// and a shrinking leaves backups behind.
func (s *scanner) claimExtBackups(v *volume, g extGeometry) {
	claim := func(group int64) bool {
		return g.backup(group) < v.size && s.claim(v, stageCopy, g.backup(group), extSize)
	}

	s.claim(v, stageCopy, extPrimary, extSize)

	for _, base := range []int64{3, 5, 7} {
		for group := int64(1); claim(group); {
			group *= base
		}
	}

	switch {
	case g.listed:
		claim(g.named[0])
		claim(g.named[1])
	case !g.sparse:
		for group := int64(1); g.backup(group) < g.size && claim(group); {
			group++
		}
	}
}
