package provision

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job/jobtest"
)

func TestAnEmptyQueueIsLeftOnlyForAMachineThatHasChanged(t *testing.T) {
	rig, config := jobtest.New(t, "test"), resources.NewMachineConfig("waiting")
	config.Metadata().Labels().Set(omni.LabelCluster, "test")
	config.TypedSpec().Value.Roll = &pb.Roll{}
	require.NoError(t, rig.Store.Create(t.Context(), config))

	queued := func(wasEmpty bool) bool {
		found, err := anyQueued(t.Context(), rig.Job, wasEmpty)
		require.NoError(t, err)

		return found
	}

	assert.True(t, queued(false))

	rig.Job.Changes.Note(resources.NewMachine("another").Metadata(), nil)
	assert.False(t, queued(true))

	rig.Job.Changes.Note(config.Metadata(), nil)
	assert.True(t, queued(true))
}
