package reset

import (
	"context"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// followRebinds starts a shutdown over if a disk is wiped again, for which the machine may be started and configured. A retired
// machine has no system disk to take a configuration.
func (r *reset) followRebinds(ctx context.Context, chain teardown.Chain) error {
	rebinds := chain.Rebinds(r.spec.Disks...)

	switch {
	case r.spec.Retire, r.spec.Rebinds != nil && *r.spec.Rebinds == rebinds:
		return nil
	case r.spec.Rebinds == nil && chain.Wiped(r.spec.Disks...):
		return r.change(ctx, func(s *pb.MachineResetSpec) { s.Rebinds = &rebinds })
	}

	return r.change(ctx, func(s *pb.MachineResetSpec) {
		s.Rebinds, s.Seen, s.SeenResult, s.Shutdown = &rebinds, "", pb.StepResult_STEP_RESULT_UNSPECIFIED, nil

		if s.Call != nil {
			s.Call.Attempts = 0 // the resets so far may well have worked
		}
	})
}

// configuredForWipeSince tells whether the release has sent the machine a configuration since the call, to wipe a disk again.
func (r *reset) configuredForWipeSince() bool {
	return r.chain.Releases[r.ID].GetWipeOnlySent().AsTime().After(r.spec.Call.GetSent().AsTime())
}

// checkUnchanged keeps the step from finishing on what it saw before one of its disks was rebound or written off.
func (r *reset) checkUnchanged(ctx context.Context) error {
	now, err := query.LoadChain(ctx, query.NoCopy(r), query.OnMachine(r.ID))
	if err == nil && (!now.Wiped(r.spec.Disks...) || now.Rebinds(r.spec.Disks...) != r.chain.Rebinds(r.spec.Disks...)) {
		return job.ErrAgain
	}

	return err
}
