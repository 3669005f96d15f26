package conformance_test

import (
	"crypto/tls"
	"testing"
	"time"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/siderolabs/talos/pkg/machinery/resources/perf"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/infra/talos"
)

// maintenanceClock also waits for a refresh, without which a right clock would seem to fall behind.
func (m *target) maintenanceClock(t *testing.T) {
	m.clockIsRight(t, nil)

	c := m.client(t, nil)
	first, err := safe.StateGetByID[*perf.CPU](t.Context(), c.COSI, perf.CPUID)
	require.NoError(t, err)

	eventually(t, func(collect *assert.CollectT) {
		next, err := safe.StateGetByID[*perf.CPU](t.Context(), c.COSI, perf.CPUID)
		require.NoError(collect, err)
		require.True(collect, next.Metadata().Updated().After(first.Metadata().Updated()))

		refreshes := next.Metadata().Version().Value() - first.Metadata().Version().Value()
		assert.LessOrEqual(collect, next.Metadata().Updated().Sub(first.Metadata().Updated()), time.Duration(refreshes)*(talos.StatsInterval+5*time.Second))
	})
}

func (m *target) configuredClock(t *testing.T) { m.clockIsRight(t, m.admin) }

func (m *target) clockIsRight(t *testing.T, credentials *tls.Config) {
	node := m.await(t, credentials)

	eventually(t, func(c *assert.CollectT) {
		clock, err := node.Clock(t.Context())
		require.NoError(c, err)
		assert.Equal(c, talos.Clock{}, clock)
	})
}
