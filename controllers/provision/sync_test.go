package provision

import (
	"testing"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job/jobtest"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/state/query"
	"cleanslate.dev/cleanslate/internal/state/storetest"
)

func TestMembersThatWereReadDuringASyncMoveNoEndpoint(t *testing.T) {
	t.Parallel()

	r, cluster, sync := jobtest.New(t, "c"), storetest.Cluster("c"), resources.NewTemplateSync("c")
	require.NoError(t, r.Store.Create(t.Context(), cluster))
	storetest.Create(t, r.Store, resources.NewIncarnation("c"), &pb.IncarnationSpec{})

	begin := func() *instance {
		state, err := query.LoadSyncState(t.Context(), r.Job, "c")
		require.NoError(t, err)

		return &instance{Job: r.Job, cluster: cluster, sync: state}
	}

	before := begin()
	storetest.Create(t, r.Store, sync, &pb.TemplateSyncSpec{Open: true})

	during := begin()
	require.NoError(t, during.moveEndpoint(t.Context(), nil))

	_, err := safe.StateUpdateWithConflicts(t.Context(), r.Store, sync.Metadata(), func(s *resources.TemplateSync) error {
		s.TypedSpec().Value.Open = false

		return nil
	})
	require.NoError(t, err)

	assert.NoError(t, before.moveEndpoint(t.Context(), nil))
	assert.NoError(t, during.moveEndpoint(t.Context(), nil))
	assert.ErrorIs(t, begin().moveEndpoint(t.Context(), nil), wait.NoControlPlane)
}
