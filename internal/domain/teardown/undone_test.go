package teardown_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
)

func TestEachBrokenPromiseOfAPlanIsAShortfall(t *testing.T) {
	t.Parallel()

	whole := func() *pb.TeardownReportSpec {
		return &pb.TeardownReportSpec{
			StorageOutcome: "released", Hooks: []*pb.HookRunSpec{{Name: "save", Step: &pb.Step{Outcome: "succeeded"}}},
			Steps: []*pb.NodeStepSpec{{Action: teardown.StepDrain, Step: &pb.Step{Outcome: "its pods have left"}}},
			Machines: []*pb.MachineReport{{
				Id: "m", Outcome: "in maintenance mode", Wipes: []*pb.Wipe{{Identity: &pb.DiskIdentity{Serial: "B"}, Finished: timestamppb.Now()}},
				Replaced: []*pb.Wipe{{Identity: &pb.DiskIdentity{Serial: "replaced before the plan"}}},
			}},
		}
	}

	assert.Empty(t, teardown.Shortfalls(whole()))

	undrained := whole()
	undrained.Steps[0].Step.Result = pb.StepResult_STEP_RESULT_NOT_DONE

	assert.Equal(t, []string{"the step drain"}, teardown.Shortfalls(undrained))

	undrained.Request = &pb.TeardownRequestSpec{KubernetesUnreachable: true}

	assert.Empty(t, teardown.Shortfalls(undrained), "the plan showed that")

	for _, c := range []struct {
		spoil func(*pb.TeardownReportSpec)
		want  string
	}{
		{func(r *pb.TeardownReportSpec) { r.StorageResult = pb.StepResult_STEP_RESULT_SKIPPED }, "the step storage"},
		{func(r *pb.TeardownReportSpec) { r.Steps[0].Step.Result = pb.StepResult_STEP_RESULT_TIMED_OUT }, "the step drain"},
		{func(r *pb.TeardownReportSpec) { r.Hooks[0].Step.Result = pb.StepResult_STEP_RESULT_FAILED }, "the step hook-save"},
		{func(r *pb.TeardownReportSpec) { r.Machines[0].Result = pb.StepResult_STEP_RESULT_NOT_DONE }, "the step reset"},
		{func(r *pb.TeardownReportSpec) { r.Machines[0].Wipes[0].Finished = nil }, "the wipe of the disk with serial B"},
		{func(r *pb.TeardownReportSpec) { r.Machines[0].Wipes[0].NotRechecked = 1 }, "the last read-back of the disk with serial B"},
		{func(r *pb.TeardownReportSpec) { r.Machines[0].Abandoned = true }, "the reset of machine m"},
		{func(r *pb.TeardownReportSpec) { r.Machines[0].Gone = "terminated" }, "the reset of machine m"},
		{func(r *pb.TeardownReportSpec) { r.Machines[0].ResetOwed = true }, "the reset of machine m"},
	} {
		report := whole()
		report.Request = undrained.Request
		c.spoil(report)
		assert.Equal(t, []string{c.want}, teardown.Shortfalls(report))
	}
}
