package store_test

import (
	"reflect"
	"testing"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/state/query"
	"cleanslate.dev/cleanslate/internal/state/storetest"
)

// It is not parallel, since another test's labels could take the same slot.
func TestEqualLabelsAreKeptOnceAndAChangeReachesOnlyItsOwnResource(t *testing.T) {
	st := storetest.Open(t)

	for _, id := range []string{"a", "b"} {
		res := resources.NewOwnedDisk(id)
		res.Metadata().Labels().Set(resources.LabelMachine, "first")
		require.NoError(t, st.Create(t.Context(), res))
	}

	onMachine := func(machine string) []*resources.OwnedDisk {
		found, err := query.List[*resources.OwnedDisk](t.Context(), st.NoCopy(), query.OnMachine(machine))
		require.NoError(t, err)

		return found
	}

	both := onMachine("first")
	require.Len(t, both, 2)
	assert.Equal(t, reflect.ValueOf(both[0].Metadata().Labels().Raw()).Pointer(), reflect.ValueOf(both[1].Metadata().Labels().Raw()).Pointer())

	require.NoError(t, st.NoCopy().Modify(t.Context(), resources.NewOwnedDisk("a"), func(res resource.Resource) error {
		res.Metadata().Labels().Set(resources.LabelMachine, "second")

		return nil
	}))

	assert.Equal(t, both[1:], onMachine("first"))
	assert.Len(t, onMachine("second"), 1)
	assert.Equal(t, "first", resources.MachineOf(both[0]), "the version before")

	// One option serves many lists, also beside another.
	first := query.OnMachine("first")

	either, err := query.List[*resources.OwnedDisk](t.Context(), st, first, query.OnMachine("second"))
	require.NoError(t, err)
	assert.Len(t, either, 2)

	alone, err := query.List[*resources.OwnedDisk](t.Context(), st, first)
	require.NoError(t, err)
	assert.Len(t, alone, 1)
}
