package openstack_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/power/powertest"
)

type tally = map[pb.PowerState]int

func round(t *testing.T, cloud nova, ids []string) (tally, error) {
	readings, err := cloud.Provider().Read(t.Context(), ids)

	states := tally{}
	for _, reading := range readings {
		states[reading.State]++
	}

	return states, err
}

func TestAbsenceFromTheListIsNotGone(t *testing.T) {
	cloud := powertest.NewNova(t)
	ids := append(powertest.LaunchMany(t, cloud, 20),
		launch(t, cloud, server{Status: "ACTIVE", Power: 1, Unlisted: true}),
		launch(t, cloud, server{Status: "ACTIVE", Power: 1, CellDown: true}),
		launch(t, cloud, server{Status: "SOFT_DELETED", Power: 4}))

	states, err := round(t, cloud, ids)
	require.ErrorContains(t, err, "HTTP 500")
	require.Equal(t, tally{power.Running: 21, power.Unknown: 1, power.Stopped: 1}, states)
}

func TestLookUpsAreBoundedAndTakeTurns(t *testing.T) {
	cloud := powertest.NewNova(t)

	var ids []string
	for range 30 {
		ids = append(ids, cloud.UnknownID(), launch(t, cloud, server{Status: "SOFT_DELETED", Power: 4}))
	}

	for _, unknown := range []int{35, 10, 0, 0} {
		states, err := round(t, cloud, ids)
		require.NoError(t, err)
		require.Equal(t, unknown, states[power.Unknown])
		require.LessOrEqual(t, cloud.Calls(), 26)
	}
}

func TestACellThatIsDownStarvesNoOtherLookUp(t *testing.T) {
	cloud := powertest.NewNova(t)

	var ids []string
	for range 25 {
		ids = append(ids, cloud.UnknownID(), launch(t, cloud, server{CellDown: true}))
	}

	_, _ = round(t, cloud, ids)
	states, err := round(t, cloud, ids)
	require.Error(t, err)
	require.Equal(t, tally{power.Gone: 25, power.Unknown: 25}, states)
}

func TestAGoneServerCostsNoMoreCallsButIsSeenIfItWasOnlyLate(t *testing.T) {
	cloud := powertest.NewNova(t)
	late := cloud.UnknownID()
	ids := append(powertest.LaunchMany(t, cloud, 20), late)

	for _, calls := range []int{2, 1} {
		states, err := round(t, cloud, ids)
		require.NoError(t, err)
		require.Equal(t, 1, states[power.Gone])
		require.Equal(t, calls, cloud.Calls())
	}

	cloud.Set(t, late, server{Status: "BUILD"})
	powertest.RequireRunning(t, cloud, ids)
}

func TestAHugeProjectIsNotListedToItsEndForADozen(t *testing.T) {
	cloud := powertest.NewNova(t)
	cloud.PageSize(10)

	powertest.RequireRunning(t, cloud, powertest.LaunchMany(t, cloud, 500)[488:])
	require.Equal(t, 2+12, cloud.Calls())
}
