package server

import (
	"context"
	"time"

	k8swait "k8s.io/apimachinery/pkg/util/wait"

	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// A disk that a sync has declared is bound within this time, unless something is wrong. The plan then says so.
const bindingTime = 10 * time.Second

// awaitBindings keeps a plan that follows a sync at once from sparing the disks that the sync has declared.
func (s *service) awaitBindings(ctx context.Context, name string) error {
	err := k8swait.PollUntilContextTimeout(ctx, 100*time.Millisecond, bindingTime, true, func(ctx context.Context) (bool, error) { return s.isBound(ctx, name) })
	if k8swait.Interrupted(err) {
		return ctx.Err()
	}

	return err
}

// isBound tells whether each member that answers has a binding for what is declared now.
func (s *service) isBound(ctx context.Context, name string) (bool, error) {
	cluster, err := findCluster(ctx, s.state, name)
	if err != nil {
		return false, err
	}

	if deleted, err := query.DeletionRequested(ctx, s.state, cluster); deleted || err != nil {
		return true, err
	}

	members, err := query.Members(ctx, s.state.NoCopy(), cluster)
	if err != nil {
		return false, err
	}

	for _, member := range members {
		machine, err := query.Lookup(ctx, s.state.NoCopy(), resources.NewMachine, member.ID())
		if err != nil {
			return false, err
		}

		bound, err := query.Lookup(ctx, s.state.NoCopy(), resources.NewDiskBinding, member.ID())
		if err != nil {
			return false, err
		}

		debt, err := query.Lookup(ctx, s.state, resources.NewDebt, member.ID())
		if err != nil {
			return false, err
		}

		// A machine is unreachable for a moment while it is imported, or takes a configuration.
		away := power.Unreachable(machine) && s.clock.Since(machine.ModeSince.AsTime()) > bindingTime

		if debt == nil && bound.GetDeclarations() != member.Declarations() && !away && !object.IsTearingDown(member.Node) {
			return false, nil
		}
	}

	return true, nil
}
