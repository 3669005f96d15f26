package provision

import (
	"context"
	"maps"
	"slices"

	"github.com/siderolabs/gen/xslices"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/internal/domain/binding"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/state/query"
)

func toWipeOnJoin(state binding.State) []string {
	return xslices.Filter(state.IDs(), func(id string) bool { return state.Owned[id].WipeOnJoin })
}

// dropStaleWipes ends the wipes on joining that a new binding no longer asks for as they were started.
func dropStaleWipes(ctx context.Context, j *job.Job, kept binding.State, result binding.Result) error {
	release, err := query.Lookup(ctx, j, resources.NewDiskRelease, j.ID)
	if err != nil {
		return err
	}

	started, wanted := slices.Sorted(maps.Keys(release.GetDisks())), toWipeOnJoin(result.State)
	if len(started) > 0 && len(result.Problems) == 0 && slices.Equal(started, wanted) && slices.Equal(toWipeOnJoin(kept), wanted) {
		return nil
	}

	if gone, err := step.DestroyWipes(ctx, j, query.OnMachine(j.ID)); !gone {
		if err != nil {
			return err
		}

		return wait.WipeEnding
	}

	return nil
}

// prepare wipes the data that a joining machine's disks came with. It waits for the machine's idle configuration,
// since in maintenance mode nothing frees a disk that LVM holds.
func prepare(ctx context.Context, j *job.Job, member *omni.ClusterMachine, state binding.State) error {
	defer query.ReserveMachine(j.ID)()

	config, err := query.Lookup(ctx, j, resources.NewMachineConfig, j.ID)
	if err != nil {
		return err
	}

	chain, err := query.LoadChain(ctx, j, query.OnMachine(j.ID))
	if err != nil {
		return err
	}

	if config.GetSent() == nil || config.InFlight {
		return nil
	}

	disks := toWipeOnJoin(state)

	if wiped, err := step.Wipe(ctx, j, member, disks, chain); !wiped {
		return err
	}

	err = job.Change(ctx, j, resources.NewDiskBinding, j.ID, func(s *pb.DiskBindingSpec) {
		s.Scans = slices.DeleteFunc(s.Scans, func(scan *pb.DiskScan) bool { return slices.Contains(disks, state.Owner(scan.Identity)) })
	})
	if err != nil {
		return err
	}

	for _, id := range disks {
		if err := job.Change(ctx, j, resources.NewOwnedDisk, id, func(s *pb.OwnedDiskSpec) { s.WipeOnJoin = false }); err != nil {
			return err
		}
	}

	if gone, err := step.DestroyWipes(ctx, j, query.OnMachine(j.ID)); !gone {
		return err
	}

	return job.Change(ctx, j, resources.NewDiskBinding, j.ID, func(s *pb.DiskBindingSpec) { s.Phase = pb.BindingPhase_BINDING_PHASE_READY })
}
