package fleet

import (
	"slices"
	"strings"

	"cleanslate.dev/cleanslate/api/pb"
)

// An outcome, or a part of it after "; ", starts with one of these if its step ended without having done its work. Reports store them.
const (
	OutcomeNotDone  = "not done: "
	OutcomeSkipped  = "skipped by "
	OutcomeTimedOut = "timed out after "
	OutcomeFailed   = "failed: "
	OutcomeNot      = "NOT "
)

var undoneMarks = []string{OutcomeNotDone, OutcomeSkipped, OutcomeTimedOut, OutcomeFailed, OutcomeNot}

func leftUndone(outcome string) bool {
	for part := range strings.SplitSeq(outcome, "; ") {
		if slices.ContainsFunc(undoneMarks, func(mark string) bool { return strings.HasPrefix(part, mark) }) {
			return true
		}
	}

	return false
}

// Undone names the steps of a report that ended without having done their work. Wipes and abandoned machines have fields of their own.
func Undone(report *pb.TeardownReportSpec) []string {
	var names []string

	note := func(name, outcome string) {
		if leftUndone(outcome) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}

	for _, hook := range report.Hooks {
		note(HookPrefix+hook.Name, hook.Step.GetOutcome())
	}

	for _, step := range report.Steps {
		note(step.Action, step.Step.GetOutcome())
	}

	note(StepStorage, report.StorageOutcome)

	for _, machine := range report.Machines {
		if !machine.Abandoned {
			note(StepReset, machine.Outcome)
		}
	}

	return names
}
