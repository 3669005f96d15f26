package store_test

import (
	"testing"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/state/query"
	"cleanslate.dev/cleanslate/internal/state/storetest"
)

func TestAResourceSharesOnlyWhatItRepeatsExactly(t *testing.T) {
	t.Parallel()

	st := storetest.Open(t)
	wipeOf := func(serial string, size uint64) *pb.Wipe {
		return &pb.Wipe{OwnedDisk: "d", Record: "r", Identity: &pb.DiskIdentity{Serial: serial}, Size: size}
	}

	owned, record, report := resources.NewOwnedDisk("d"), resources.NewWipeRecord("r"), resources.NewTeardownReport("t")
	object.Spec(owned).Identity, object.Spec(record).Record = &pb.DiskIdentity{Serial: "A"}, &pb.Record{Wipe: wipeOf("A", 1)}
	object.Spec(report).Machines = []*pb.MachineReport{{Wipes: []*pb.Wipe{wipeOf("A", 1), wipeOf("A", 2), wipeOf("B", 1)}}}

	for _, res := range []resource.Resource{owned, record, report} {
		require.NoError(t, st.Create(t.Context(), res))
	}

	stored, err := query.Lookup(t.Context(), st.NoCopy(), resources.NewTeardownReport, "t")
	require.NoError(t, err)
	assert.True(t, proto.Equal(object.Spec(report), stored))

	signed, err := query.Lookup(t.Context(), st.NoCopy(), resources.NewWipeRecord, "r")
	require.NoError(t, err)
	assert.Same(t, signed.Record.Wipe, stored.Machines[0].Wipes[0])
	assert.Same(t, signed.Record.Wipe.Identity, stored.Machines[0].Wipes[1].Identity)

	// A reader's copy has nothing in common with them, nor its parts with one another.
	copied := storetest.Get(t, st, resources.NewTeardownReport, "t")
	copied.Machines[0].Wipes[0].Identity.Serial = "changed"
	assert.Equal(t, "A", copied.Machines[0].Wipes[1].Identity.Serial)
	assert.Equal(t, "A", signed.Record.Wipe.Identity.Serial)
}
