package connect_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/state/storetest"
)

func TestTwoClustersWithOneIDDoNotShareCredentials(t *testing.T) {
	t.Parallel()

	for range 2 {
		secrets, err := machineconfig.NewSecrets("1.6.0") // its keys are quick to make
		require.NoError(t, err)

		bundle, err := secrets.Marshal()
		require.NoError(t, err)

		st := storetest.Open(t)
		storetest.Create(t, st, resources.NewClusterSecret("same"), &pb.ClusterSecretSpec{Bundle: bundle})

		own, err := secrets.TalosTLS()
		require.NoError(t, err)

		got, err := connect.Credentials(t.Context(), st, "same")
		require.NoError(t, err)
		assert.True(t, own.RootCAs.Equal(got.RootCAs))
	}
}
