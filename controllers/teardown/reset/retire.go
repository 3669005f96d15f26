package reset

import (
	"context"
	"errors"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/service/connect"
)

// retire has Talos power off a machine whose disks are erased, and that has no BMC or instance. Nothing but its silence follows.
func (s *shutdown) retire(ctx context.Context) (*teardown.Outcome, error) {
	if power.IsOff(s.machine) || (s.spec.Shutdown.GetAsked() != nil && power.Unreachable(s.machine)) {
		if err := s.note(ctx, func(*pb.Shutdown) {}); err != nil {
			return nil, err
		}

		return s.outcome(), nil
	}

	if s.spec.Shutdown.GetAccepted() && s.Since(s.spec.Shutdown.Asked.AsTime()) < step.ResendAfter {
		return nil, s.await(nil)
	}

	node, _, err := job.Dial(ctx, s.Job, s.ID)

	switch unreachable, _ := errors.AsType[*connect.UnreachableError](err); {
	case err != nil && s.spec.Shutdown.GetAsked() != nil:
		return nil, s.await(err)
	case unreachable != nil:
		return nil, unreachable.WaitWith([]*wait.Remedy{wait.ConfirmStopped("its disks are erased, so make sure that it is off, and run", s.ID)})
	case err != nil:
		return nil, err
	}

	defer node.Close()

	if !node.Configured {
		return seenOutcome(s.spec).ButNot("shut down: Talos takes no such request in maintenance mode, and the machine has no BMC"), nil
	}

	if err = s.note(ctx, func(so *pb.Shutdown) { so.Asked = s.Timestamp() }); err != nil {
		return nil, err
	}

	if err = node.Shutdown(ctx); err != nil {
		return nil, err
	}

	if err = s.note(ctx, func(so *pb.Shutdown) { so.Accepted = true }); err != nil {
		return nil, err
	}

	return nil, s.await(nil)
}
