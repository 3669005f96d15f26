// Package labtest starts labs for tests.
package labtest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/lab"
)

// SkipIfShort skips, under -short, a test that builds or starts another program or a lab. Nothing else may skip one.
func SkipIfShort(t testing.TB) {
	t.Helper()

	if testing.Short() {
		t.Skip("-short runs no other program and no lab")
	}
}

// Start runs a lab until the test ends, in a temporary directory unless options name one.
// A missing program fails the test.
func Start(t testing.TB, options lab.Options) *lab.Lab {
	t.Helper()
	SkipIfShort(t)

	if options.Dir == "" {
		options.Dir = t.TempDir()
	}

	l, err := lab.Start(t.Context(), options)
	require.NoError(t, err)

	t.Cleanup(func() { require.NoError(t, l.Close()) })

	return l
}

// Address returns a loopback IP that no other test, in any process, gets until this one ends.
func Address(t testing.TB) string {
	t.Helper()

	var err error

	for range 100 {
		// 127.0.0.0/16 is left to people and to the demo.
		address := fmt.Sprintf("127.%d.%d.%d", 1+rand.IntN(254), rand.IntN(256), 1+rand.IntN(254))

		// The reservation is a socket of that name, which the kernel frees even if the test crashes.
		var reservation net.Listener

		if reservation, err = new(net.ListenConfig).Listen(t.Context(), "unix", "@cleanslate-labtest-"+address); err == nil {
			t.Cleanup(func() { require.NoError(t, reservation.Close()) })

			return address
		}
	}

	require.NoError(t, err, "reserve a loopback address")

	return ""
}
