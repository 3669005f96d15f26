package teardown_test

import (
	"testing"

	"github.com/siderolabs/gen/xslices"
	"github.com/stretchr/testify/assert"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
)

func TestWhatIsZeroAroundBadSectorsIsClaimedOnlyAsFarAsItWasRead(t *testing.T) {
	t.Parallel()

	wipe := &pb.Wipe{Bad: []*pb.ByteRange{{Length: 512}, {Offset: 1024, Length: 512}, {Offset: 3584, Length: 512}}}

	assert.Equal(t, []string{"512 bytes at offset 512", "2048 bytes at offset 1536"}, xslices.Map(teardown.AllBut(4096, wipe.Bad), teardown.DescribeRange))
	assert.Contains(t, teardown.DescribeBad(wipe), "all else is zero")

	wipe.NotRechecked = 1024

	assert.NotContains(t, teardown.DescribeBad(wipe), "all else is zero")
	assert.Contains(t, teardown.DescribeBad(wipe), "bytes 0 to 1023 were not read again")
}
