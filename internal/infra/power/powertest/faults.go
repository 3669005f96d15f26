package powertest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/infra/power"
)

// StandIn is a cloud that can also fail.
type StandIn interface {
	Cloud
	Fail(Fault)
	Calls() int
	PageSize(int)
}

// ConformUnderFaults checks what power.Provider promises of a cloud that fails, and of a large one.
func ConformUnderFaults(t *testing.T, start func(testing.TB) StandIn) {
	for fault, words := range map[Fault]string{
		Throttle: "throttles", BadCredentials: "rejects the credentials", Forbidden: "does not permit", Broken: "fails",
		Hang: "did not answer in time", WrongPath: "check", Portal: "is not one of",
	} {
		t.Run("KnowsNothingUnder"+string(fault), func(t *testing.T) {
			t.Parallel()
			knowsNothing(t, start(t), fault, words)
		})
	}

	t.Run("ReadsAThousandInAHandfulOfCalls", func(t *testing.T) {
		cloud := start(t)
		ids := LaunchMany(t, cloud, 1000)

		RequireRunning(t, cloud, ids)
		require.LessOrEqual(t, cloud.Calls(), 5)
	})

	t.Run("FollowsPages", func(t *testing.T) {
		cloud := start(t)
		cloud.PageSize(30)
		RequireRunning(t, cloud, LaunchMany(t, cloud, 250))
	})

	t.Run("DoesNotListAHugeCloudForAFew", func(t *testing.T) {
		cloud := start(t)
		cloud.PageSize(10)

		RequireRunning(t, cloud, LaunchMany(t, cloud, 500)[497:])
		require.LessOrEqual(t, cloud.Calls(), 3)
	})
}

// LaunchMany returns the IDs of n new instances.
func LaunchMany(t testing.TB, cloud Cloud, n int) []string {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = cloud.Launch(t)
	}

	return ids
}

// RequireRunning reads the instances in one round.
func RequireRunning(t testing.TB, cloud Cloud, ids []string) {
	t.Helper()

	readings, err := cloud.Provider().Read(t.Context(), ids)
	require.NoError(t, err)

	for _, id := range ids {
		require.Equal(t, power.Running, readings[id].State, readings[id].Detail)
	}
}

func knowsNothing(t *testing.T, cloud StandIn, fault Fault, words string) {
	p, ids := cloud.Provider(), LaunchMany(t, cloud, 12)
	RequireRunning(t, cloud, ids)
	cloud.Fail(fault)

	for _, batch := range [][]string{ids[:1], ids} {
		readings, err := p.Read(t.Context(), batch)
		require.ErrorContains(t, err, words)
		require.NotContains(t, err.Error(), Secret)
		require.NotContains(t, err.Error(), requestPrefix)

		for _, id := range batch {
			require.Equal(t, power.Unknown, readings[id].State)
			require.False(t, readings[id].Missing)
			require.Equal(t, err.Error(), readings[id].Detail)
		}
	}

	// EC2's answer to a change has nothing that is needed, so there a portal's page passes until the next reading.
	if fault != Portal || !strings.HasPrefix(ids[0], "aws:") {
		err := p.Delete(t.Context(), ids[0])
		require.ErrorContains(t, err, words)
		require.NotContains(t, err.Error(), Secret)
	}

	cloud.Fail(None)
	RequireRunning(t, cloud, ids)
}
