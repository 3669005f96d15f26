package scan

import "slices"

const (
	mdMagic = 0xa92b4efc

	mdFeatureReshape = 0x4
	// mdMaxDevices is as many roles as a version 1 superblock has room for.
	mdMaxDevices = (block - 256) / 2
)

// mdShape is what the members of one array agree on. chunk is in bytes.
type mdShape struct {
	uuid          string
	level, layout int32
	width, chunk  int64
	reshaping     bool
}

// mdMember is one superblock. A spare's role is not below the array's width.
type mdMember struct {
	on     *volume
	label  place
	name   string
	device string
	role   int64
	data   Range
	erased bool
}

type mdArray struct {
	mdShape

	members []mdMember
	// mapped is how many members there were when the array was last assembled.
	mapped int
}

func (s *scanner) probeMD(v *volume) {
	// Versions 1.1, 1.2 and 1.0, and then 0.90.
	for _, offset := range []int64{0, 4 * kiB, (v.size - 8*kiB) / block * block, v.size/(64*kiB)*(64*kiB) - 64*kiB} {
		sb := s.read(v, offset, block)
		erased := restoreMDMagic(sb)

		if shape, member, ok := parseMD(sb, offset); ok {
			member.on, member.label, member.erased = v, v.locate(offset), erased

			s.claim(v, stagePrimary, offset, block)
			s.addMDMember(shape, member)
		}
	}
}

// restoreMDMagic puts back the magic that wipefs took, if the checksum then holds.
func restoreMDMagic(sb []byte) bool {
	if le.Uint32(sb) != 0 || isZero(sb) {
		return false
	}

	summed, checksum := sb, 4*38
	if le.Uint32(sb[4:]) == 1 {
		summed, checksum = sb[:min(256+2*int64(le.Uint32(sb[220:])), block)], 216
	}

	sum := uint64(mdMagic)

	for at := 0; at < len(summed); at += 4 {
		var word [4]byte

		if copy(word[:], summed[at:]); at != checksum {
			sum += uint64(le.Uint32(word[:]))
		}
	}

	if uint32(sum)+uint32(sum>>32) != le.Uint32(sb[checksum:]) {
		return false
	}

	le.PutUint32(sb, mdMagic)

	return true
}

func (s *scanner) addMDMember(shape mdShape, member mdMember) {
	i := slices.IndexFunc(s.arrays, func(a *mdArray) bool { return a.mdShape == shape })
	if i < 0 {
		i, s.arrays = len(s.arrays), append(s.arrays, &mdArray{mdShape: shape})
	}

	array := s.arrays[i]

	if !member.on.guessed || !slices.ContainsFunc(array.members, func(m mdMember) bool { return m.label == member.label }) {
		array.members = append(array.members, member)
	}
}

func parseMD(sb []byte, offset int64) (mdShape, mdMember, bool) {
	switch {
	case offset < 0:
	case le.Uint32(sb) == mdMagic && le.Uint32(sb[4:]) == 1 && scaled(le.Uint64(sb[144:]), sector) == offset:
		shape, member := parseMD1(sb)

		return shape, member, true
	case offset > 4*kiB && le.Uint32(sb) == mdMagic && le.Uint32(sb[4:]) == 0:
		shape, member := parseMD090(func(i int) uint32 { return le.Uint32(sb[4*i:]) }, offset)

		return shape, member, true
	case offset > 4*kiB && be.Uint32(sb) == mdMagic && be.Uint32(sb[4:]) == 0:
		shape, member := parseMD090(func(i int) uint32 { return be.Uint32(sb[4*i:]) }, offset)

		return shape, member, true
	}

	return mdShape{}, mdMember{}, false
}

func parseMD1(sb []byte) (mdShape, mdMember) {
	shape := mdShape{
		uuid:      uuidOf(sb[16:]),
		level:     int32(le.Uint32(sb[72:])),
		layout:    int32(le.Uint32(sb[76:])),
		chunk:     scaled(le.Uint32(sb[88:]), sector),
		width:     int64(le.Uint32(sb[92:])),
		reshaping: le.Uint32(sb[8:])&mdFeatureReshape != 0,
	}
	member := mdMember{
		name:   printable(sb[32:64]),
		device: uuidOf(sb[168:]),
		role:   shape.width,
		data:   Range{scaled(le.Uint64(sb[128:]), sector), scaled(le.Uint64(sb[136:]), sector)},
	}

	if used := scaled(le.Uint64(sb[80:]), sector); used > 0 && shape.level > 0 {
		member.data.Length = used
	}

	if number := int64(le.Uint32(sb[160:])); number < mdMaxDevices {
		member.role = int64(le.Uint16(sb[256+2*number:]))
	}

	return shape, member
}

// parseMD090 takes the superblock as words, because they are in the byte order of the machine that wrote them.
func parseMD090(word func(int) uint32, offset int64) (mdShape, mdMember) {
	const reshapeMinorVersion, thisDisk = 91, 992

	var id []byte

	for _, i := range []int{5, 13, 14, 15} {
		id = be.AppendUint32(id, word(i))
	}

	shape := mdShape{
		uuid:      uuidOf(id),
		level:     int32(word(7)),
		layout:    int32(word(64)),
		chunk:     int64(word(65)),
		width:     int64(word(10)),
		reshaping: word(2) == reshapeMinorVersion,
	}
	member := mdMember{role: int64(word(thisDisk + 3)), data: Range{0, offset}}

	if used := scaled(word(8), kiB); used > 0 && shape.level > 0 {
		member.data.Length = used
	}

	return shape, member
}
