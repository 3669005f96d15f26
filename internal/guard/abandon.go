package guard

import (
	"cmp"
	"context"
	"errors"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/auth"
	"cleanslate.dev/cleanslate/internal/fleet"
	"cleanslate.dev/cleanslate/internal/power"
)

// abandon stores that no teardown is to wait for a silent member. omnictl says so before it starts one.
func (g *Guard) abandon(ctx context.Context, id string) error {
	machine, machineErr := fleet.Lookup(ctx, g.state, resources.NewMachine, id)
	member, memberErr := fleet.Find[*omni.ClusterMachine](ctx, g.state, id)
	known, knownErr := fleet.Lookup(ctx, g.state, resources.NewDebt, id)

	switch err := cmp.Or(machineErr, memberErr, knownErr); {
	case err != nil || known != nil:
		return err
	case member == nil:
		return errors.New("deleting a Link abandons a member of a cluster, and this machine is none")
	case !power.Silent(machine) && !machine.GetRestored():
		return errors.New("the machine answers, so it cannot be abandoned; remove it without force, and it is wiped as declared")
	}

	debt := fleet.NewDebt(id, member)
	fleet.Value(debt).AbandonedBy = auth.Caller(ctx)

	return g.state.Create(ctx, debt)
}
