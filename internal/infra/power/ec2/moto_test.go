//go:build moto

package ec2_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/power/powertest"
)

func TestOnMoto(t *testing.T) {
	t.Parallel()

	moto := powertest.StartMoto(t)
	powertest.Conform(t, moto, powertest.Traits{Missing: power.Unknown, CanForce: true, Instant: true})

	t.Run("AnInstanceOfAnotherRegionIsNotGone", func(t *testing.T) {
		id := strings.Replace(moto.Launch(t), "us-east-1a", "eu-west-1a", 1)

		reading := powertest.ReadOne(t, moto.Provider(), id)
		require.Equal(t, power.Unknown, reading.State)
		require.True(t, reading.Missing)
		require.ErrorContains(t, moto.Provider().Delete(t.Context(), id), "knows no such instance")
	})

	t.Run("FindsOneAmongAThousandUnknownIDs", func(t *testing.T) {
		var ids []string
		for range 1000 {
			ids = append(ids, moto.UnknownID())
		}

		ids = slices.Insert(ids, 700, moto.Launch(t))

		readings, err := moto.Provider().Read(t.Context(), ids)
		require.NoError(t, err)

		for i, id := range ids {
			require.Equal(t, i != 700, readings[id].Missing)
		}
	})
}
