package record_test

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/gen/xslices"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/service/record"
	"cleanslate.dev/cleanslate/internal/state/query"
	"cleanslate.dev/cleanslate/internal/state/store"
)

// chained signs some records at once, with a restart of the signer half way, and returns them in their order.
func chained(t *testing.T, dir string, count int) []*pb.WipeRecordSpec {
	backing, err := store.OpenFile(t.Context(), filepath.Join(dir, "state"), filepath.Join(dir, "key"))
	require.NoError(t, err)

	defer func() { assert.NoError(t, backing.Close()) }()

	st := backing.View(state.WrapCore)

	for half := range 2 {
		signer, _ := load(t, dir)

		var all sync.WaitGroup

		// The second half repeats the first, as after a crash.
		for i := range count / (2 - half) {
			all.Go(func() {
				account := fullWipe()
				account.Wipe.Record, account.Notes = fmt.Sprint("c-", i), []string{fmt.Sprint("half ", half)}

				stored, err := signer.Append(t.Context(), st, resources.NewWipeRecord(account.Wipe.Record), account, time.Unix(2000, 0))
				assert.NoError(t, err)
				assert.Equal(t, []string{fmt.Sprint("half ", 2*i/count)}, stored.GetNotes())
			})
		}

		all.Wait()
	}

	specs, err := query.Specs(t.Context(), st, resources.NewWipeRecord)
	require.NoError(t, err)

	return slices.SortedFunc(maps.Values(specs), func(a, b *pb.WipeRecordSpec) int { return cmp.Compare(a.Record.Sequence, b.Record.Sequence) })
}

func exportLines(t *testing.T, signer *record.Signer, records []*pb.WipeRecordSpec, whole bool) []string {
	var file strings.Builder

	require.NoError(t, signer.WriteExport(&file, records, nil, whole, time.Unix(3000, 0)))

	return slices.Collect(strings.Lines(file.String()))
}

func TestAnExportShowsAnyRecordThatWasRemovedAddedOrMoved(t *testing.T) {
	t.Parallel()

	dir := t.TempDir()
	records := chained(t, dir, 8)
	signer, keys := load(t, dir)

	// A record of an earlier release is in no chain.
	old, _, err := signer.Sign(fullWipe())
	require.NoError(t, err)

	verify := func(lines ...string) error {
		_, err := record.VerifyExport([]byte(strings.Join(lines, "")), keys)

		return err
	}

	whole, chosen := exportLines(t, signer, append(records, old), true), exportLines(t, signer, []*pb.WipeRecordSpec{records[1], records[4], records[5]}, false)

	for _, lines := range [][]string{whole, chosen} {
		require.NoError(t, verify(lines...))
		require.NoError(t, verify("\uFEFF", strings.ReplaceAll(strings.Join(lines, ""), "\n", "\r\n\r\n")))

		for i := range lines {
			assert.Error(t, verify(slices.Delete(slices.Clone(lines), i, i+1)...), "without line %d", i)
			assert.Error(t, verify(slices.Insert(slices.Clone(lines), i, whole[1])...), "with another line at %d", i)
		}

		assert.Error(t, verify(slices.Concat(lines[1:2], lines[:1], lines[2:])...), "in another order")
		assert.Error(t, verify(slices.Concat(lines, lines)...), "twice")
	}

	assert.ErrorContains(t, verify(slices.Delete(slices.Clone(whole), 3, 4)...), "record number 3 of the chain is missing")

	// What was taken out of the state itself shows too, since the summary says that nothing was left out.
	assert.ErrorContains(t, verify(exportLines(t, signer, records[1:], true)...), "record number 1 of the chain is missing")

	records[2].Record.Notes = nil
	records[2], _, err = signer.Sign(records[2].Record)
	require.NoError(t, err)
	assert.ErrorContains(t, verify(exportLines(t, signer, records, true)...), "so that one was replaced")
}

func TestAMachinesLatestRecordsLeaveOutOnlyWhatIsOutdated(t *testing.T) {
	t.Parallel()

	of := func(id, serial, partition string, wiped bool) *pb.WipeRecordSpec {
		wipe := &pb.Wipe{Record: id, Identity: &pb.DiskIdentity{Serial: serial, BusPath: "slot", PartitionLabel: partition, PartitionUuid: partition}}
		if wiped {
			wipe.Finished = timestamppb.Now()
		}

		return &pb.WipeRecordSpec{Record: &pb.Record{Wipe: wipe}}
	}

	refused := func(id, serial, partition, cluster string) *pb.WipeRecordSpec {
		spec := of(id, serial, partition, false)
		spec.Record.Wipe.Failure, spec.Record.Cluster = "nothing was written", cluster

		return spec
	}

	latest := record.Latest([]*pb.WipeRecordSpec{
		of("retired", "R", "", true), refused("its key covered nothing", "R", "", ""), refused("nor its STATE", "R", "STATE", ""),
		of("before a cluster", "C", "", true), refused("in a cluster since", "C", "", "prod"),
		of("first wipe", "A", "", true), of("written off since", "A", "", false),
		of("STATE", "S", "STATE", true), of("all of the system disk", "S", "", true),
		of("replaced in its slot", "", "", false), of("its successor", "", "", true),
	})

	assert.Equal(t, []string{"retired", "in a cluster since", "written off since", "all of the system disk", "replaced in its slot", "its successor"},
		xslices.Map(latest, func(r *pb.WipeRecordSpec) string { return r.Record.Wipe.Record }))
}
