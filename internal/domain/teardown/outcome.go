package teardown

import (
	"strings"
	"time"

	"cleanslate.dev/cleanslate/api/pb"
)

// Outcome is how a step has ended. A step that goes on has none.
type Outcome struct {
	// Detail is what was observed, for people.
	Detail string
	Result pb.StepResult
}

// Done is the outcome of a step that did its work, or had none.
func Done(detail string) *Outcome {
	return &Outcome{Result: pb.StepResult_STEP_RESULT_DONE, Detail: detail}
}

// NotDone is the outcome of a step that could not do its work.
func NotDone(why string) *Outcome {
	return &Outcome{Result: pb.StepResult_STEP_RESULT_NOT_DONE, Detail: "not done: " + why}
}

// Skipped is the outcome of a step that an operator gave up on.
func Skipped(by string) *Outcome {
	return &Outcome{Result: pb.StepResult_STEP_RESULT_SKIPPED, Detail: "skipped by " + by}
}

// TimedOut is the outcome of a step that the policy ends after a time.
func TimedOut(after time.Duration) *Outcome {
	return &Outcome{Result: pb.StepResult_STEP_RESULT_TIMED_OUT, Detail: "timed out after " + after.String()}
}

// Failed is the outcome of a hook that did not succeed.
func Failed(why string) *Outcome {
	return &Outcome{Result: pb.StepResult_STEP_RESULT_FAILED, Detail: "failed: " + why}
}

// And adds something else that was observed.
func (o Outcome) And(detail string) *Outcome {
	o.Detail = strings.TrimPrefix(o.Detail+"; "+detail, "; ")

	return &o
}

// ButNot adds a part of the work that was not done, such as "deleted: there is no instance".
func (o Outcome) ButNot(what string) *Outcome {
	o.Result = pb.StepResult_STEP_RESULT_NOT_DONE

	return o.And("NOT " + what)
}

// LeftUndone tells whether a step has ended without having done all its work.
func LeftUndone(result pb.StepResult) bool {
	return result != pb.StepResult_STEP_RESULT_UNSPECIFIED && result != pb.StepResult_STEP_RESULT_DONE
}
