package scan

import "strings"

// IsZeroedWhole tells whether an entry of Unmapped is a container of which a quick wipe zeroes every byte.
func IsZeroedWhole(note string) bool { return strings.HasSuffix(note, zeroedWhole) }
