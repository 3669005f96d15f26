// Package owed takes a machine that a teardown went on without through the rest of its steps, whenever it answers.
package owed

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/ledger"
	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/controllers/teardown/internal/kubestep"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/kube"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/service/record"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// NewController returns the controller that takes an abandoned machine through the rest of the chain, whenever it answers.
func NewController(signer *record.Signer) *job.Controller {
	return job.New(job.Spec{
		Name:     "Debt",
		Keys:     []resource.Type{resources.DebtType, omni.MachineSetNodeType, resources.MachineType, resources.PowerOnType, resources.WipeRequestType},
		Needs:    resources.DebtType,
		Triggers: job.On(job.ItsMachine, step.DebtTypes...),
		Outputs:  append([]resource.Type{resources.DebtType, resources.MachineType, resources.WipeRecordType, resources.PowerOnType}, step.DebtTypes...),
		Run: func(ctx context.Context, j *job.Job) error {
			return payDebt(ctx, j, ledger.Ledger{Job: j, Signer: signer})
		},
	})
}

func payDebt(ctx context.Context, j *job.Job, records ledger.Ledger) error {
	debt, err := query.Lookup(ctx, j, resources.NewDebt, j.ID)
	if !debt.GetOwed() {
		return err
	}

	node, err := query.Find[*omni.MachineSetNode](ctx, j, j.ID)
	if err != nil {
		return err
	}

	member, err := query.Find[*omni.ClusterMachine](ctx, j, j.ID)
	if err != nil {
		return err
	}

	machine, err := query.Lookup(ctx, j, resources.NewMachine, j.ID)
	if err != nil {
		return err
	}

	// A retiring machine takes no rebind from the start of its shutdown on.
	if debt.Retire {
		defer query.ReserveMachine(j.ID)()
	}

	chain, err := query.LoadChain(ctx, j, query.OnMachine(j.ID))
	if err != nil {
		return err
	}

	// Until the machine has left its cluster, that teardown may still read its steps.
	if member != nil || (node != nil && object.IsTearingDown(node)) {
		return nil
	}

	request, err := query.OpenRequest(ctx, j, j.ID)

	// What it was asked for as a member has yet to be put on record.
	if err != nil || (request != nil && !debt.Requested) {
		return err
	}

	change := func(change func(*pb.DebtSpec)) error { return job.Change(ctx, j, resources.NewDebt, j.ID, change) }

	switch {
	case debt.Paid:
	case machine.GetReading().GetState() == power.Gone && !teardown.Closed(debt):
		// An operator's word would not do: it ends if the machine answers.
		return change(func(s *pb.DebtSpec) { s.InstanceGone = machine.Reading.Detail })
	case !chain.IsReset(j.ID, debt.Disks):
		parent := omni.NewClusterMachine(j.ID)
		parent.Metadata().Labels().Set(resources.LabelMachine, j.ID)
		parent.Metadata().Labels().Set(resources.LabelIncarnation, debt.Incarnation)
		parent.Metadata().Labels().Set(resources.LabelTeardown, teardown.DebtTeardown)

		if err = powerOn(ctx, j, parent, machine, chain); err != nil {
			return err
		}

		return step.WipeAndReset(ctx, j, parent, resetOf(debt, request, chain), chain)
	default:
		if err = settle(ctx, j, teardown.Settle(debt, chain.Resets[j.ID].GetStep(), j.Now())); err != nil {
			return err
		}

		// Without this mark, steps that have been cleared would look like steps that have yet to run.
		return change(func(s *pb.DebtSpec) { s.Paid = true })
	}

	if err = records.Settled(ctx, debt); err != nil {
		return err
	}

	if gone, err := step.ClearAll(ctx, j, query.OnMachine(j.ID), step.DiskTypes, []resource.Type{resources.OwnedDiskType, resources.PowerOnType}); !gone {
		return err
	}

	// A machine that was written off may still run its pods.
	if debt.WrittenOffBy == "" && !debt.Requested {
		if err = deleteOldNode(ctx, j, debt); err != nil {
			err = wait.OldNode.Because(err).Try(wait.Advise("repair the cluster "+debt.Cluster), wait.WriteOffMachine(j.ID))

			if err := change(func(s *pb.DebtSpec) { s.Blocker = j.Blocker(s.Blocker, err) }); err != nil {
				return err
			}

			return err
		}
	}

	return job.Remove(ctx, j, resources.NewDebt(j.ID))
}

// A retired machine has nothing left to lose, so its BMC does not wait long for Talos to halt.
const retiredStopTime = 30 * time.Second

// resetOf returns the last step of a debt. A retirement that was called off before any write ends in maintenance mode.
func resetOf(debt *pb.DebtSpec, request *pb.WipeRequestSpec, chain teardown.Chain) *pb.MachineResetSpec {
	reset := &pb.MachineResetSpec{Disks: debt.Disks, SystemWipe: debt.SystemWipe, SystemVolumes: debt.SystemVolumes}

	if debt.Retire && slices.ContainsFunc(debt.Disks, chain.Written) {
		reset.Retire, reset.Seen, reset.ProviderId = true, "retired", request.GetPlan().GetProviderId()
		reset.Policy = &pb.ShutdownPolicy{After: pb.After_AFTER_POWER_OFF, Timeout: durationpb.New(retiredStopTime)}
	}

	return reset
}

// powerOn has a BMC start a machine that is owed a wipe. One that is only to be seen after its reset was meant to be off.
func powerOn(ctx context.Context, j *job.Job, parent resource.Resource, machine *pb.MachineSpec, chain teardown.Chain) error {
	debt, known := chain.Debts[j.ID], chain.PowerOns[j.ID]

	if !power.HasBMC(machine) || !power.Is(machine, power.Stopped) || teardown.Closed(debt) || debt.Interrupted != "" || chain.Resets[j.ID].GetRetire() ||
		(debt.Retire && chain.Wiped(debt.Disks...)) || known.GetStarts() >= step.MaxBoots {
		return nil
	}

	if teardown.Finished(known.GetStep()) {
		return job.Change(ctx, j, resources.NewPowerOn, j.ID, func(s *pb.PowerOnSpec) { s.Step = &pb.Step{} })
	}

	res := resources.NewPowerOn(j.ID)
	object.Spec(res).Step = &pb.Step{}

	return step.Start(ctx, j, res, parent)
}

// settle keeps the end of a debt with its machine, where the report of its teardown finds it.
func settle(ctx context.Context, j *job.Job, end *pb.Settlement) error {
	return job.Change(ctx, j, resources.NewMachine, j.ID, func(m *pb.MachineSpec) {
		if !slices.ContainsFunc(m.Settlements, func(known *pb.Settlement) bool { return proto.Equal(known.AbandonedAt, end.AbandonedAt) }) {
			m.Settlements = append(m.Settlements, end)
		}
	})
}

// deleteOldNode does not wait for a Kubernetes that never came up, since that has no Node.
func deleteOldNode(ctx context.Context, j *job.Job, debt *pb.DebtSpec) error {
	incarnation, err := query.Lookup(ctx, j, resources.NewIncarnation, debt.Cluster)
	if err != nil {
		return err
	}

	err = kubestep.InLivingCluster(ctx, j, debt.Cluster, debt.Incarnation, func(k *kube.Cluster) error {
		nodes, err := k.Nodes(ctx, j.ID)
		if err != nil {
			return err
		}

		return k.DeleteNodes(ctx, nodes)
	})
	if errors.Is(err, kube.ErrUnreachable) && !incarnation.GetCameUp() {
		return nil
	}

	return err
}
