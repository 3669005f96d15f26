package metrics

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/fleet"
)

type census struct {
	blocked                  map[string]bool
	longest                  time.Duration
	teardowns, debtors, owed int
}

func take(ctx context.Context, st state.State) (census, error) {
	teardowns, teardownsErr := fleet.Specs(ctx, st, resources.NewTeardown)
	debts, debtsErr := fleet.Debts(ctx, st)
	steps, stepsErr := fleet.Children(ctx, st, state.WithLabelQuery(resource.LabelExists(resources.LabelTeardown)), slices.Collect(maps.Keys(stepName))...)
	unplanned, unplannedErr := awaitingPlans(ctx, st)

	c := census{teardowns: len(teardowns) + len(unplanned), debtors: len(debts), blocked: map[string]bool{}}

	for _, request := range unplanned {
		c.blocked[request.Metadata().ID()], c.longest = true, max(c.longest, time.Since(request.Metadata().Updated()))
	}

	note := func(teardown string, blocker *pb.Blocker) {
		if blocker != nil && teardowns[teardown] != nil {
			c.blocked[teardown], c.longest = true, max(c.longest, time.Since(blocker.Since.AsTime()))
		}
	}

	for id, teardown := range teardowns {
		note(id, teardown.Blocker)
	}

	for _, step := range steps {
		note(resources.TeardownOf(step), stepOf(step).GetBlocker())
	}

	for _, debt := range debts {
		c.owed += len(debt.Disks)
	}

	return c, cmp.Or(teardownsErr, debtsErr, stepsErr, unplannedErr)
}

// awaitingPlans lists the requests of the teardowns that have no plan yet. Provisioning must let go first, and an upgrade can
// hold that up.
func awaitingPlans(ctx context.Context, st state.State) ([]*resources.TeardownRequest, error) {
	requests, requestsErr := fleet.List[*resources.TeardownRequest](ctx, st)
	planned, plannedErr := fleet.Specs(ctx, st, resources.NewTeardown)
	reported, reportedErr := fleet.Specs(ctx, st, resources.NewTeardownReport)
	lives, livesErr := fleet.Specs(ctx, st, resources.NewIncarnation)
	nodes, nodesErr := fleet.List[*omni.MachineSetNode](ctx, st)

	// The request of a machine that was put back, or that goes with its cluster, counts for nothing.
	asked, due := fleet.ByID(requests), map[string]bool{}

	for _, life := range lives {
		due[life.Id] = true
	}

	for _, node := range nodes {
		due[fleet.TeardownID(node)] = fleet.Leaving(node) && asked[lives[omni.ClusterOf(node)].GetId()] == nil
	}

	return slices.DeleteFunc(requests, func(request *resources.TeardownRequest) bool {
		id := request.Metadata().ID()

		return !due[id] || planned[id] != nil || reported[id] != nil
	}), cmp.Or(requestsErr, plannedErr, reportedErr, livesErr, nodesErr)
}
