package reset

import (
	"context"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/state/query"
)

func (r *reset) rebinds(chain teardown.Chain) (count uint32) {
	for _, id := range r.spec.Disks {
		count += chain.Owned[id].GetGeneration()
	}

	return count
}

// followRebinds starts a shutdown over if a disk is wiped again, for which the machine may be started and configured. A retired
// machine has no system disk to take a configuration.
func (r *reset) followRebinds(ctx context.Context, chain teardown.Chain) error {
	rebinds := r.rebinds(chain)
	if rebinds == r.spec.Rebinds || r.spec.Retire {
		return nil
	}

	return r.change(ctx, func(s *pb.MachineResetSpec) {
		s.Rebinds, s.Seen, s.SeenResult, s.Shutdown = rebinds, "", pb.StepResult_STEP_RESULT_UNSPECIFIED, nil
	})
}

// configuredForWipeSince tells whether the release has sent the machine a configuration since the call, to wipe a disk again.
func (r *reset) configuredForWipeSince() bool {
	return r.chain.Releases[r.ID].GetWipeOnlySent().AsTime().After(r.spec.Call.GetSent().AsTime())
}

// checkUnchanged keeps the step from finishing on what it saw before one of its disks was rebound or written off.
func (r *reset) checkUnchanged(ctx context.Context) error {
	now, err := query.LoadChain(ctx, query.NoCopy(r), query.OnMachine(r.ID))
	if err == nil && (!now.Wiped(r.spec.Disks...) || r.rebinds(now) != r.rebinds(r.chain)) {
		return job.ErrAgain
	}

	return err
}
