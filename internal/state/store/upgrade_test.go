package store_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/cosi-project/runtime/pkg/state"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/state/store"
	"cleanslate.dev/cleanslate/internal/state/storetest"
)

const (
	done    = pb.StepResult_STEP_RESULT_DONE
	notDone = pb.StepResult_STEP_RESULT_NOT_DONE
)

// reopened writes to a store, and returns it as the next start finds it.
func reopened(t *testing.T, write func(state.State)) state.State {
	dir := t.TempDir()
	open := func() *store.Store {
		st, err := store.OpenFile(t.Context(), filepath.Join(dir, "state.db"), filepath.Join(dir, "state.key"))
		require.NoError(t, err)

		return st
	}

	first := open()
	write(first.View(state.WrapCore).NoSync())
	storetest.Create(t, first, resources.NewMachine("flushes all before it"), &pb.MachineSpec{})
	require.NoError(t, first.Close())

	second := open()

	t.Cleanup(func() { assert.NoError(t, second.Close()) })

	return second
}

// earlierOutcomes has each form of outcome that the release before typed results could store.
var earlierOutcomes = map[pb.StepResult][]string{
	done: {
		"succeeded", "Kubernetes never ran", "Kubernetes was never seen to come up, and does not answer", "there is no machine",
		"the machine has no Node", "cordoned w1", "uncordoned w1", "deleted w1", "its pods have left", "no volume is left attached",
		"no workload has a volume mounted", "only pods of the storage system have a volume mounted: a/b",
		"2 deleted, 1 left", "volumes were not to be deleted: 0 deleted, 1 left", "volumes were not to be deleted, and volumes may be missing from this list (timeout)",
		"member 1f has left, and 2 remain", "member 1f was removed through another control plane, and 2 remain", "it is no member of etcd",
		"was stopped, and came back by itself", "was stopped, and was started through its provider", "was stopped, and did not come back",
		"no disk is left to free", "the disks are free", "the disks are free, after a reboot", "zeroed; Talos's probe finds nothing",
		"never configured, so not reset", "in maintenance mode", "in maintenance mode, its wiped disks still blank",
		"reset, and shut down gracefully; it is stopped (EC2: stopped)", "in maintenance mode; shut down on request; its instance is deleted (EC2: terminated)",
		"in maintenance mode; not stopped within 5m0s, so forced; it is stopped (EC2: stopped)", "found stopped, so not reset; its instance is deleted (EC2: terminated)",
	},
	pb.StepResult_STEP_RESULT_SKIPPED: {
		"skipped by ann", "skipped by ann, while waiting for pod a; failed: b", "skipped by ann: 0 deleted, 1 left", "skipped by ann, and volumes may be missing from this list (timeout)",
	},
	pb.StepResult_STEP_RESULT_TIMED_OUT: {"timed out after 10m0s, while waiting for pod a", "timed out after 10m0s: 1 deleted, 1 left"},
	pb.StepResult_STEP_RESULT_FAILED:    {"failed: BackoffLimitExceeded", "failed: it never started: forbidden", "failed: DeadlineExceeded; skipped by ann"},
	notDone: {
		"not done: the machine was abandoned, and may still run", "not done: each control plane is abandoned or gone", "not done: Kubernetes does not answer",
		"NOT wiped: written off by ann", "NOT wiped: its machine is gone (EC2: terminated)", "NOT wiped or reset: written off by ann", "gone (EC2: terminated)",
		"in maintenance mode; NOT shut down: Talos takes no such request in maintenance mode, and the machine has no provider",
		"reset, and shut down gracefully; it is stopped (ann); NOT deleted: it is no instance that the plan showed",
		"in maintenance mode, its wiped disks still blank; an EPHEMERAL partition is still on sdb (serial B)",
	},
}

func TestAnOutcomeThatWasStoredInWordsGetsItsResultWhereverItIs(t *testing.T) {
	st := reopened(t, func(st state.State) {
		for _, outcomes := range earlierOutcomes {
			for _, text := range outcomes {
				ended := func() *pb.Step { return &pb.Step{Finished: timestamppb.Now(), Outcome: text} }

				storetest.Create(t, st, resources.NewDiskWipe(text), &pb.DiskWipeSpec{Step: ended()})
				storetest.Create(t, st, resources.NewMachineReset(text), &pb.MachineResetSpec{Step: ended(), Seen: text})
				storetest.Create(t, st, resources.NewTeardownReport(text), &pb.TeardownReportSpec{
					StorageOutcome: text, Hooks: []*pb.HookRunSpec{{Step: ended()}}, Steps: []*pb.NodeStepSpec{{Step: ended()}}, Machines: []*pb.MachineReport{{Outcome: text}},
				})
			}
		}
	})

	for want, outcomes := range earlierOutcomes {
		for _, text := range outcomes {
			reset, report := storetest.Get(t, st, resources.NewMachineReset, text), storetest.Get(t, st, resources.NewTeardownReport, text)
			got := []pb.StepResult{
				storetest.Get(t, st, resources.NewDiskWipe, text).Step.Result, reset.Step.Result, reset.SeenResult,
				report.StorageResult, report.Hooks[0].Step.Result, report.Steps[0].Step.Result, report.Machines[0].Result,
			}

			assert.Equal(t, []pb.StepResult{want}, slices.Compact(got), text)
		}
	}
}

func TestAStepThatHasAResultOrGoesOnIsLoadedAsItIs(t *testing.T) {
	steps := map[string]*pb.Step{"typed": {Outcome: "any words", Result: notDone}, "open": {Blocker: &pb.Blocker{WaitsFor: "failed: a"}}, "bare": nil}

	st := reopened(t, func(st state.State) {
		for id, progress := range steps {
			storetest.Create(t, st, resources.NewNodeStep(id), &pb.NodeStepSpec{Step: proto.CloneOf(progress)})
		}
	})

	for id, want := range steps {
		assert.True(t, proto.Equal(want, storetest.Get(t, st, resources.NewNodeStep, id).Step), id)
	}
}

func TestAMachineThatAReportWentOnWithoutIsNeverLoadedAsDone(t *testing.T) {
	const interrupted = "not stopped within 5m0s, so forced; it is stopped (EC2: stopped); the reset stays owed until it is seen in maintenance mode"

	machines := map[string]*pb.MachineReport{
		"abandoned":             {Abandoned: true, Outcome: "abandoned by ann; its wipes and its reset are still owed"},
		"abandoned and left on": {Abandoned: true, Outcome: "abandoned by ann; its wipes and its reset are still owed, and it is NOT shut down or deleted"},
		"written off":           {Abandoned: true, Outcome: "NOT wiped or reset: written off by ann"},
		"gone":                  {Gone: "EC2: terminated", Outcome: "gone (EC2: terminated)"},
		"interrupted":           {ResetOwed: true, Outcome: interrupted},
	}

	st := reopened(t, func(st state.State) {
		for id, machine := range machines {
			storetest.Create(t, st, resources.NewTeardownReport(id), &pb.TeardownReportSpec{Machines: []*pb.MachineReport{proto.CloneOf(machine)}})
		}

		storetest.Create(t, st, resources.NewTeardownReport("earlier"), &pb.TeardownReportSpec{Machines: []*pb.MachineReport{{Outcome: interrupted}}})
	})

	machines["earlier"] = machines["interrupted"] // that release had no field for it

	for id, want := range machines {
		report := storetest.Get(t, st, resources.NewTeardownReport, id)

		assert.True(t, proto.Equal(want, report.Machines[0]), "%s: %s", id, report.Machines[0])
		assert.NotEmpty(t, teardown.Shortfalls(report), id)
	}
}
