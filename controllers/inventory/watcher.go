// Package inventory registers machines and keeps what is known of them up to date.
package inventory

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/mark"
	"cleanslate.dev/cleanslate/internal/infra/panics"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/queue"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/state/query"
)

var errContactLost = errors.New("the machine to be seen again")

const (
	// So many machines are read at once.
	looksAtOnce = 64
	// A new watch is a new sighting, across which a disk without a serial is harder to follow. So one that stands is kept for this many dials.
	maxDials = 3
)

// NewWatcher returns the controller that holds a watch on each machine, and stores what it sees. The holder is what this
// server calls itself in its marks.
func NewWatcher(holder string) *job.Controller {
	looks := queue.New(looksAtOnce)

	var boots job.Memory[watchedBoot]

	return job.New(job.Spec{
		Name:    "MachineWatcher",
		Keys:    []resource.Type{resources.MachineType, resources.MachineConfigType, omni.ClusterMachineType, resources.MachineResetType},
		Outputs: []resource.Type{resources.MachineType},
		Run: func(ctx context.Context, j *job.Job) error {
			w := &watcher{Job: j, holder: holder, looks: looks, watchedBoot: cmp.Or(boots.Take(j), &watchedBoot{end: func() {}})}

			// After a panic too, the next run starts with a new watch.
			err := panics.Catch(func() error { return w.run(ctx) })
			if err != nil || w.changes == nil {
				w.end()
			} else {
				boots.Keep(j, w.watchedBoot)
			}

			return err
		},
	})
}

// watchedBoot is all that a machine takes between two looks: no goroutine, and no connection but the watch's.
type watchedBoot struct {
	// changes is nil for a machine that is not registered.
	changes *talos.Watch
	end     func()
	seen    *observation
	// dialledAt is the sighting that the machine had when it was dialled.
	dialledAt uint64
	settled   bool
}

// watcher is one run.
type watcher struct {
	*job.Job
	*watchedBoot

	holder string
	looks  *queue.Queue
}

func (w *watcher) run(ctx context.Context) error {
	changed := talos.AllAspects

	if w.changes != nil {
		changed = takeChanges(ctx, w.Job, w.changes)

		switch machine, err := query.Lookup(ctx, query.Latest(w), resources.NewMachine, w.ID); {
		case machine == nil || w.changes.HasEnded():
			return cmp.Or(err, job.ErrAgain)
		case changed == 0:
			return nil
		}
	}

	turn, leave := w.looks.Enter(ctx)
	began := w.Now()
	err := w.look(turn, changed)

	// Changes come in bursts, and the busier the server is, the more of them one look covers.
	if leave(); err == nil && w.changes != nil {
		w.Pause(ctx, min(2*w.Since(began), time.Second), nil)
	}

	return err
}

func (w *watcher) look(ctx context.Context, changed talos.Aspect) error {
	if w.changes == nil {
		return w.begin(ctx)
	}

	node, err := w.changes.Dial(ctx)

	for dials := 1; err != nil; dials++ {
		if dials == maxDials {
			return err
		}

		select {
		case <-w.changes.Ended():
			return job.ErrAgain
		case <-w.After(time.Second):
			node, err = w.changes.Dial(ctx)
		}
	}

	defer node.Close()

	return w.read(ctx, node, changed|w.changes.Take(), 0)
}

// begin opens the watch, and reads everything.
func (w *watcher) begin(ctx context.Context) error {
	before, err := query.Lookup(ctx, query.NoCopy(w), resources.NewMachine, w.ID)
	if before == nil {
		return err
	}

	node, err := connect.Dial(ctx, w.Job, w.ID)
	if err != nil {
		return miss(ctx, w.Job, w.holder, before, err)
	}

	defer node.Close()

	life, end := context.WithCancel(ctx)
	withdraw := node.Share()
	context.AfterFunc(life, withdraw) // for the server's end

	w.dialledAt, w.end = before.Sighting, func() {
		end()
		withdraw()
	}

	// An end that a failed run brings about is no news, and would cut short the pause before the next.
	wake := w.Wake

	w.changes, err = node.Watch(life, func() {
		if life.Err() == nil {
			wake()
		}
	})
	if err != nil {
		return err
	}

	if w.settled, err = isSettledMember(ctx, w.Job, node); err != nil {
		return err
	}

	if w.seen, err = observeBoot(ctx, node); err != nil {
		return err
	}

	w.changes.Take()

	return w.read(ctx, node, talos.AllAspects, 1)
}

// miss stores that a machine is unreachable or in dispute, and keeps all else that is known of it. It passes the cause on.
func miss(ctx context.Context, j *job.Job, holder string, before *pb.MachineSpec, cause error) error {
	_, unreachable := errors.AsType[*connect.UnreachableError](cause)
	disputed, inDispute := errors.AsType[*connect.DisputeError](cause)

	if ctx.Err() != nil || (!unreachable && !inDispute) {
		return cause
	}

	if err := job.Change(ctx, j, resources.NewMachine, j.ID, func(m *pb.MachineSpec) {
		// `machine add` has seen the machine since, and may have settled the dispute.
		if before != nil && m.Sighting != before.Sighting {
			return
		}

		setMode(m, pb.MachineMode_MACHINE_MODE_UNREACHABLE, j.Now())
		m.Stage, m.Ready, m.UnmetConditions, m.Dispute = "", false, nil, nil

		if inDispute {
			m.Dispute, m.Claim = disputed.Dispute, mark.ClaimOf(m)
			m.Claim.Holder = holder
		}

		power.Judge(m)
	}); err != nil {
		return err
	}

	return cause
}

// read stores what has changed. The first look of a watch counts as a sighting.
func (w *watcher) read(ctx context.Context, node *talos.Node, changed talos.Aspect, sightings uint64) (err error) {
	if err = observe(ctx, node, changed, w.seen); err != nil {
		return err
	}

	// The API of maintenance mode can outlive the mode for a moment.
	if !node.Configured && (w.seen.Stage == talos.StageBooting || w.seen.Stage == talos.StageRunning) {
		return errContactLost
	}

	var moved bool

	note := func(m *pb.MachineSpec) {
		// `machine add` has given it another address, which this connection's must not replace.
		if moved = (sightings == 0 || m.Sighting != w.dialledAt) && connect.Address(m) != node.Address; moved {
			return
		}

		record(m, node, w.seen, w.Now())
		m.Sighting, m.Restored = m.Sighting+sightings, m.Restored && !w.settled
	}

	if changed&(talos.AspectDisks|talos.AspectMeta) != 0 {
		err = accept(ctx, w.Job, node, w.holder, w.seen.Disks, note)
	} else {
		err = job.Change(ctx, w.Job, resources.NewMachine, w.ID, note)
	}

	if w.seen.Disks = nil; err == nil && moved {
		return job.ErrAgain
	}

	return err
}

// accept notes what was seen only if the machine is still what the state takes it for, and has its claim follow.
func accept(ctx context.Context, j *job.Job, node *talos.Node, holder string, disks []*pb.Disk, note func(*pb.MachineSpec)) error {
	for accepted := false; !accepted; disks = nil {
		found, err := connect.Examine(ctx, j, node, disks)
		if err != nil {
			return err
		}

		if found.Dispute != nil {
			return miss(ctx, j, holder, found.Expected.Machine, connect.NewDisputeError(ctx, j, j.ID, found.Dispute))
		}

		err = job.Change(ctx, j, resources.NewMachine, j.ID, func(m *pb.MachineSpec) {
			if accepted = found.Accept(m); accepted {
				m.Claim.Holder = holder

				note(m)
			}
		})
		if err != nil {
			return err
		}
	}

	return nil
}

// isSettledMember tells whether a machine has its cluster's credentials, with no wipe pending but that of a teardown.
func isSettledMember(ctx context.Context, j *job.Job, node *talos.Node) (bool, error) {
	binding, err := query.Lookup(ctx, query.NoCopy(j), resources.NewDiskBinding, j.ID)
	if err != nil {
		return false, err
	}

	debt, err := query.Lookup(ctx, query.NoCopy(j), resources.NewDebt, j.ID)
	if err != nil {
		return false, err
	}

	return node.Configured && binding.GetPhase() == pb.BindingPhase_BINDING_PHASE_READY && debt == nil, nil
}
