package wipe

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/service/record"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// wiping is the DiskWipes of one machine.
type wiping struct {
	*job.Job

	signer *record.Signer
	// cluster is for the log.
	cluster string
	// onMember is set if the wipes are those of a member's WipeRequest. They have no release, and the machine is never rebooted for them.
	onMember bool
}

func (w wiping) change(ctx context.Context, id string, change func(*pb.DiskWipeSpec)) error {
	return step.Change(ctx, w.Job, resources.NewDiskWipe, id, change)
}

// block stores why a wipe does not go on, and returns that.
func (w wiping) block(ctx context.Context, id string, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}

	wipe, err := query.Find[*resources.DiskWipe](ctx, w, id)
	if wipe != nil {
		cause = step.OfferAbandon(wipe, cause)
	}

	if err != nil {
		return err
	}

	if err := w.change(ctx, id, func(s *pb.DiskWipeSpec) { step.Conclude(w.Job, s.Step, nil, cause) }); err != nil {
		return err
	}

	return cause
}

// fail counts a failure that the machine reported, as opposed to one of the connection.
func (w wiping) fail(ctx context.Context, id string, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}

	if err := w.change(ctx, id, func(s *pb.DiskWipeSpec) { s.Failures, s.LastFailure = s.Failures+1, cause.Error() }); err != nil {
		return err
	}

	return w.block(ctx, id, cause)
}

// failUnfinished counts a failure for each of some wipes that has not ended.
func (w wiping) failUnfinished(ctx context.Context, disks []string, cause error) error {
	for _, id := range disks {
		spec, err := query.Lookup(ctx, w, resources.NewDiskWipe, id)
		if err != nil {
			return err
		}

		if spec == nil || teardown.Finished(spec.Step) {
			continue
		}

		if err = w.fail(ctx, id, cause); !errors.Is(err, cause) {
			return err
		}
	}

	return nil
}

// reopen has the release step look at the machine again, and reboot it for any disk that is named as busy.
// On a member it returns the cause, which counts as a failure.
func (w wiping) reopen(ctx context.Context, cause error, busy ...string) error {
	if w.onMember {
		return cause
	}

	if err := job.Change(ctx, w.Job, resources.NewDiskRelease, w.ID, func(s *pb.DiskReleaseSpec) { s.Step, s.Busy = &pb.Step{}, append(s.Busy, busy...) }); err != nil {
		return err
	}

	return wait.DiskReleasing
}

// mustZero tells whether a scan of a disk may no longer find all that it holds, and what it held if that is known. lesser is
// the mechanism that would be used otherwise, and that can take up its own work again.
func (w wiping) mustZero(ctx context.Context, chain teardown.Chain, id string, identity *pb.DiskIdentity, lesser pb.WipeMechanism) (bool, string, error) {
	machine, err := query.Lookup(ctx, query.NoCopy(w), resources.NewMachine, w.ID)
	if mark := disk.UnfinishedWipe(machine, identity); mark != nil || err != nil {
		return true, mark.GetFound(), err
	}

	// An earlier release left no mark.
	found, unlabelled := chain.Releases[w.ID].GetUnlabelled()[id]
	wipe := chain.Wipes[id].Wipe

	return unlabelled || (wipe.Started != nil && wipe.Mechanism != lesser), found, nil
}

func (w wiping) logStart(id string, drive *disk.Drive, mechanism pb.WipeMechanism, from uint64) {
	w.Log().Info("writing to a disk", zap.String("cluster", w.cluster), zap.String("machine", w.ID), zap.String("disk", id),
		zap.Stringer("identity", drive), zap.Stringer("mechanism", mechanism), zap.Uint64("from", from))
}
