//go:build linux

package host

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPartitionHasTheLabelOfTheEntryThatStartsWhereItDoes(t *testing.T) {
	for _, sector := range []uint64{512, 4096} {
		disk := make([]byte, 4*sector)
		header, third := disk[sector:], disk[2*sector+2*128:]

		copy(header, "EFI PART")
		binary.LittleEndian.PutUint64(header[72:], 2)
		binary.LittleEndian.PutUint32(header[80:], 4)
		binary.LittleEndian.PutUint32(header[84:], 128)
		binary.LittleEndian.PutUint64(third[32:], 2048)
		copy(third[56:], "S\x00T\x00A\x00T\x00E\x00")

		name := func(number, firstSector uint64) string {
			name, err := nameInGPT(bytes.NewReader(disk), sector, number, firstSector*sector)
			require.NoError(t, err)

			return name
		}

		assert.Equal(t, "STATE", name(3, 2048))
		assert.Empty(t, name(3, 4096), "the kernel has another table")
		assert.Empty(t, name(2, 2048))
		assert.Empty(t, name(5, 2048))

		clear(header[:8])
		assert.Empty(t, name(3, 2048))
	}
}
