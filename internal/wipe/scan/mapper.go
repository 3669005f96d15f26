package scan

// mappers are containers that rearrange their content, and that the scan knows only by their label.
var mappers = []struct {
	format string
	offset int64
	magic  string
}{
	{"bcache", 4*kiB + 24, "\xc6\x85\x73\xf6\x4e\x1a\x45\xca\x82\x65\xf5\x7f\x48\xba\x6d\x81"},
	{"vdo", 0, "dmvdo001"},
	{"stratis", sector + 4, "!Stra0tis\x86\xff\x02^\x41rh"},
	{"stratis", 9*sector + 4, "!Stra0tis\x86\xff\x02^\x41rh"},
	{"DM_integrity", 0, "integrt\x00"},
	{"DM_snapshot_cow", 0, "SnAp"},
}

func (s *scanner) probeMappers(v *volume) {
	head := s.peek(v, 0, 2*block)

	for _, mapper := range mappers {
		if hasMagic(head[mapper.offset:], mapper.magic) {
			s.found(v, Structure{Format: mapper.format})
			s.claim(v, stagePrimary, mapper.offset, int64(len(mapper.magic)))
			s.unmapped(v, "the inside of "+mapper.format)
		}
	}
}
