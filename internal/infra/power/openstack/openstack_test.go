package openstack_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/power/openstack"
	"cleanslate.dev/cleanslate/internal/infra/power/powertest"
)

func provider(file string) power.Provider {
	return openstack.New(openstack.Options{File: file, Cloud: powertest.CloudName, Timeout: 3 * time.Second})
}

func in(region, id string) string { return strings.Replace(id, ":///", "://"+region+"/", 1) }

func TestOnTheStandIn(t *testing.T) {
	t.Parallel()

	conform(t, powertest.NewNova(t))
	powertest.ConformUnderFaults(t, func(t testing.TB) powertest.StandIn { return powertest.NewNova(t) })
}

func TestA404ThatNamesNoServerIsNotGone(t *testing.T) {
	cloud := powertest.NewNova(t)
	id := cloud.Launch(t)
	cloud.Fail(powertest.OtherItem)

	readings, err := cloud.Provider().Read(t.Context(), []string{id})
	require.ErrorContains(t, err, "not for a server")
	require.Equal(t, power.Reading{State: power.Unknown, Detail: err.Error()}, readings[id])
}

func TestALockedServerIsNotTakenForDeleted(t *testing.T) {
	cloud := powertest.NewNova(t)
	id := launch(t, cloud, server{Status: "ACTIVE", Power: 1, Locked: true})

	require.ErrorContains(t, cloud.Provider().Delete(t.Context(), id), "may be locked")
}

func TestATokenThatEndsIsRenewed(t *testing.T) {
	cloud := powertest.NewNova(t)
	ids := powertest.LaunchMany(t, cloud, 5)

	powertest.RequireRunning(t, cloud, ids)
	cloud.Keystone.Expire()
	powertest.RequireRunning(t, cloud, ids)
}

func TestANewPasswordNeedsNoRestart(t *testing.T) {
	cloud := powertest.NewNova(t)
	id, file := cloud.Launch(t), cloud.Keystone.File(t, "")
	p := provider(file)

	powertest.ReadOne(t, p, id)
	cloud.Keystone.Rotate()

	// It fails at renewal first, and at set-up next.
	for range 2 {
		_, err := p.Read(t.Context(), []string{id})
		require.EqualError(t, err, "OpenStack's Keystone rejects the credentials: check auth in clouds.yaml")
	}

	require.NoError(t, os.Rename(cloud.Keystone.File(t, ""), file))
	require.Equal(t, power.Running, powertest.ReadOne(t, p, id).State)
}

func TestEachRegionIsOnItsOwn(t *testing.T) {
	t.Parallel()

	near, far := powertest.NewNova(t), powertest.NewNova(t)
	far.Fail(powertest.Hang)

	id := near.Launch(t)
	keystone := powertest.NewKeystone(t, map[string]string{"near": near.URL, "far": far.URL})

	readings, err := provider(keystone.File(t, "")).Read(t.Context(), []string{in("far", id), in("near", id), in("none", id), id})
	require.Error(t, err)
	require.Equal(t, power.Running, readings[in("near", id)].State)
	require.Contains(t, readings[in("far", id)].Detail, "OpenStack in far did not answer in time")
	require.Contains(t, readings[in("none", id)].Detail, "OpenStack in none has no compute endpoint")
	require.Contains(t, readings[id].Detail, "several regions")

	require.Equal(t, power.Running, powertest.ReadOne(t, provider(keystone.File(t, "near")), id).State)
	require.Equal(t, power.Running, powertest.ReadOne(t, provider(keystone.File(t, "far")), in("near", id)).State)
}

func TestABadFileIsNamedAndNotQuoted(t *testing.T) {
	cloud := powertest.NewNova(t)

	for text, words := range map[string]string{
		"clouds: {test: {auth: " + powertest.Secret + "}}": "does not load",
		"clouds: {test: {region_name: one}}":               "does not load",
		"clouds: {other: {}}":                              "does not load",
		"":                                                 "does not load",
		"clouds: {test: {auth: {auth_url: '" + cloud.Keystone.URL + "/v3', password: " + powertest.Secret + "}}}": "the login to OpenStack fails",
	} {
		file := filepath.Join(t.TempDir(), "clouds.yaml")
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))

		_, err := provider(file).Read(t.Context(), []string{cloud.UnknownID()})
		require.ErrorContains(t, err, words)
		require.NotContains(t, err.Error(), powertest.Secret)
	}
}
