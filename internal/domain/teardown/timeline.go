package teardown

import (
	"slices"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/gen/xslices"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
)

// StepTypes are the resources that stand for steps.
var StepTypes = []resource.Type{
	resources.HookRunType, resources.NodeStepType, resources.StorageFinalizerType, resources.PowerOnType,
	resources.DiskReleaseType, resources.DiskWipeType, resources.MachineResetType,
}

// shortestGap is the least time between two steps that counts as a wait.
const shortestGap = time.Second

func stepOf(res resource.Resource) *pb.Step {
	return res.Spec().(interface{ GetValue() proto.Message }).GetValue().(interface{ GetStep() *pb.Step }).GetStep()
}

// EndOf returns when a teardown saw the last of its steps finish, or went on without a machine. Its report can be written much later,
// as after a restore, and must not seem to say anything of the disks at that time.
func EndOf(started *timestamppb.Timestamp, steps []resource.Resource, debts []*pb.DebtSpec) *timestamppb.Timestamp {
	times := slices.Concat(
		[]*timestamppb.Timestamp{started}, xslices.Map(debts, (*pb.DebtSpec).GetAbandonedAt),
		xslices.Map(steps, func(res resource.Resource) *timestamppb.Timestamp { return stepOf(res).GetFinished() }))

	return slices.MaxFunc(times, func(a, b *timestamppb.Timestamp) int { return a.AsTime().Compare(b.AsTime()) })
}

// Timeline says where the time of a teardown went: to its steps, and to the waits between them.
func Timeline(report *pb.TeardownReportSpec, steps []resource.Resource) []*pb.Span {
	var spans []*pb.Span

	for _, res := range steps {
		if step := stepOf(res); Finished(step) {
			spans = append(spans, &pb.Span{Step: NameOf(res), Machine: resources.MachineOf(res), Started: timestamppb.New(res.Metadata().Created()), Finished: step.Finished})
		}
	}

	return withGaps(report, spans)
}

func withGaps(report *pb.TeardownReportSpec, spans []*pb.Span) []*pb.Span {
	slices.SortStableFunc(spans, func(a, b *pb.Span) int { return a.Started.AsTime().Compare(b.Started.AsTime()) })

	var all []*pb.Span

	reached := report.Started

	skipTo := func(next *timestamppb.Timestamp) {
		if next.AsTime().Sub(reached.AsTime()) >= shortestGap {
			all = append(all, &pb.Span{Step: gapName(report.Request.GetAmendments(), reached.AsTime(), next.AsTime()), Started: reached, Finished: next})
		}
	}

	for _, span := range spans {
		skipTo(span.Started)

		if all = append(all, span); span.Finished.AsTime().After(reached.AsTime()) {
			reached = span.Finished
		}
	}

	skipTo(report.Finished)

	return all
}

// gapName names a time without a step for the operator's word that ended it, if any did.
func gapName(amendments []*pb.Amendment, from, to time.Time) string {
	for _, a := range slices.Backward(amendments) {
		switch at := a.At.AsTime(); {
		case at.Before(from) || at.After(to):
		case a.Resume:
			return "pause"
		case a.Release != "":
			return StepHolds
		case a.Approve:
			return StepApproval
		}
	}

	return "wait"
}
