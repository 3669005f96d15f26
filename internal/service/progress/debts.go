package progress

import (
	"cmp"
	context "context"
	"maps"
	"slices"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// Debts lists what is owed, by machine.
func Debts(ctx context.Context, r query.Reader) ([]*pb.Owed, error) {
	debts, debtsErr := query.Specs(ctx, r, resources.NewDebt)
	chain, chainErr := query.LoadChain(ctx, r, query.InTeardown(teardown.DebtTeardown))

	var all []*pb.Owed

	err := cmp.Or(debtsErr, chainErr)

	for _, id := range slices.Sorted(maps.Keys(debts)) {
		debt := debts[id]
		if !debt.Owed {
			continue
		}

		machine, machineErr := query.Lookup(ctx, r, resources.NewMachine, id)
		owed := &pb.Owed{Machine: id, Debt: debt, Power: machine.GetPower(), Disks: map[string]*pb.DiskIdentity{}}
		owed.Blocker = cmp.Or(debt.Blocker, chain.Releases[id].GetStep().GetBlocker(), chain.Resets[id].GetStep().GetBlocker())

		for _, disk := range debt.Disks {
			if !debt.Paid && !chain.Wiped(disk) {
				owed.Disks[disk], owed.Blocker = chain.Owned[disk].GetIdentity(), cmp.Or(owed.Blocker, chain.Wipes[disk].GetStep().GetBlocker())
			}
		}

		if power.Unreachable(machine) && !debt.Paid {
			owed.Blocker = &pb.Blocker{WaitsFor: "the machine to answer", WayOut: teardown.WayOutDebt + "; to give up: cleanslate machine write-off " + id, Since: machine.ModeSince}
		}

		if machine.GetDispute() != nil && !debt.Paid {
			owed.Blocker = disputeBlocker(id, machine, wait.WayOutDisputedDebt(id))
		}

		all, err = append(all, owed), cmp.Or(err, machineErr)
	}

	return all, err
}

// disputeBlocker words the dispute that the watcher has found.
func disputeBlocker(id string, machine *pb.MachineSpec, wayOut string) *pb.Blocker {
	return &pb.Blocker{WaitsFor: (&connect.DisputeError{Dispute: machine.Dispute, Machine: id}).WaitsFor(), WayOut: wayOut, Since: machine.ModeSince}
}
