package scan

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// marks returns what tells a disk from others for as long as it keeps its use: the UUIDs on it and on its partitions, and its
// place in an array. What lies deeper comes and goes with workloads. A disk without any UUID is known by the bytes at its ends.
func (s *scanner) marks(disk int, root *volume, found []Structure) []string {
	var marks []string

	for _, what := range found {
		if !what.Remnant && isOuter(what.Within) && strings.Trim(what.UUID, "0-") != "" {
			marks = append(marks, Digest(what.Format, what.UUID))
		}
	}

	for _, array := range s.arrays {
		for _, m := range array.members {
			if m.label.disk == disk && !m.erased && !m.on.guessed && isOuter(m.on.within) {
				marks = append(marks, Digest(array.uuid, m.device, fmt.Sprint(m.role)))
			}
		}
	}

	if len(marks) == 0 {
		for _, offset := range []int64{0, max(root.size-miB, 0)} {
			if end := s.peek(root, offset, miB); !isZero(end) {
				marks = append(marks, Digest(fmt.Sprint(offset), string(end)))
			}
		}
	}

	return slices.Compact(slices.Sorted(slices.Values(marks)))
}

// isOuter tells whether nothing but partition tables lies around a structure.
func isOuter(within []string) bool {
	return !slices.ContainsFunc(within, func(name string) bool {
		return !strings.HasPrefix(name, "gpt partition ") && !strings.HasPrefix(name, "dos partition ")
	})
}

// Digest is a short hash of some texts. That of a disk's marks is its fingerprint.
func Digest(texts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(texts, "\x00")))

	return fmt.Sprintf("%x", sum[:12])
}
