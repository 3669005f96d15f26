//go:build linux

package host

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAWipeWaitsForRequestsInFlight(t *testing.T) {
	root := t.TempDir()
	dir := filepath.Join(root, "sys/block/sda/sda6")
	require.NoError(t, os.MkdirAll(dir, 0o700))

	machine, err := Beneath(root)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, machine.Close()) })

	partition := Block{host: machine, Name: "sda6", disk: "sda"}
	setInFlight := func(count string) error {
		return os.WriteFile(filepath.Join(dir, "stat"), []byte("  51  2  4096  17  900  31  80112  700  "+count+"  650  717\n"), 0o600)
	}

	synctest.Test(t, func(t *testing.T) {
		require.ErrorContains(t, partition.awaitIdle(time.Minute), "the kernel does not say")

		require.NoError(t, setInFlight("3"))
		require.EqualError(t, partition.awaitIdle(time.Second), "/dev/sda6 still has 3 requests in flight after 1s")

		const lands = 2005 * time.Millisecond

		began := time.Now()
		time.AfterFunc(lands, func() { assert.NoError(t, setInFlight("0")) })

		require.NoError(t, partition.awaitIdle(time.Minute))
		assert.Greater(t, time.Since(began), lands)
	})
}
