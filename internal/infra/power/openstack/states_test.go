package openstack_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/power/powertest"
)

type server = powertest.Server

// nova is the stand-in or the real one.
type nova interface {
	powertest.Cloud
	Set(testing.TB, string, server)
	DeleteSoftly(testing.TB)
}

func conform(t *testing.T, cloud nova) {
	powertest.Conform(t, cloud, powertest.Traits{Missing: power.Gone})

	t.Run("ReadsTaskAndPowerAsWellAsStatus", func(t *testing.T) { readsStates(t, cloud) })
	t.Run("StartUnshelves", func(t *testing.T) { unshelves(t, cloud) })
	t.Run("StopsAServerWhoseGuestHasHalted", func(t *testing.T) {
		id := launch(t, cloud, server{Status: "ACTIVE", Power: 4})

		require.NoError(t, cloud.Provider().Stop(t.Context(), id, false))
		cloud.Settle(t)
		require.Equal(t, power.Stopped, powertest.ReadOne(t, cloud.Provider(), id).State)
	})
	t.Run("ARefusalNamesTheState", func(t *testing.T) { refuses(t, cloud) })
	t.Run("SoftDeletedIsNotGoneAndIsNotRestored", func(t *testing.T) { deletesSoftly(t, cloud) })
}

func launch(t *testing.T, cloud nova, s server) string {
	id := cloud.UnknownID()
	cloud.Set(t, id, s)

	return id
}

func readsStates(t *testing.T, cloud nova) {
	var ids []string

	want := map[string]pb.PowerState{}

	for state, servers := range map[pb.PowerState][]server{
		power.Running: {
			{Status: "ACTIVE", Power: 1}, {Status: "BUILD", Task: "spawning"}, {Status: "RESCUE", Power: 1},
			{Status: "PAUSED", Power: 3}, {Status: "SUSPENDED", Power: 4}, {Status: "ERROR", Power: 1},
			{Status: "SHUTOFF", Task: "powering-on", Power: 4}, {Status: "SHUTOFF", Task: "rebooting_hard", Power: 4},
			{Status: "SHELVED_OFFLOADED", Task: "spawning", Power: 4}, {Status: "SOFT_DELETED", Task: "restoring", Power: 4},
		},
		power.Stopping: {
			{Status: "ACTIVE", Task: "powering-off", Power: 1}, {Status: "ACTIVE", Task: "deleting", Power: 1},
			{Status: "ACTIVE", Task: "soft-deleting", Power: 1}, {Status: "ACTIVE", Task: "shelving_image_uploading", Power: 4},
			{Status: "ACTIVE", Power: 4}, {Status: "SHUTOFF", Task: "deleting", Power: 4},
		},
		power.Stopped: {
			{Status: "SHUTOFF", Power: 4}, {Status: "SHUTOFF", Task: "image_uploading", Power: 4}, {Status: "SOFT_DELETED", Power: 4},
			{Status: "SHELVED", Power: 4}, {Status: "SHELVED", Task: "shelving_offloading", Power: 4}, {Status: "SHELVED_OFFLOADED", Power: 1},
		},
		power.Unknown: {
			{Status: "ERROR", Power: 4}, {Status: "ERROR"}, {Status: "SHUTOFF", Power: 1}, {Status: "SHUTOFF", Task: "migrating", Power: 4},
		},
	} {
		for _, s := range servers {
			id := launch(t, cloud, s)
			ids, want[id] = append(ids, id), state
		}
	}

	listed, err := cloud.Provider().Read(t.Context(), ids)
	require.NoError(t, err)

	for id, state := range want {
		assert.Equal(t, state, listed[id].State, listed[id].Detail)
		assert.Equal(t, listed[id], powertest.ReadOne(t, cloud.Provider(), id))
	}
}

func unshelves(t *testing.T, cloud nova) {
	for _, status := range []string{"SHELVED", "SHELVED_OFFLOADED"} {
		id := launch(t, cloud, server{Status: status, Power: 4})

		require.NoError(t, cloud.Provider().Stop(t.Context(), id, false))
		require.NoError(t, cloud.Provider().Start(t.Context(), id))
		require.NoError(t, cloud.Provider().Start(t.Context(), id))
		require.Equal(t, "OpenStack says "+status+", unshelving", powertest.ReadOne(t, cloud.Provider(), id).Detail)
	}
}

func refuses(t *testing.T, cloud nova) {
	p := cloud.Provider()
	paused := launch(t, cloud, server{Status: "PAUSED", Power: 3})
	halting := launch(t, cloud, server{Status: "ACTIVE", Task: "powering-off", Power: 1})

	require.ErrorContains(t, p.Start(t.Context(), paused), "unpause")
	require.ErrorContains(t, p.Stop(t.Context(), paused, false), "locked or busy (OpenStack says PAUSED)")
	require.ErrorContains(t, p.Start(t.Context(), halting), "(OpenStack says ACTIVE, powering-off)")
}

func deletesSoftly(t *testing.T, cloud nova) {
	p, id := cloud.Provider(), cloud.Launch(t)
	cloud.DeleteSoftly(t)

	require.NoError(t, p.Delete(t.Context(), id))
	cloud.Settle(t)
	require.ErrorContains(t, p.Start(t.Context(), id), "openstack server restore")
	require.Equal(t, power.Stopped, powertest.ReadOne(t, p, id).State)

	require.NoError(t, p.Delete(t.Context(), id))
	cloud.Settle(t)
	require.Equal(t, power.Gone, powertest.ReadOne(t, p, id).State)
}
