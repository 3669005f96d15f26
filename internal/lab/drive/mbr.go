package drive

import "encoding/binary"

// MBRPartitions returns the primary partitions of an MBR by their numbers. The kernel reads that table, and Talos does not.
func (d *Drive) MBRPartitions() map[uint]Region {
	const entries, entrySize, protective = 446, 16, 0xee

	sector, err := d.Whole().Read(0, SectorSize)
	if err != nil || binary.LittleEndian.Uint16(sector[510:]) != 0xaa55 {
		return nil
	}

	partitions := map[uint]Region{}

	for i := range uint(4) {
		entry := sector[entries+i*entrySize:][:entrySize]
		start, length := uint64(binary.LittleEndian.Uint32(entry[8:])), uint64(binary.LittleEndian.Uint32(entry[12:]))

		if entry[0]&0x7f != 0 || entry[4] == protective {
			return nil
		}

		if region := d.Whole().Slice(start*SectorSize, length*SectorSize); entry[4] != 0 && region.Size > 0 {
			partitions[i+1] = region
		}
	}

	return partitions
}
