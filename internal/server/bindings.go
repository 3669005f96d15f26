package server

import (
	"context"
	"time"

	k8swait "k8s.io/apimachinery/pkg/util/wait"

	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/fleet"
	"cleanslate.dev/cleanslate/internal/power"
	"cleanslate.dev/cleanslate/internal/store"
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

	if doomed, err := fleet.Doomed(ctx, s.state, cluster); doomed || err != nil {
		return true, err
	}

	members, err := fleet.Members(store.Shared(ctx), s.state, cluster)
	if err != nil {
		return false, err
	}

	for _, member := range members {
		machine, err := fleet.Lookup(store.Shared(ctx), s.state, resources.NewMachine, member.ID())
		if err != nil {
			return false, err
		}

		bound, err := fleet.Lookup(store.Shared(ctx), s.state, resources.NewDiskBinding, member.ID())
		if err != nil {
			return false, err
		}

		debt, err := fleet.Lookup(ctx, s.state, resources.NewDebt, member.ID())
		if err != nil {
			return false, err
		}

		if debt == nil && bound.GetDeclarations() != member.Declarations() && !power.Silent(machine) && !fleet.Leaving(member.Node) {
			return false, nil
		}
	}

	return true, nil
}
