package scan

const (
	xfsMagic = "XFSB"

	// xfsMaxGroup is the group size that mkfs.xfs gives a device of 4 TiB or more.
	xfsMaxGroup = tiB - 4*kiB
	// xfsConcurrentGroup is the least that it gives when it makes a group for each CPU.
	xfsConcurrentGroup = 4 * giB
	// xfsSearchRadius allows for the rounding of group sizes, and for a volume whose size is known only to a MiB.
	xfsSearchRadius = 288 * kiB
)

// xfsGeometry is in bytes.
type xfsGeometry struct {
	sector, group, groups int64

	// log holds copies of the superblock once the file system was mounted.
	log Range
}

// parseXFS ignores the magic, which wipefs removes while it leaves the rest.
func parseXFS(sb []byte) (xfsGeometry, bool) {
	blockSize := int64(be.Uint32(sb[4:]))
	g := xfsGeometry{
		sector: int64(be.Uint16(sb[102:])),
		group:  scaled(be.Uint32(sb[84:]), blockSize),
		groups: int64(be.Uint32(sb[88:])),
	}
	g.log = xfsInternalLog(sb, blockSize, g.group)

	return g, powerOfTwo(blockSize, sector, 64*kiB) && powerOfTwo(g.sector, sector, 32*kiB) && g.group >= 64*blockSize && g.groups > 0
}

func (s *scanner) probeXFS(v *volume) {
	followed := map[xfsGeometry]bool{}

	follow := func(sb []byte, offset int64) {
		g, sane := parseXFS(sb)
		if !hasMagic(sb, xfsMagic) || (offset > 0 && (!sane || offset%g.group != 0 || offset/g.group >= g.groups)) {
			return
		}

		s.found(v, Structure{Format: "xfs", UUID: uuidOf(sb[32:]), Label: printable(sb[108:120]), Remnant: offset > 0})
		s.claim(v, copyOrPrimary(offset), offset, sector)

		if !sane {
			s.unmapped(v, "the secondary superblocks of a corrupt XFS")
		} else if !followed[g] {
			followed[g] = true

			s.claimWide(v, g.log)
			s.claimXFSGroups(v, g)
		}
	}

	primary := s.read(v, 0, sector)
	follow(primary, 0)

	if g, sane := parseXFS(primary); sane && isZero(primary[:len(xfsMagic)]) {
		s.claim(v, stagePrimary, 0, sector)
		follow(s.read(v, g.group, sector), g.group)
	}

	for _, offset := range []int64{xfsConcurrentGroup, xfsMaxGroup} {
		follow(s.read(v, offset, sector), offset)
	}

	// Any even number of equal groups has one that starts near the middle. The other fractions are mkfs's defaults.
	for fraction := int64(2); fraction <= 32 && v.size/fraction >= 8*miB; fraction *= 2 {
		start := v.size/fraction/block*block - xfsSearchRadius
		window := s.peek(v, start, 2*xfsSearchRadius)

		for at := int64(0); at < int64(len(window)); at += kiB {
			if hasMagic(window[at:], xfsMagic) {
				follow(window[at:], start+at)
			}
		}
	}
}

// claimXFSGroups claims the four header sectors of every allocation group.
func (s *scanner) claimXFSGroups(v *volume, g xfsGeometry) {
	for i := int64(0); i < g.groups && i*g.group < v.size; i++ {
		if !s.claim(v, stageCopy, i*g.group, 4*g.sector) {
			return
		}
	}
}

// xfsDefaultGroups are where mkfs.xfs puts the first secondaries on a single disk of this size.
func xfsDefaultGroups(size int64) []int64 {
	group := min((size/block+3)/4*block, xfsMaxGroup)

	return []int64{group, 2 * group, 3 * group}
}
