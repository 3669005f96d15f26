package teardown

import (
	"context"
	"slices"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/siderolabs/gen/xslices"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/infra/garbage"
	"cleanslate.dev/cleanslate/internal/infra/kube"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// report gathers what the steps observed, before they are removed.
func (c reconciler) report(ctx context.Context, t teardown.Teardown, chain teardown.Chain) error {
	stored, err := safe.ReaderGetByID[*resources.Teardown](ctx, query.NoCopy(c), t.ID)
	if err != nil {
		return err
	}

	res, storage := job.Inherit(resources.NewTeardownReport(t.ID), stored), chain.Storage[t.ID]

	report := object.Spec(res)
	*report = pb.TeardownReportSpec{
		Cluster: c.ID, Machine: t.Plan.Machine, Request: t.Asked(), Started: timestamppb.New(stored.Metadata().Created()),
		Storage: storage.GetPolicy(), StorageOutcome: storage.GetStep().GetOutcome(), StorageResult: storage.GetStep().GetResult(),
		Volumes: slices.Clone(storage.GetVolumes()), Notes: slices.Clone(storage.GetNotes()),
		Warnings: slices.Clone(t.Plan.Warnings),
	}

	for _, row := range t.Steps() {
		if hook := chain.Hooks[t.StepID(row.Name)]; hook != nil {
			report.Hooks = append(report.Hooks, hook)
		}

		if node := chain.Nodes[t.StepID(row.Name)]; node != nil {
			node = proto.CloneOf(node)
			report.Volumes, node.Volumes = withLatecomers(report.Volumes, node.Volumes), nil
			report.Warnings = append(report.Warnings, xslices.Map(node.Strangers, teardown.WarnOfUnmanagedNode)...)
			report.Steps = append(report.Steps, node)
		}
	}

	for _, machine := range t.Plan.Machines {
		if on := chain.PowerOns[machine.Id].GetStep().GetOutcome(); on != "" {
			report.Notes = append(report.Notes, "machine "+machine.Id+" "+on)
		}

		// The steps of an abandoned machine are no longer the cluster's.
		if chain.Debts[machine.Id].GetOwed() {
			own, err := query.LoadChain(ctx, c, query.OnMachine(machine.Id))
			if err != nil {
				return err
			}

			report.Machines = append(report.Machines, machineReport(machine, own))

			continue
		}

		report.Machines = append(report.Machines, machineReport(machine, chain))

		if chain.Releases[machine.Id].GetWipeOnlySent() != nil {
			report.Notes = append(report.Notes, "machine "+machine.Id+" was in maintenance mode, and had a configuration for the time of its wipe")
		}

		for _, id := range teardown.OwnedIDs(machine) {
			report.Notes = append(report.Notes, chain.Owned[id].GetRebinds()...)
		}
	}

	steps, err := query.Children(ctx, query.NoCopy(c), query.InTeardown(t.ID), teardown.StepTypes...)
	if err != nil {
		return err
	}

	report.Finished = teardown.EndOf(report.Started, steps, xslices.Map(t.Plan.Machines, func(m *pb.MachinePlan) *pb.DebtSpec { return chain.Debts[m.Id] }))
	report.Spans = teardown.Timeline(report, steps)

	c.Log().Info("teardown finished", zap.String("cluster", c.ID), zap.String("machine", t.Plan.Machine), zap.String("teardown", t.ID),
		zap.Strings("undone", teardown.Shortfalls(report)))

	garbage.MakeRoom(len(report.Machines))

	return c.Ensure(ctx, res)
}

// reportForgotten stands for the whole teardown of a cluster that is let go untouched.
func (c reconciler) reportForgotten(ctx context.Context, t teardown.Teardown) error {
	res := job.Inherit(resources.NewTeardownReport(t.ID), c.parent(t.ID, ""))
	*object.Spec(res) = pb.TeardownReportSpec{Cluster: c.ID, Request: t.Request, Started: c.Timestamp(), Finished: c.Timestamp()}

	return c.Ensure(ctx, res)
}

// withLatecomers adds the volumes that the storage step never saw.
func withLatecomers(known, later []*pb.Volume) []*pb.Volume {
	seen := make(map[string]bool, len(known))
	for _, volume := range known {
		seen[volume.Uid] = true
	}

	for _, volume := range later {
		if !seen[volume.Uid] {
			kube.Leave(volume, "it appeared after the storage step")
			known = append(known, volume)
		}
	}

	return known
}

func machineReport(machine *pb.MachinePlan, chain teardown.Chain) *pb.MachineReport {
	reset := chain.Resets[machine.Id]
	report := &pb.MachineReport{
		Id: machine.Id, Hostname: machine.Hostname, ControlPlane: machine.ControlPlane,
		Outcome: reset.GetStep().GetOutcome(), Result: reset.GetStep().GetResult(), Shutdown: reset.GetShutdown(),
	}

	report.SystemWipes = slices.DeleteFunc(slices.Clone(reset.GetSystem().GetWipes()), teardown.IsOpen)

	if debt := chain.Debts[machine.Id]; debt.GetOwed() {
		report.Abandoned, report.Gone, report.Outcome = debt.Gone == "" && debt.Interrupted == "", debt.Gone, teardown.Owing(debt)
		report.Result = pb.StepResult_STEP_RESULT_UNSPECIFIED // the fields that say what is owed stand for it
		report.ResetOwed = debt.Interrupted != ""
	}

	for _, id := range teardown.OwnedIDs(machine) {
		wipe := chain.Wipes[id]
		if !chain.Wiped(id) {
			wipe = &pb.DiskWipeSpec{}
			step.Restart(wipe, id, chain.Owned[id])
			wipe.Wipe.Gone = report.Gone

			if begun := chain.Wipes[id]; begun != nil && begun.Generation == wipe.Generation {
				wipe.Wipe.Bad, wipe.Wipe.NotRechecked = begun.Wipe.Bad, begun.Wipe.NotRechecked
			}
		}

		report.Wipes = append(report.Wipes, wipe.Wipe)
	}

	promised, earlier := teardown.ReplacedWipes(machine, chain)
	report.Wipes, report.Replaced = append(report.Wipes, promised...), earlier

	// `disk rebind` may since have chosen a disk that the plan spared.
	for _, d := range machine.Disks {
		if d.Role == pb.DiskRole_DISK_ROLE_SPARED && !slices.ContainsFunc(report.Wipes, func(w *pb.Wipe) bool { return disk.Matches(d.Identity, w.Identity) }) {
			report.Spared = append(report.Spared, d)
		}
	}

	return report
}
