//go:build linux

package main

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestQuickZeroesALogWithTheOffloadOrWithoutIt(t *testing.T) {
	t.Parallel()

	const group, logStart, logSize = 128 * miB, 128*miB + 16*4096, 40 * miB

	sb := make([]byte, 512)
	copy(sb, "XFSB")

	for at, value := range map[int]uint32{4: 4096, 52: 1<<15 | 16, 84: group / 4096, 88: 2, 96: logSize / 4096, 100: 512, 124: 15 << 24} {
		binary.BigEndian.PutUint32(sb[at:], value)
	}

	for flag, mechanism := range map[string]string{"--no-offload=true": "write", "--no-offload=false": "offload"} {
		disk := sparse(t, 2*group)
		writeAt(t, disk, 0, sb)
		writeAt(t, disk, logStart, filled(logSize+512))

		require.Equal(t, mechanism, wipe(t, "quick", "--yes", flag, disk).succeeded(t, disk).Mechanism)

		want := make([]byte, 2*group)
		copy(want[logStart+logSize:], filled(512))
		requireContent(t, disk, want)
	}
}
