package scan

const (
	xfsLogMagic = "\xfe\xed\xba\xbe"
	xfsMaxLog   = 2 * giB
	// xfsMaxRecord is the longest record with its headers, so that a log has a header within any such run.
	xfsMaxRecord = 260 * kiB
)

// xfsInternalLog is empty if the log is on another device. Its start is a group's number and a block's, side by side.
func xfsInternalLog(sb []byte, blockSize, group int64) Range {
	start, shift := be.Uint64(sb[48:]), sb[124]
	if start == 0 {
		return Range{}
	}

	return Range{
		Offset: scaled(start>>shift, group) + scaled(start&(1<<shift-1), blockSize),
		Length: scaled(be.Uint32(sb[96:]), blockSize),
	}
}

// probeXFSLog looks for a log on a device of its own. Only the file system knows its length, so the longest is assumed.
func (s *scanner) probeXFSLog(v *volume) {
	head := s.peek(v, 0, xfsMaxRecord)
	if hasMagic(head, xfsMagic) {
		return
	}

	for at := int64(0); at < xfsMaxRecord; at += sector {
		if record := head[at:]; isXFSLogRecord(record) {
			s.found(v, Structure{Format: "xfs_external_log", UUID: uuidOf(record[304:])})
			s.claimWide(v, Range{0, xfsMaxLog})
			s.claim(v, stagePrimary, at, sector)

			return
		}
	}
}

func isXFSLogRecord(b []byte) bool {
	version, writer := be.Uint32(b[8:]), be.Uint32(b[300:])

	return hasMagic(b, xfsLogMagic) && version >= 1 && version <= 3 && writer >= 1 && writer <= 3
}
