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
	"cleanslate.dev/cleanslate/internal/fleet"
	"cleanslate.dev/cleanslate/internal/power"
	"cleanslate.dev/cleanslate/internal/store"
	"cleanslate.dev/cleanslate/internal/talos"
)

var errSightLost = errors.New("the machine to be seen again")

// NewWatcher returns the controller that holds a watch on each machine, and stores what it sees.
func NewWatcher() *job.Controller {
	return job.New(job.Spec{
		Name:    "MachineWatcher",
		Keys:    []resource.Type{resources.MachineType, resources.MachineConfigType, omni.ClusterMachineType},
		Reads:   append([]resource.Type{resources.DiskBindingType}, fleet.DialReads...),
		Outputs: []resource.Type{resources.MachineType},
		Run:     watch,
	})
}

func watch(ctx context.Context, j *job.Job) error {
	node, err := fleet.Dial(ctx, j, j.ID)
	if _, silent := errors.AsType[*fleet.UnreachableError](err); silent && ctx.Err() == nil {
		return cmp.Or(job.Change(ctx, j, resources.NewMachine, j.ID, func(m *pb.MachineSpec) {
			setMode(m, pb.MachineMode_MACHINE_MODE_UNREACHABLE)
			m.Stage, m.Ready, m.UnmetConditions = "", false, nil

			power.Judge(m)
		}), err)
	}

	if err != nil {
		return err
	}

	defer node.Close()
	defer node.Share()()

	return follow(ctx, j, node)
}

func follow(ctx context.Context, j *job.Job, node *talos.Node) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	changes, err := node.Watch(ctx)
	if err != nil {
		return err
	}

	settled, err := isSettledMember(ctx, j, node)
	if err != nil {
		return err
	}

	seen, err := observeBoot(ctx, node)
	if err != nil {
		return err
	}

	changes.Take() // the first look is at everything

	for sightings, changed := uint64(1), talos.AllAspects; changed != 0; sightings, changed = 0, changes.Next() {
		began := time.Now()

		if err = observe(ctx, node, changed, seen); err != nil {
			return err
		}

		// The API of maintenance mode can outlive the mode for a moment.
		if !node.Configured && (seen.Stage == talos.StageBooting || seen.Stage == talos.StageRunning) {
			return errSightLost
		}

		var moved bool

		err = job.Change(ctx, j, resources.NewMachine, j.ID, func(m *pb.MachineSpec) {
			// `machine add` has given it another address, which this connection's must not replace.
			if moved = sightings == 0 && fleet.Address(m) != node.Address; moved {
				return
			}

			record(m, node, seen)
			m.Sighting, m.Restored = m.Sighting+sightings, m.Restored && !settled
		})
		if err != nil {
			return err
		}

		if moved {
			break
		}

		seen.Disks = nil

		// Changes come in bursts, and the busier the server is, the more of them one look covers.
		job.Sleep(ctx, min(2*time.Since(began), time.Second), nil)
	}

	return job.ErrAgain
}

// isSettledMember tells whether a machine has its cluster's credentials, with no wipe pending but that of a teardown.
func isSettledMember(ctx context.Context, j *job.Job, node *talos.Node) (bool, error) {
	ctx = store.Shared(ctx)

	binding, bindingErr := fleet.Lookup(ctx, j, resources.NewDiskBinding, j.ID)
	debt, debtErr := fleet.Lookup(ctx, j, resources.NewDebt, j.ID)

	return node.Configured && binding.GetPhase() == pb.BindingPhase_BINDING_PHASE_READY && debt == nil, cmp.Or(bindingErr, debtErr)
}
