package admission

import (
	"context"
	"errors"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/service/auth"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// abandon stores that no teardown is to wait for an unreachable member. omnictl says so before it starts one.
func (g *Guard) abandon(ctx context.Context, id string) error {
	machine, err := query.Lookup(ctx, g.state, resources.NewMachine, id)
	if err != nil {
		return err
	}

	member, err := query.Find[*omni.ClusterMachine](ctx, g.state, id)
	if err != nil {
		return err
	}

	known, err := query.Lookup(ctx, g.state, resources.NewDebt, id)
	if err != nil {
		return err
	}

	switch {
	case known != nil:
		return nil
	case member == nil:
		return errors.New("deleting a Link abandons a member of a cluster, and this machine is none")
	case !power.Unreachable(machine) && !machine.GetRestored():
		return errors.New("the machine answers, so it cannot be abandoned; remove it without force, and it is wiped as declared")
	}

	debt := teardown.NewDebt(id, member, g.clock.Now())
	object.Spec(debt).AbandonedBy = auth.Caller(ctx)

	return g.state.Create(ctx, debt)
}
