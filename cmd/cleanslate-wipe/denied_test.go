//go:build linux

package main

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/wipe/event"
)

// wipeUnprivileged runs the program so that the modes of files bind it, even if the tests run as root.
func wipeUnprivileged(t *testing.T, args ...string) outcome {
	t.Helper()

	cmd := exec.Command(program, append(args, "-o", "json")...)
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER}
	}

	return execute(t, cmd)
}

func TestScanSaysWhetherAWipeWouldBePermitted(t *testing.T) {
	t.Parallel()

	permitted, denied := image(t, filled(miB)), image(t, filled(miB))
	require.NoError(t, os.Chmod(denied, 0o400))

	o := wipeUnprivileged(t, "scan", permitted, denied)
	o.succeeded(t, denied)
	require.Contains(t, o.scanned(t, denied).Denied, "permission denied")
	require.Empty(t, o.scanned(t, permitted).Denied)
}

func TestADeviceThatMayNotBeOpenedIsDenied(t *testing.T) {
	t.Parallel()

	for _, mode := range []os.FileMode{0, 0o400} {
		other, denied := image(t, filled(miB)), image(t, filled(miB))
		require.NoError(t, os.Chmod(denied, mode))

		o := wipeUnprivileged(t, "quick", "--yes", other, denied)
		o.failed(t, denied, event.CauseDenied, "permission denied")
		o.failed(t, other, event.CauseBystander)
		requireContent(t, other, filled(miB))
	}
}
