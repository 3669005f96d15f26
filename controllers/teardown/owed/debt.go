package owed

import (
	"cmp"
	context "context"
	"errors"

	"github.com/cosi-project/runtime/pkg/resource"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/ledger"
	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/controllers/teardown/internal/kubestep"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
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
		Reads:    step.Reads,
		Outputs:  append([]resource.Type{resources.DebtType, resources.WipeRecordType}, step.DebtTypes...),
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

	node, nodeErr := query.Find[*omni.MachineSetNode](ctx, j, j.ID)
	member, memberErr := query.Find[*omni.ClusterMachine](ctx, j, j.ID)
	machine, machineErr := query.Lookup(ctx, j, resources.NewMachine, j.ID)
	chain, chainErr := query.LoadChain(ctx, j, query.OnMachine(j.ID))

	// Until the machine has left its cluster, that teardown may still read its steps.
	if err = cmp.Or(nodeErr, memberErr, machineErr, chainErr); err != nil || member != nil || (node != nil && object.IsTearingDown(node)) {
		return err
	}

	change := func(change func(*pb.DebtSpec)) error { return job.Change(ctx, j, resources.NewDebt, j.ID, change) }

	switch {
	case debt.Paid:
	case machine.GetReading().GetState() == power.Gone && !teardown.Closed(debt):
		// An operator's word would not do: it lapses if the machine answers.
		return change(func(s *pb.DebtSpec) { s.InstanceGone = machine.Reading.Detail })
	case !chain.IsReset(j.ID, debt.Disks):
		parent := omni.NewClusterMachine(j.ID)
		parent.Metadata().Labels().Set(resources.LabelMachine, j.ID)
		parent.Metadata().Labels().Set(resources.LabelIncarnation, debt.Incarnation)
		parent.Metadata().Labels().Set(resources.LabelTeardown, teardown.DebtTeardown)

		return step.WipeAndReset(ctx, j, parent, &pb.MachineResetSpec{Disks: debt.Disks, SystemWipe: debt.SystemWipe, SystemVolumes: debt.SystemVolumes}, chain)
	default:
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
			err = job.Wait("its old Node to be deleted: "+err.Error(), "mend the cluster "+debt.Cluster+", or: cleanslate machine write-off "+j.ID)

			return cmp.Or(change(func(s *pb.DebtSpec) { s.Blocker = job.Blocker(s.Blocker, err) }), err)
		}
	}

	return job.Remove(ctx, j, resources.NewDebt(j.ID))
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
