//go:build moto || nova

package powertest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var listening = regexp.MustCompile(`Running on (http://127\.0\.0\.1:[0-9]+)\s`)

// cached returns the path of something that a make target puts in the per-user cache.
func cached(t testing.TB, name, target string) string {
	cache, err := os.UserCacheDir()
	require.NoError(t, err)

	path := filepath.Join(cache, "cleanslate", name)
	_, err = os.Stat(path)
	require.NoError(t, err, "run `make %s`", target)

	return path
}

// run keeps a server running until the test ends, and returns the address that it prints.
// It sees nothing of the user's environment, which may have real credentials.
func run(t testing.TB, env []string, program string, args ...string) string {
	dir := t.TempDir()

	log, err := os.Create(filepath.Join(dir, "log"))
	require.NoError(t, err)

	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	cmd.Env = append([]string{"HOME=" + dir, "PYTHONUNBUFFERED=1"}, env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}

	var exit error

	ended := make(chan struct{})

	go func() {
		// The parent-death signal follows the thread that started the child, so that thread must outlive it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()

		exit = cmd.Run()

		close(ended)
	}()

	t.Cleanup(func() {
		<-ended
		require.NoError(t, log.Close())

		if text, err := os.ReadFile(log.Name()); err == nil && t.Failed() {
			t.Logf("the log of %s ends:\n%s", program, text[max(0, len(text)-6000):])
		}
	})

	for deadline := time.After(2 * time.Minute); ; {
		text, err := os.ReadFile(log.Name())
		require.NoError(t, err)

		if m := listening.FindSubmatch(text); m != nil {
			return string(m[1])
		}

		select {
		case <-ended:
			t.Fatalf("%s ended: %v", program, exit)
		case <-deadline:
			t.Fatalf("%s does not listen", program)
		case <-time.After(50 * time.Millisecond):
		}
	}
}
