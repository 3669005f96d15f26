package main

import (
	"cmp"
	"slices"
	"strconv"

	"cleanslate.dev/cleanslate/internal/domain/teardown"
)

func clusterSteps() string { return stepTable(teardown.ClusterSteps) }
func removalSteps() string { return stepTable(teardown.RemovalSteps) }
func cancelSteps() string  { return stepTable(teardown.CancelSteps) }

func stepTable(steps []teardown.Step) string {
	rows := [][]string{{"#", "Step", "What it does", "Waits for", "Can be skipped", "Only if"}}

	for i, step := range steps {
		skippable, condition := "No", ""

		if step.Skippable {
			skippable = "Yes"
		}

		if step.If != nil {
			condition = step.If.Text
		}

		rows = append(rows, []string{strconv.Itoa(i + 1), code(cmp.Or(step.Name, teardown.HookPrefix+"NAME")), step.Does, step.WaitsFor, skippable, condition})
	}

	if !slices.ContainsFunc(steps, func(step teardown.Step) bool { return step.If != nil }) {
		for i, row := range rows {
			rows[i] = row[:len(row)-1]
		}
	}

	return table(rows...)
}
