package teardown

import (
	"context"
	"errors"
	"time"

	"github.com/siderolabs/gen/xslices"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// underWay is a cluster's teardown that has come to the machines' own steps. The zero value stands for a cluster that nothing leaves.
type underWay struct {
	// teardown has the store's own specs, so another pointer is another version.
	teardown teardown.Teardown
	planned  map[string]*pb.MachinePlan
	// workers are those that were last seen unfinished.
	workers map[string]bool
}

func newUnderWay(t teardown.Teardown, unfinished []*pb.MachinePlan) *underWay {
	u := &underWay{teardown: t, workers: map[string]bool{}}
	u.planned = xslices.ToMap(t.Plan.Machines, func(m *pb.MachinePlan) (string, *pb.MachinePlan) { return m.Id, m })

	for _, machine := range unfinished {
		if !machine.ControlPlane {
			u.workers[machine.Id] = true
		}
	}

	return u
}

// advanceChanged reads and moves on only the machines that have changed, and tells whether that was all there is to do. It is while
// any worker is unfinished. That the control planes may begin, or that all is done, only a look at the whole cluster decides.
func (c reconciler) advanceChanged(ctx context.Context, t teardown.Teardown, known *underWay) (done bool, err error) {
	if known == nil || known.teardown != t {
		return false, nil
	}

	// A machine's changes come several at once, and among many machines one run may as well cover those.
	c.Rest = min(time.Duration(len(known.planned))*100*time.Microsecond, 100*time.Millisecond)

	for _, id := range c.Changes.Machines() {
		err = errors.Join(err, c.advanceOne(ctx, known, known.planned[id]))
	}

	if done = err == nil && len(known.workers) > 0; done {
		c.memory.Keep(c.Job, known)
	}

	return done, err
}

func (c reconciler) advanceOne(ctx context.Context, known *underWay, machine *pb.MachinePlan) error {
	if machine == nil {
		return nil
	}

	chain, err := query.LoadChain(ctx, query.NoCopy(c), query.OnMember(c.ID, machine.Id))
	if err != nil {
		return err
	}

	if chain.IsDone(machine) {
		delete(known.workers, machine.Id)

		return nil
	}

	if !machine.ControlPlane {
		known.workers[machine.Id] = true
	}

	if err = c.powerOn(ctx, known.teardown, chain, machine); err != nil {
		return err
	}

	return c.advanceMachine(ctx, known.teardown, machine, chain, false)
}
