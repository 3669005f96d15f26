package inventory

import (
	"strings"
	"testing"
	"time"

	"github.com/siderolabs/gen/xslices"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job/jobtest"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/state/storetest"
)

func TestADiskIsMissingSinceItWasFirstMissedAndUntilItIsBack(t *testing.T) {
	t.Parallel()

	r := jobtest.New(t, "m", resources.OwnedDiskType)
	system, data := &pb.Disk{Name: "sda", Serial: "SYS", Size: 8, System: true}, &pb.Disk{Name: "sdb", Serial: "A", Size: 8}

	storetest.Create(t, r.Store, resources.NewMachine("m"), &pb.MachineSpec{})
	storetest.Create(t, r.Store, resources.NewOwnedDisk("d"), &pb.OwnedDiskSpec{Identity: disk.IdentityOf(data)}, resources.LabelMachine, "m")

	missingSince := func(disks ...*pb.Disk) *timestamppb.Timestamp {
		r.Clock.Step(time.Hour)
		storetest.Change(t, r.Store, resources.NewMachine, "m", func(m *pb.MachineSpec) { m.Disks = disks })
		require.NoError(t, notePresence(t.Context(), r.Job))

		return storetest.Get(t, r.Store, resources.NewOwnedDisk, "d").MissingSince
	}

	assert.Nil(t, missingSince(), "the machine's disks were never seen")
	assert.Nil(t, missingSince(system, data))

	first := missingSince(system).AsTime()
	assert.Equal(t, r.Clock.Now(), first)
	assert.Equal(t, first, missingSince(system).AsTime())
	assert.Nil(t, missingSince(system, data))
}

func TestATakeOverNamesEachWipeThatItWouldLetGoAhead(t *testing.T) {
	t.Parallel()

	st := storetest.Open(t)

	for id, owned := range map[string]*pb.OwnedDiskSpec{"JOINING": {WipeOnJoin: true}, "PLAIN": {}, "WRITTENOFF": {WrittenOffBy: "ann"}, "WIPED": {}} {
		owned.Identity = &pb.DiskIdentity{Serial: id}
		storetest.Create(t, st, resources.NewOwnedDisk(id), owned, resources.LabelMachine, "m")
	}

	storetest.Create(t, st, resources.NewDiskWipe("WIPED"), &pb.DiskWipeSpec{Step: &pb.Step{Finished: timestamppb.Now()}}, resources.LabelMachine, "m")

	named := func() []string {
		effects, err := effectsOfTakeOver(t.Context(), st, "m")
		require.NoError(t, err)

		return xslices.Filter([]string{"JOINING", "PLAIN", "WRITTENOFF", "WIPED", "RESET"}, func(word string) bool { return strings.Contains(strings.Join(effects, " "), word) })
	}

	assert.Equal(t, []string{"JOINING"}, named())

	storetest.Create(t, st, resources.NewDebt("m"), &pb.DebtSpec{Owed: true})
	assert.Equal(t, []string{"JOINING", "PLAIN", "RESET"}, named())
}
