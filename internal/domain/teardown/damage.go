package teardown

import (
	"fmt"
	"strings"

	"cleanslate.dev/cleanslate/api/pb"
)

// DescribeRange words a range of a disk.
func DescribeRange(r *pb.ByteRange) string {
	return fmt.Sprintf("%d bytes at offset %d", r.Length, r.Offset)
}

// DescribeBad words a full wipe that met bad sectors. It names the first few ranges.
func DescribeBad(wipe *pb.Wipe) string {
	const named = 8

	var ranges []string

	for _, r := range wipe.Bad[:min(named, len(wipe.Bad))] {
		ranges = append(ranges, DescribeRange(r))
	}

	if len(wipe.Bad) > named {
		ranges = append(ranges, fmt.Sprintf("and %d more ranges", len(wipe.Bad)-named))
	}

	rest := "all else is zero"
	if wipe.NotRechecked > 0 {
		rest = "all else was zeroed, but " + DescribeNotRechecked(wipe)
	}

	return "bad sectors may still hold data (" + strings.Join(ranges, ", ") + "), and " + rest
}

// DescribeNotRechecked words what a resumed wipe could not read again.
func DescribeNotRechecked(wipe *pb.Wipe) string {
	return fmt.Sprintf("bytes 0 to %d were not read again after the wipe was interrupted, so whatever was written there since is still there", wipe.NotRechecked-1)
}

// AllBut returns the ranges of a disk that lie between some sorted ones.
func AllBut(size uint64, sorted []*pb.ByteRange) []*pb.ByteRange {
	var (
		rest []*pb.ByteRange
		from uint64
	)

	for _, r := range sorted {
		if r.Offset > from {
			rest = append(rest, &pb.ByteRange{Offset: from, Length: r.Offset - from})
		}

		from = r.Offset + r.Length
	}

	if from < size {
		rest = append(rest, &pb.ByteRange{Offset: from, Length: size - from})
	}

	return rest
}
