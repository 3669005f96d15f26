//go:build nova

package openstack_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/power/powertest"
)

func TestOnRealNova(t *testing.T) {
	t.Parallel()

	cloud := powertest.StartNova(t)
	conform(t, cloud)

	t.Run("FollowsPages", func(t *testing.T) {
		// More than two pages and the look-ups could cover.
		powertest.RequireRunning(t, cloud, powertest.LaunchMany(t, cloud, 60))
	})

	t.Run("AWrongPathIsNotGone", func(t *testing.T) {
		id := cloud.Launch(t)

		readings, err := powertest.NovaAt(t, cloud.URL+"/v2.1/wrong/path").Read(t.Context(), []string{id})
		require.ErrorContains(t, err, "answers 404, but not for a server")
		require.Equal(t, power.Unknown, readings[id].State)
		require.False(t, readings[id].Missing)
	})
}
