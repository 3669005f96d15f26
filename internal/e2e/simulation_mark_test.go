package e2e

import (
	"strings"

	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/lab/labtest"
)

// keepOldState copies the server's folder as a kill -9 leaves it.
func (s *simulation) keepOldState() {
	s.server.Kill()
	s.old = s.copyOfState()
	s.server = s.spawnAs(quickServer, s.address())
}

// playOldState starts a server on the copy from an earlier cluster, and boots a machine of the present one from an ISO.
func (s *simulation) playOldState() {
	if s.old == nil {
		return
	}

	id := s.spec.Machines[1+s.IntN(2)].UUID

	s.Log("an old copy of the state meets", id)
	s.server.Kill()
	s.powerCycle(id, true)

	untouched, server := s.untouched(id), s.old.spawnAs(quickServer, labtest.Address(s.T)+":8080")

	s.until(func() bool {
		return strings.Contains(s.old.run("get", "machine", id, "-o", "yaml").out, "newer than this copy")
	})
	server.Kill()
	untouched()
	require.NoError(s, s.lab.Machine(id).Reboot(false))

	s.server = s.spawnAs(quickServer, s.address())
	s.awaitReady()
}
