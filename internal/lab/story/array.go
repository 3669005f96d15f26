package story

import (
	"math"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/wipe/wipetest"
)

// WriteMirror lays the superblocks of an md RAID 1 on some images, and a line of data inside it.
func WriteMirror(t testing.TB, data string, paths ...string) {
	t.Helper()

	var (
		images  []*wipetest.Image
		members []wipetest.Volume
		size    = int64(math.MaxInt64)
	)

	for _, path := range paths {
		info, err := os.Stat(path)
		require.NoError(t, err)

		size = min(size, info.Size())
	}

	for range paths {
		image := wipetest.NewImage(size)
		images, members = append(images, image), append(members, wipetest.Whole(image))
	}

	wipetest.MD("1.2", wipetest.RAID1).Make(t, members)[0].Write(0, []byte(data))

	for i, image := range images {
		block := make([]byte, wipetest.Block)

		for _, offset := range image.Written() {
			_, err := image.ReadAt(block, offset)
			require.NoError(t, err)
			require.NoError(t, WriteAt(paths[i], offset, block))
		}
	}
}
