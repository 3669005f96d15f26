package teardown_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/siderolabs/gen/xslices"
	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
)

func TestAReportClaimsOfADebtOnlyWhatIsOnRecord(t *testing.T) {
	strong, other := &pb.DiskIdentity{Serial: "B", Size: 1}, &pb.DiskIdentity{Serial: "NEW", Size: 1}
	weak := &pb.DiskIdentity{BusPath: "/slot", Size: 1}
	paid, writtenOff := &pb.Settlement{Complete: true}, &pb.Settlement{WrittenOffBy: "ann"}

	wiped := func(identity *pb.DiskIdentity) *pb.Wipe {
		return &pb.Wipe{OwnedDisk: "d", Identity: identity, Record: "wiped", Finished: timestamppb.Now()}
	}
	replaced := func(identity *pb.DiskIdentity) *pb.Wipe {
		return &pb.Wipe{OwnedDisk: "d", Identity: identity, Record: "replaced", Disowned: "replaced"}
	}
	givenUp := &pb.Wipe{OwnedDisk: "d", Identity: strong, Record: "off", WrittenOffBy: "ann"}

	for name, c := range map[string]struct {
		owed     *pb.DiskIdentity
		since    teardown.Aftermath
		want     []string
		complete bool
	}{
		"still owed":                       {since: teardown.Aftermath{Open: true, ToWipe: []string{"d"}}, want: []string{"still owed"}},
		"wiped, and the reset is owed":     {since: teardown.Aftermath{Open: true, Wipes: []*pb.Wipe{wiped(strong)}}, want: []string{"wiped"}},
		"wiped, and to be wiped again":     {since: teardown.Aftermath{Open: true, ToWipe: []string{"d"}, Wipes: []*pb.Wipe{wiped(strong)}}, want: []string{"still owed"}},
		"wiped and reset":                  {since: teardown.Aftermath{Settlement: paid, Wipes: []*pb.Wipe{wiped(strong)}}, want: []string{"wiped"}, complete: true},
		"wiped, and its reset written off": {since: teardown.Aftermath{Settlement: writtenOff, Wipes: []*pb.Wipe{wiped(strong)}}, want: []string{"wiped"}},
		"wiped, with no word of the reset": {since: teardown.Aftermath{Wipes: []*pb.Wipe{wiped(strong)}}, want: []string{"wiped"}},
		"written off":                      {since: teardown.Aftermath{Settlement: writtenOff, Wipes: []*pb.Wipe{givenUp}}, want: []string{"written off by ann"}},
		"written off a moment ago":         {since: teardown.Aftermath{Settlement: writtenOff}, want: []string{"written off by ann"}},
		"written off after its wipe":       {since: teardown.Aftermath{Settlement: paid, Wipes: []*pb.Wipe{wiped(strong), givenUp}}, want: []string{"written off by ann"}},
		"reset, with no record":            {since: teardown.Aftermath{Settlement: paid}, want: []string{"its machine's debt has ended without a record of its wipe"}},
		"replaced":                         {since: teardown.Aftermath{Settlement: paid, Wipes: []*pb.Wipe{replaced(strong), wiped(other)}}, want: []string{"replaced", "wiped"}},
		"replaced in its slot":             {owed: weak, since: teardown.Aftermath{Settlement: paid, Wipes: []*pb.Wipe{replaced(weak), wiped(weak)}}, want: []string{"replaced", "wiped"}},
	} {
		t.Run(name, func(t *testing.T) {
			stored := &pb.MachineReport{Id: "m", Abandoned: true, Wipes: []*pb.Wipe{{OwnedDisk: "d", Identity: cmp.Or(c.owed, strong)}}}
			before := proto.CloneOf(stored)
			current := teardown.Current(stored, c.since)

			assert.Equal(t, c.want, xslices.Map(current.Wipes, func(w *pb.Wipe) string {
				if w.Finished != nil {
					return "wiped"
				}

				return teardown.WhyNotWiped(w)
			}))
			assert.Equal(t, c.since.Open, current.Abandoned)
			assert.Equal(t, c.complete, len(teardown.Shortfalls(&pb.TeardownReportSpec{Machines: []*pb.MachineReport{current}})) == 0)
			assert.True(t, proto.Equal(before, stored))
		})
	}
}

func TestADebtIsSettledInFullOnlyIfItsMachineEndsAsPlanned(t *testing.T) {
	done := &pb.Step{Result: pb.StepResult_STEP_RESULT_DONE}

	for name, c := range map[string]struct {
		debt  *pb.DebtSpec
		reset *pb.Step
		want  bool
	}{
		"reset":                 {&pb.DebtSpec{}, done, true},
		"reset in part":         {&pb.DebtSpec{}, &pb.Step{Result: pb.StepResult_STEP_RESULT_NOT_DONE}, false},
		"written off":           {&pb.DebtSpec{WrittenOffBy: "ann"}, done, false},
		"gone":                  {&pb.DebtSpec{InstanceGone: "terminated"}, done, false},
		"it was to be deleted":  {&pb.DebtSpec{After: pb.After_AFTER_DELETE_INSTANCE}, done, false},
		"it was to be shut off": {&pb.DebtSpec{After: pb.After_AFTER_POWER_OFF}, done, false},
	} {
		assert.Equal(t, c.want, teardown.Settle(c.debt, c.reset, time.Time{}).Complete, name)
	}
}
