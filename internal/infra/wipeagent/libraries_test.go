//go:build disktools

package wipeagent

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheImageOfAProgramThatIsLinkedToLibcRunsOnItsOwn(t *testing.T) {
	dir, root := t.TempDir(), t.TempDir()

	build := exec.Command("go", "build", "-o", dir, "cleanslate.dev/cleanslate/cmd/cleanslate-wipe")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=1"), os.Stderr
	require.NoError(t, build.Run())

	files, err := NewBuilds(dir).find(runtime.GOARCH)
	require.NoError(t, err)
	require.Greater(t, len(files), 1)

	for _, f := range append(files, file{"disk.img", make([]byte, 1<<20)}) {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, f.name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(root, f.name), f.data, 0o755))
	}

	scan := exec.Command(entrypoint, "scan", "-o", "json", "/disk.img")
	scan.Dir, scan.Env, scan.SysProcAttr = "/", []string{"LD_LIBRARY_PATH=/" + libraryDir}, &syscall.SysProcAttr{Chroot: root}

	out, err := scan.CombinedOutput()
	require.NoError(t, err, string(out))
	assert.Contains(t, string(out), `"size":1048576`)
}
