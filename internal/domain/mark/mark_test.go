package mark_test

import (
	"testing"

	"github.com/siderolabs/talos/pkg/machinery/meta"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/mark"
)

var (
	member  = mark.Membership{Incarnation: "a-1", Joined: 100}
	joining = mark.Membership{Incarnation: "a-1", Joined: 100, Joining: true}
	debt    = mark.Membership{Incarnation: "a-1"}
	free    = mark.Membership{}
)

func ours(counter uint64, phase pb.MarkPhase) *pb.Mark {
	return &pb.Mark{Holder: "us", Counter: counter, Phase: phase, Incarnation: "a-1", Joined: 100}
}

func theirs(phase pb.MarkPhase) *pb.Mark {
	return &pb.Mark{Holder: "them", Counter: 1, Phase: phase, Incarnation: "b-1", Joined: 200}
}

// disks returns a system disk, with a STATE of this UUID unless it is empty, and data disks.
func disks(system, state string, data ...string) []*pb.Disk {
	all := []*pb.Disk{{Name: "sda", Serial: system, Size: 1 << 30, System: true}, {Name: "sr0", Serial: "QM00003", Cdrom: true}}
	if state != "" {
		all[0].Partitions = []*pb.Partition{{Label: "STATE", Content: &pb.Content{Format: "xfs", Uuid: state}}}
	}

	for _, serial := range data {
		all = append(all, &pb.Disk{Name: "sd" + serial, Serial: serial, Size: 1 << 30})
	}

	return all
}

func known(m, next *pb.Mark) *pb.MachineSpec {
	return &pb.MachineSpec{Disks: disks("S", "one", "A", "B"), Claim: &pb.Claim{Holder: "us", Mark: m, Next: next, Counter: m.GetCounter(), States: []string{"one"}}}
}

func TestAMachineIsDisputedUnlessItShowsWhatTheStateExpects(t *testing.T) {
	held, usual, erased := ours(2, mark.Held), disks("S", "one", "A", "B"), disks("S", "", "A", "B")
	unmarked := &pb.MachineSpec{Disks: usual}

	rejoined, sameCount := ours(4, mark.Held), ours(2, mark.Held)
	rejoined.Joined, sameCount.Incarnation = 300, "a-2"

	forgotten := known(ours(3, mark.Released), nil)
	forgotten.Forgotten = true

	unread, grown := disks("S", "one", "A"), disks("S", "")
	unread[0].Partitions[0].Content, grown[0].Size = nil, 2<<30

	second := append(disks("S", "one", "A"), disks("B", "two")[0])
	second[len(second)-1].Name = "sdz"

	for name, c := range map[string]struct {
		machine    *pb.MachineSpec
		membership mark.Membership
		seen       mark.Evidence
		want       string
	}{
		"booted from an ISO":              {known(held, nil), member, mark.Evidence{Mark: held, Disks: usual}, ""},
		"reset by hand":                   {known(held, nil), debt, mark.Evidence{Mark: held, Disks: erased}, ""},
		"a write that was not confirmed":  {known(held, ours(3, mark.Released)), member, mark.Evidence{Mark: ours(3, mark.Released), Disks: erased}, ""},
		"a write that did not arrive":     {known(held, ours(3, mark.Released)), member, mark.Evidence{Mark: held, Disks: usual}, ""},
		"released since":                  {known(held, nil), member, mark.Evidence{Mark: ours(3, mark.Released), Disks: erased}, "newer than this copy"},
		"in the same cluster anew":        {known(held, nil), member, mark.Evidence{Mark: rejoined, Disks: usual, Configured: true}, "newer than this copy"},
		"joined since its wipe was due":   {known(ours(1, mark.Joining), nil), joining, mark.Evidence{Mark: held, Disks: usual, Configured: true}, "newer than this copy"},
		"the same count in another life":  {known(held, nil), debt, mark.Evidence{Mark: sameCount, Disks: erased}, `"a-2"`},
		"another server's":                {known(held, nil), debt, mark.Evidence{Mark: theirs(mark.Held), Disks: usual}, "another server"},
		"released by another server":      {known(held, nil), debt, mark.Evidence{Mark: theirs(mark.Released), Disks: erased}, "another server"},
		"imported by another server":      {known(held, nil), member, mark.Evidence{Mark: theirs(mark.Held), Disks: usual, Configured: true}, "another server"},
		"its mark is gone":                {known(held, nil), debt, mark.Evidence{Disks: erased}, "mark is gone"},
		"its system disk was replaced":    {known(held, nil), member, mark.Evidence{Disks: disks("T", "", "A", "B")}, "mark is gone"},
		"unmarked, with its credentials":  {known(held, nil), member, mark.Evidence{Disks: disks("S", "two"), Configured: true}, ""},
		"installed anew without a server": {known(held, nil), debt, mark.Evidence{Mark: held, Disks: disks("S", "two", "A")}, "STATE partition"},
		"installed anew on another disk":  {known(held, nil), debt, mark.Evidence{Mark: held, Disks: second}, "serial B"},
		"a STATE that cannot be read":     {known(held, nil), debt, mark.Evidence{Mark: held, Disks: unread}, "STATE partition"},
		"from before marks":               {unmarked, debt, mark.Evidence{Disks: usual}, ""},
		"from before marks, newer STATE":  {unmarked, debt, mark.Evidence{Disks: disks("S", "two")}, "STATE partition"},
		"from before marks, since marked": {unmarked, debt, mark.Evidence{Mark: ours(3, mark.Released), Disks: erased}, "released from"},
		"from before marks, still member": {unmarked, member, mark.Evidence{Mark: held, Disks: usual, Configured: true}, ""},
		"new":                             {nil, free, mark.Evidence{Disks: erased}, ""},
		"new and released":                {nil, free, mark.Evidence{Mark: theirs(mark.Released), Disks: erased}, ""},
		"new and held":                    {nil, free, mark.Evidence{Mark: theirs(mark.Joining), Disks: erased}, "another server"},
		"new, with a later kind of mark":  {nil, free, mark.Evidence{Mark: mark.Find(map[uint8]string{meta.UserReserved3: "cleanslate/2 x"}), Disks: erased}, "cannot read"},
		"new, with a STATE":               {nil, free, mark.Evidence{Mark: theirs(mark.Released), Disks: usual}, "STATE partition"},
		"of a forgotten cluster":          {forgotten, free, mark.Evidence{Mark: ours(3, mark.Released), Disks: usual}, "STATE partition"},
		"another computer":                {known(held, nil), member, mark.Evidence{Disks: disks("T", "", "C")}, "another computer"},
		"another computer, configured":    {known(held, nil), member, mark.Evidence{Disks: disks("T", "two"), Configured: true}, "another computer"},
		"another computer, before marks":  {unmarked, member, mark.Evidence{Disks: disks("T", "", "C")}, "another computer"},
		"all data disks were replaced":    {known(held, nil), member, mark.Evidence{Mark: held, Disks: disks("S", "one", "C", "D")}, ""},
		"its disks were copied":           {unmarked, member, mark.Evidence{Disks: disks("T", "one", "C", "D"), Configured: true}, ""},
		"free, with a new system disk":    {known(held, nil), free, mark.Evidence{Disks: disks("T", "", "B")}, ""},
		"free, and its one disk grew":     {&pb.MachineSpec{Disks: disks("S", "")}, free, mark.Evidence{Disks: grown}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			expected := mark.Expectation{Machine: c.machine, Membership: c.membership}
			dispute := expected.Judge(c.seen)

			assert.Equal(t, c.want == "", dispute == nil, dispute)
			assert.Contains(t, dispute.GetFound(), c.want)
			assert.Equal(t, c.want == "another computer", dispute.GetOtherHardware())

			expected.Machine = &pb.MachineSpec{Claim: expected.Accept(c.seen), Disks: c.seen.Disks}
			assert.Nil(t, expected.Judge(c.seen), "a take-over ends the dispute")
		})
	}
}

func TestTheCounterRisesWithEachChangeAndAnIntentIsResumed(t *testing.T) {
	due := func(machine *pb.MachineSpec, membership mark.Membership, phase pb.MarkPhase) *pb.Mark {
		return mark.Expectation{Machine: machine, Membership: membership}.Due(phase)
	}

	same := func(want, got *pb.Mark) {
		t.Helper()
		assert.True(t, proto.Equal(want, got), "want %v, got %v", want, got)
	}

	same(ours(1, mark.Joining), due(known(nil, nil), joining, mark.Held))
	same(ours(2, mark.Held), due(known(ours(1, mark.Joining), nil), member, mark.Held))
	same(nil, due(known(ours(2, mark.Held), nil), member, mark.Held))
	same(nil, due(known(ours(2, mark.Held), nil), debt, mark.Held))
	same(ours(3, mark.Released), due(known(ours(2, mark.Held), nil), debt, mark.Released))
	same(ours(3, mark.Released), due(known(ours(2, mark.Held), ours(3, mark.Released)), member, mark.Released))
	same(ours(4, mark.Held), due(known(ours(2, mark.Held), ours(3, mark.Released)), member, mark.Held))
	assert.EqualValues(t, 3, due(known(ours(2, mark.Held), nil), mark.Membership{Incarnation: "a-1", Joined: 300}, mark.Held).GetCounter())
}

func TestAMarkIsReadBackAndTakesNoKeyOfTheUsers(t *testing.T) {
	values := map[uint8]string{}

	for range 4 {
		key, err := mark.Key(values)
		require.NoError(t, err)
		require.NotContains(t, values, key)
		assert.Nil(t, mark.Find(values))

		values[key] = mark.Encode(ours(7, mark.Released))
		assert.True(t, proto.Equal(ours(7, mark.Released), mark.Find(values)))

		again, err := mark.Key(values)
		require.NoError(t, err)
		assert.Equal(t, key, again)

		values[key] = "the user's"
	}

	_, err := mark.Key(values)
	assert.ErrorContains(t, err, "no free key")
}
