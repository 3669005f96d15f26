package teardown

import (
	"fmt"
	"testing"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/gen/xslices"
	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
)

func TestATimelineNamesTheTimeBetweenSteps(t *testing.T) {
	at := func(second int64) *timestamppb.Timestamp { return &timestamppb.Timestamp{Seconds: second} }
	span := func(step string, from, to int64) *pb.Span {
		return &pb.Span{Step: step, Started: at(from), Finished: at(to)}
	}
	report := &pb.TeardownReportSpec{Started: at(0), Finished: at(100), Request: &pb.TeardownRequestSpec{Amendments: []*pb.Amendment{
		{Release: "backup", At: at(9)}, {Pause: true, At: at(25)}, {Resume: true, At: at(59)},
	}}}

	spans := withGaps(report, []*pb.Span{span("reset", 60, 70), span("wipe", 10, 30), span("wipe", 11, 15)})

	assert.Equal(t, []string{"holds 0-10", "wipe 10-30", "wipe 11-15", "pause 30-60", "reset 60-70", "wait 70-100"}, xslices.Map(spans, func(s *pb.Span) string {
		return fmt.Sprintf("%s %d-%d", s.Step, s.Started.Seconds, s.Finished.Seconds)
	}))
}

func TestATeardownEndsWithItsLastStepOrDebtHoweverLateItsReportIs(t *testing.T) {
	at := func(second int64) *timestamppb.Timestamp { return &timestamppb.Timestamp{Seconds: second} }
	reset, open := resources.NewMachineReset("m"), resources.NewPowerOn("m")
	reset.TypedSpec().Value.Step = &pb.Step{Finished: at(20)}
	steps := []resource.Resource{reset, open}

	assert.EqualValues(t, 10, EndOf(at(10), nil, nil).Seconds)
	assert.EqualValues(t, 20, EndOf(at(10), steps, []*pb.DebtSpec{nil, {AbandonedAt: at(15)}}).Seconds)
	assert.EqualValues(t, 30, EndOf(at(10), steps, []*pb.DebtSpec{{AbandonedAt: at(30)}}).Seconds)
}
