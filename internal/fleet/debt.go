package fleet

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/cosi-project/runtime/pkg/resource"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/power"
)

const (
	// DebtTeardown is the teardown that a debt's steps and disks are labelled with. They have no cluster.
	DebtTeardown = "debt"
	// WayOutDebt says how a debt gets paid.
	WayOutDebt = "power it on; if it then has no API, as a worker without its control plane, boot it into maintenance mode"
)

// NewDebt returns a machine's debt to the incarnation that some resource is labelled with.
func NewDebt(machine string, creditor resource.Resource) *resources.Debt {
	debt := resources.NewDebt(machine)
	debt.Metadata().Labels().Set(omni.LabelCluster, omni.ClusterOf(creditor))
	debt.Metadata().Labels().Set(resources.LabelMachine, machine)
	*Value(debt) = pb.DebtSpec{Cluster: omni.ClusterOf(creditor), Incarnation: resources.IncarnationOf(creditor), AbandonedAt: timestamppb.Now()}

	return debt
}

// IsOwed tells whether a step or an OwnedDisk is a debt's.
func IsOwed(res resource.Resource) bool { return resources.TeardownOf(res) == DebtTeardown }

// Closed tells whether a debt ends unpaid.
func Closed(debt *pb.DebtSpec) bool {
	return debt.GetWrittenOffBy() != "" || debt.GetInstanceGone() != ""
}

// Owing words a debt.
func Owing(debt *pb.DebtSpec) string {
	switch {
	case debt.WrittenOffBy != "":
		return "NOT wiped or reset: written off by " + debt.WrittenOffBy
	case debt.Gone != "" || debt.InstanceGone != "":
		return "gone (" + cmp.Or(debt.InstanceGone, debt.Gone) + ")"
	case debt.Interrupted != "":
		return debt.Interrupted + "; the reset stays owed until it is seen in maintenance mode"
	case EndsOff(&pb.ShutdownPolicy{After: debt.After}):
		return "abandoned by " + debt.AbandonedBy + "; its wipes and its reset are still owed, and it is NOT shut down or deleted"
	default:
		return "abandoned by " + debt.AbandonedBy + "; its wipes and its reset are still owed"
	}
}

// WhyNotWiped words a wipe that has not finished.
func WhyNotWiped(wipe *pb.Wipe) string {
	why := "still owed"

	switch {
	case wipe.WrittenOffBy != "":
		why = "written off by " + wipe.WrittenOffBy
	case wipe.Gone != "":
		why = "its machine is gone (" + wipe.Gone + ")"
	case wipe.Failure != "":
		why = wipe.Failure
	case wipe.Disowned != "":
		why = wipe.Disowned
	}

	if len(wipe.Bad) > 0 {
		why += "; " + DescribeBad(wipe)
	}

	return why
}

// Debts lists what is owed, by machine.
func Debts(ctx context.Context, r Reader) ([]*pb.Owed, error) {
	debts, debtsErr := Specs(ctx, r, resources.NewDebt)
	chain, chainErr := LoadChain(ctx, r, InTeardown(DebtTeardown))

	var all []*pb.Owed

	err := cmp.Or(debtsErr, chainErr)

	for _, id := range slices.Sorted(maps.Keys(debts)) {
		debt := debts[id]
		if !debt.Owed {
			continue
		}

		machine, machineErr := Lookup(ctx, r, resources.NewMachine, id)
		owed := &pb.Owed{Machine: id, Debt: debt, Power: machine.GetPower(), Disks: map[string]*pb.DiskIdentity{}}
		owed.Blocker = cmp.Or(debt.Blocker, chain.Releases[id].GetStep().GetBlocker(), chain.Resets[id].GetStep().GetBlocker())

		for _, disk := range debt.Disks {
			if !debt.Paid && !chain.Wiped(disk) {
				owed.Disks[disk], owed.Blocker = chain.Owned[disk].GetIdentity(), cmp.Or(owed.Blocker, chain.Wipes[disk].GetStep().GetBlocker())
			}
		}

		if power.Silent(machine) && !debt.Paid {
			owed.Blocker = &pb.Blocker{WaitsFor: "the machine to answer", WayOut: WayOutDebt + "; to give up: cleanslate machine write-off " + id, Since: machine.ModeSince}
		}

		if machine.GetDispute() != nil && !debt.Paid {
			owed.Blocker = disputeBlocker(id, machine, wayOutDisputedDebt(id))
		}

		all, err = append(all, owed), cmp.Or(err, machineErr)
	}

	return all, err
}
