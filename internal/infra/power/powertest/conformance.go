// Package powertest has clouds to test against, and the suite that every provider must pass on each of them.
package powertest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/infra/power"
)

// Cloud is a server on loopback, and a real provider that talks to it.
type Cloud interface {
	Provider() power.Provider
	// Launch makes a running instance, and returns its provider ID.
	Launch(t testing.TB) string
	// UnknownID returns a new ID that no instance has.
	UnknownID() string
	// Settle ends the transitions that are under way.
	Settle(t testing.TB)
}

// Traits are where clouds may differ.
type Traits struct {
	// Missing is the state of an instance that the cloud does not know.
	Missing  pb.PowerState
	CanForce bool
	// Instant is a cloud that shows no transitions and refuses none, as moto.
	Instant bool
}

// ReadOne reads an instance, without an error.
func ReadOne(t testing.TB, provider power.Provider, id string) power.Reading {
	t.Helper()

	readings, err := provider.Read(t.Context(), []string{id})
	require.NoError(t, err)
	require.Len(t, readings, 1)
	require.NotEmpty(t, readings[id].Detail)

	return readings[id]
}

// Conform checks what power.Provider promises of a cloud that works.
func Conform(t *testing.T, cloud Cloud, traits Traits) {
	s := suite{Cloud: cloud, Traits: traits, p: cloud.Provider()}

	t.Run("StopsAndStartsAgain", s.stopsAndStarts)
	t.Run("ForcesOrSaysThatItCannot", s.forces)
	t.Run("DeletesARunningInstance", func(t *testing.T) { s.deletes(t, s.Launch(t)) })
	t.Run("DeletesAStoppedInstance", func(t *testing.T) { s.deletes(t, s.stopped(t)) })
	t.Run("DoesNotStartAnUnknownID", func(t *testing.T) { require.Error(t, s.p.Start(t.Context(), s.UnknownID())) })
	t.Run("KeepsAnOrdinaryInstanceWhoseGuestHalts", func(t *testing.T) {
		survives, err := s.p.SurvivesHalt(t.Context(), s.Launch(t))
		require.NoError(t, err)
		require.True(t, survives)
	})
	t.Run("ReadsAFewBesideAnUnknownID", func(t *testing.T) { s.readsBatch(t, 1) })
	t.Run("ReadsManyBesideAnUnknownID", func(t *testing.T) { s.readsBatch(t, 12) })
	t.Run("RefusesWhatIsNoID", s.refusesNonsense)
}

type suite struct {
	Cloud
	p power.Provider
	Traits
}

// moves checks that a change can be repeated at each point on its way.
func (s suite) moves(t *testing.T, id string, change func() error, via, to pb.PowerState) {
	t.Helper()

	if s.Instant {
		via = to
	}

	for range 2 {
		require.NoError(t, change())
		require.Equal(t, via, ReadOne(t, s.p, id).State)
	}

	s.Settle(t)
	require.Equal(t, to, ReadOne(t, s.p, id).State)
	require.NoError(t, change())
	require.Equal(t, to, ReadOne(t, s.p, id).State)
}

func (s suite) stopped(t *testing.T) string {
	id := s.Launch(t)
	require.Equal(t, power.Running, ReadOne(t, s.p, id).State)
	s.moves(t, id, func() error { return s.p.Stop(t.Context(), id, false) }, power.Stopping, power.Stopped)

	return id
}

func (s suite) stopsAndStarts(t *testing.T) {
	id := s.stopped(t)
	s.moves(t, id, func() error { return s.p.Start(t.Context(), id) }, power.Running, power.Running)
}

func (s suite) forces(t *testing.T) {
	id := s.Launch(t)
	force := func() error { return s.p.Stop(t.Context(), id, true) }

	if s.CanForce {
		s.moves(t, id, force, power.Stopping, power.Stopped)

		return
	}

	require.ErrorIs(t, force(), power.ErrCannotForce)
	require.Equal(t, power.Running, ReadOne(t, s.p, id).State)
}

func (s suite) deletes(t *testing.T, id string) {
	other := s.Launch(t)
	s.moves(t, id, func() error { return s.p.Delete(t.Context(), id) }, power.Stopping, power.Gone)

	if !s.Instant {
		require.NoError(t, s.p.Stop(t.Context(), id, false))
		require.Error(t, s.p.Start(t.Context(), id))
		require.Equal(t, power.Gone, ReadOne(t, s.p, id).State)
	}

	require.Equal(t, power.Running, ReadOne(t, s.p, other).State)
}

func (s suite) readsBatch(t *testing.T, running int) {
	unknown, off := s.UnknownID(), s.stopped(t)
	want := map[string]pb.PowerState{unknown: s.Missing, off: power.Stopped}
	ids := []string{unknown, off, off}

	for range running {
		id := s.Launch(t)
		want[id], ids = power.Running, append(ids, id)
	}

	readings, err := s.p.Read(t.Context(), ids)
	require.NoError(t, err)
	require.Len(t, readings, len(want))

	for id, state := range want {
		require.Equal(t, state, readings[id].State, id)
		require.Equal(t, id == unknown, readings[id].Missing, id)
	}

	again, err := s.p.Read(t.Context(), ids)
	require.NoError(t, err)
	require.Equal(t, readings, again)
}

func (s suite) refusesNonsense(t *testing.T) {
	const nonsense = "aws:///us-east-1a/i-*"

	id := s.Launch(t)

	readings, err := s.p.Read(t.Context(), []string{nonsense, id})
	require.ErrorContains(t, err, "not a provider ID")
	require.Equal(t, power.Unknown, readings[nonsense].State)
	require.Equal(t, power.Running, readings[id].State)
	require.ErrorContains(t, s.p.Delete(t.Context(), nonsense), "not a provider ID")
}
