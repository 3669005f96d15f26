package inventory

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/infra/panics"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// The pause between two rounds grows from the first to the second while nothing happens, and to the third while they fail.
const (
	shortestPause = time.Second
	longestPause  = 15 * time.Second
	longestRetry  = time.Minute
	// The store commits writes together only if they arrive together.
	parallelNotes = 64
)

// NewPower returns the controller that asks providers about the machines which do not speak for themselves, all in one round.
func NewPower(provider power.Provider) *job.Controller {
	p := &poller{provider: provider, due: map[string]*pb.MachineSpec{}, wake: make(chan struct{}, 1)}

	return job.New(job.Spec{
		Name:       "Power",
		Keys:       []resource.Type{resources.MachineType, resources.PowerOnType, resources.MachineResetType},
		Outputs:    []resource.Type{resources.MachineType},
		Run:        p.enlist,
		Background: p.poll,
	})
}

type poller struct {
	provider power.Provider
	due      map[string]*pb.MachineSpec
	wake     chan struct{}
	mu       sync.Mutex
}

func (p *poller) enlist(ctx context.Context, j *job.Job) error {
	machine, err := query.Lookup(ctx, query.NoCopy(j), resources.NewMachine, j.ID)

	p.mu.Lock()
	defer p.mu.Unlock()

	if delete(p.due, j.ID); power.Due(machine) {
		p.due[j.ID] = machine

		select {
		case p.wake <- struct{}{}:
		default:
		}
	}

	return err
}

func (p *poller) poll(ctx context.Context, j *job.Job) {
	for pause, logged := shortestPause, ""; ctx.Err() == nil; {
		began := j.Now()

		if err := p.round(ctx, j); err != nil && ctx.Err() == nil {
			if err.Error() != logged {
				logged = err.Error()
				j.Log().Warn("asking a provider", zap.Error(err))
			}

			// Whatever happens meanwhile, a provider that throttles is not asked sooner.
			pause = min(2*pause, longestRetry)
			j.Pause(ctx, pause, nil)

			continue
		}

		j.Pause(ctx, max(shortestPause, 2*j.Since(began)), nil)

		select {
		case <-ctx.Done():
		case <-p.wake:
			pause, logged = shortestPause, ""
		case <-j.After(min(pause, longestPause) - shortestPause):
			pause, logged = min(pause*4/3, longestPause), ""
		}
	}
}

func (p *poller) round(ctx context.Context, j *job.Job) error {
	p.mu.Lock()
	due := maps.Clone(p.due)
	p.mu.Unlock()

	if len(due) == 0 {
		return nil
	}

	var instances []string

	for _, id := range slices.Sorted(maps.Keys(due)) {
		instances = append(instances, due[id].ProviderId)
	}

	readings, err := p.provider.Read(ctx, instances)

	var notes errgroup.Group

	notes.SetLimit(parallelNotes)

	for id, asked := range due {
		notes.Go(func() error {
			return panics.Catch(func() error {
				return job.Change(ctx, j, resources.NewMachine, id, func(m *pb.MachineSpec) {
					// A reading from before the machine last answered says nothing of it now.
					if m.ProviderId == asked.ProviderId && m.Sighting == asked.Sighting && m.Mode == asked.Mode {
						power.Note(id, m, readings[m.ProviderId])
					}
				})
			})
		})
	}

	if err := notes.Wait(); err != nil {
		return err
	}

	return err
}
