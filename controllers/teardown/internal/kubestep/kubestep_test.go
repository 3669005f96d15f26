package kubestep

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	clocktesting "k8s.io/utils/clock/testing"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
)

func TestAStepEndsUndoneOnlyIfItIsSkippedOrItsPolicyEndsItAtItsTimeout(t *testing.T) {
	t.Parallel()

	created := time.Unix(10000, 0)

	for name, c := range map[string]struct {
		amendment *pb.Amendment
		age       time.Duration
		continues bool
		want      *teardown.Outcome
	}{
		"within its time":         {&pb.Amendment{}, time.Minute, true, nil},
		"past it":                 {&pb.Amendment{}, time.Minute + 1, true, teardown.TimedOut(time.Minute)},
		"past it, and it blocks":  {&pb.Amendment{}, 1000 * time.Hour, false, nil},
		"past it, but resumed":    {&pb.Amendment{Resume: true, At: timestamppb.New(created.Add(time.Hour))}, time.Hour, true, nil},
		"skipped":                 {&pb.Amendment{Skip: "drain", By: "ann"}, 0, false, teardown.Skipped("ann")},
		"another step is skipped": {&pb.Amendment{Skip: "storage", By: "ann"}, 0, false, nil},
	} {
		res := resources.NewNodeStep("t.drain")
		res.Metadata().SetCreated(created)

		s := &Step{
			Job: &job.Job{Clock: clocktesting.NewFakeClock(created.Add(c.age))}, Resource: res, StepName: "drain",
			Teardown: teardown.Teardown{Request: &pb.TeardownRequestSpec{Amendments: []*pb.Amendment{c.amendment}}},
		}

		s.Limit(durationpb.New(time.Minute), c.continues)
		assert.Equal(t, c.want, s.GivenUp(), name)
	}
}
