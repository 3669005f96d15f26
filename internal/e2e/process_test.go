package e2e

import (
	"path/filepath"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/lab/labtest"
	"cleanslate.dev/cleanslate/internal/state/datadir"
)

// spawn runs the server as a program of its own, on the rig's folder, and returns when it listens.
func (r *rig) spawn(address string, flags ...string) *labtest.Process {
	r.Helper()

	return r.spawnAs("cleanslate", address, flags...)
}

func (r *rig) spawnAs(program, address string, flags ...string) *labtest.Process {
	r.Helper()

	p := labtest.Run(r, filepath.Join(programDir, program),
		append([]string{"serve", "--data-dir", string(r.dir), "--listen", address, "--image-factory", ""}, flags...)...)

	require.Eventually(r, func() bool { return strings.Contains(p.Output(), "listening on") }, patience, 10*time.Millisecond)

	return p
}

func (r *rig) address() string { return strings.TrimPrefix(r.read(datadir.Endpoint), "grpc://") }

// elsewhere returns a rig for the same lab, with a new folder and no server yet.
func (r *rig) elsewhere() *rig {
	other := *r
	other.dir, other.stop = datadir.Dir(r.TempDir()), func() {}

	r.Cleanup(func() { other.stop() })

	return &other
}
