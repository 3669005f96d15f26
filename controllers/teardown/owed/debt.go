// Package owed takes a machine that a teardown went on without through the rest of its steps, whenever it answers.
package owed

import (
	"context"
	"errors"
	"slices"

	"github.com/cosi-project/runtime/pkg/resource"
	"google.golang.org/protobuf/proto"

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
		Keys:     []resource.Type{resources.DebtType, omni.MachineSetNodeType, resources.MachineType},
		Triggers: job.On(job.ItsMachine, step.DebtTypes...),
		Outputs:  append([]resource.Type{resources.DebtType, resources.MachineType, resources.WipeRecordType}, step.DebtTypes...),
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

	chain, err := query.LoadChain(ctx, j, query.OnMachine(j.ID))
	if err != nil {
		return err
	}

	// Until the machine has left its cluster, that teardown may still read its steps.
	if member != nil || (node != nil && object.IsTearingDown(node)) {
		return nil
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

		return step.WipeAndReset(ctx, j, parent, &pb.MachineResetSpec{Disks: debt.Disks, SystemWipe: debt.SystemWipe, SystemVolumes: debt.SystemVolumes}, chain)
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

	if gone, err := step.ClearAll(ctx, j, query.OnMachine(j.ID), step.DiskTypes, []resource.Type{resources.OwnedDiskType}); !gone {
		return err
	}

	// A machine that was written off may still run its pods.
	if debt.WrittenOffBy == "" {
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
