package container_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/lab/container"
	"cleanslate.dev/cleanslate/internal/lab/labtest"
)

// The file outside stands for a device of the host: the program would open it by that path if it were not confined.
func TestAProgramReachesOnlyItsMachinesFolder(t *testing.T) {
	labtest.SkipIfShort(t)

	built := filepath.Join(t.TempDir(), "wipe")
	output, err := exec.CommandContext(t.Context(), "go", "build", "-o", built, "cleanslate.dev/cleanslate/cmd/cleanslate-wipe").CombinedOutput()
	require.NoError(t, err, string(output))

	binary, err := os.ReadFile(built)
	require.NoError(t, err)

	data := bytes.Repeat([]byte{1}, 1<<20)
	outside, root := filepath.Join(t.TempDir(), "sdb"), t.TempDir()
	inside := filepath.Join(root, outside)

	require.NoError(t, os.MkdirAll(filepath.Dir(inside), 0o700))
	require.NoError(t, os.WriteFile(outside, data, 0o600))
	require.NoError(t, os.Symlink(outside, filepath.Join(root, "link")))

	run := func(args ...string) int {
		code, err := container.Process{
			Root: root, Image: container.Image{Files: map[string][]byte{"/wipe": binary}}, Args: append([]string{"/wipe", "full", "--yes"}, args...),
		}.Run(t.Context())
		require.NoError(t, err)

		return code
	}

	for _, args := range [][]string{{outside}, {"../../../../../.." + outside}, {"/link"}, {"--root", filepath.Dir(outside), "/sdb"}} {
		assert.NotZero(t, run(args...), args)
	}

	require.NoError(t, os.WriteFile(inside, data, 0o600))
	assert.Zero(t, run(outside))

	for path, want := range map[string][]byte{outside: data, inside: make([]byte, len(data))} {
		got, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(want, got), path)
	}
}
