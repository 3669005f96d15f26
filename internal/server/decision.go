package server

import (
	"context"
	"errors"
	"fmt"

	"github.com/cosi-project/runtime/pkg/safe"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/state/query"
)

var errJoinChanged = errors.New("the machine's wipe on joining has begun or ended since the disk was shown; run the command again")

// The occasions on which a rebind has a disk erased that no plan has shown.
const (
	onJoining  = "on joining"
	inTeardown = "in a teardown"
)

// occasionToErase returns the occasion of a rebind to this drive, if it has one.
func (s *service) occasionToErase(ctx context.Context, owned *pb.OwnedDiskSpec, drive *disk.Drive, named bool) (string, error) {
	if owned.WipeOnJoin {
		return onJoining, nil
	}

	if !isAnother(owned, drive, named) {
		return "", nil
	}

	if due, err := s.isWipeDue(ctx, owned.Machine); err != nil || !due {
		return "", err
	}

	return inTeardown, nil
}

// checkShown lets a rebind have a disk erased at once only if a dry run has said so of that disk. It returns that run's content_digest,
// which names the disk and says nothing of its content. Nor is a path alone enough, since it can come to lead to another disk.
func checkShown(request *pb.RebindDiskRequest, occasion string, chosen *pb.DiskIdentity) (digest string, err error) {
	if occasion != "" {
		digest = occasion + ", " + disk.Describe(chosen)
	}

	switch {
	case request.DryRun:
		return digest, nil
	case digest == "" && request.Path != "" && request.Expect == nil:
		return "", refusal(fmt.Errorf("%s may be another disk than when it was shown; give the identity from a dry run as expect", request.Path))
	case request.ExpectContent == digest:
		return digest, nil
	case digest == "":
		return "", refusal(errors.New("the wipe that the disk was shown for is not due any more; run the command again"))
	default:
		return "", refusal(fmt.Errorf("the disk with %s would be erased at once, which was not shown; run the command again or, in a program, "+
			"give the content_digest of a dry run as expect_content", disk.Describe(chosen)))
	}
}

// findOwed returns an OwnedDisk that an operator's word can still change the fate of.
func (s *service) findOwed(ctx context.Context, id string) (*pb.OwnedDiskSpec, error) {
	res, err := query.Find[*resources.OwnedDisk](ctx, s.state, id)
	if err != nil {
		return nil, err
	}

	if res == nil {
		return nil, status.Errorf(codes.NotFound, "owned disk %q not found; see `cleanslate get owneddisks`", id)
	}

	owned := object.Spec(res)

	request, err := query.OpenRequest(ctx, s.state, owned.Machine)
	if err != nil {
		return nil, err
	}

	if owned.Requested != nil && request.GetWipes() != nil {
		return nil, errWipeEnded(id)
	}

	finished, err := s.hasFinishedWith(ctx, res)
	if finished {
		err = refusal(fmt.Errorf("machine %s has been reset, or is retired or shutting down for that, so disk %s cannot change any more", owned.Machine, id))
	}

	return owned, err
}

func errWipeEnded(id string) error {
	return refusal(fmt.Errorf("the wipe of disk %s has ended; run `cleanslate disk wipe` again", id))
}

// hasFinishedWith tells whether a disk's machine has been reset or retired. That step is removed before the disk, once a debt or a report stands for it.
func (s *service) hasFinishedWith(ctx context.Context, owned *resources.OwnedDisk) (bool, error) {
	r, machine := s.state.NoCopy(), object.Spec(owned).Machine

	reset, err := query.Lookup(ctx, r, resources.NewMachineReset, machine)

	switch {
	case reset.GetRetire():
		// It has no system disk to boot from for another wipe. A wipe that is open all the same can still be written off.
		chain, err := query.LoadChain(ctx, r, query.OnMachine(machine))

		return chain.Wiped(reset.Disks...), err
	case reset != nil || err != nil:
		return teardown.Finished(reset.GetStep()), err
	}

	debt, err := query.Lookup(ctx, r, resources.NewDebt, machine)
	if debt.GetOwed() || err != nil {
		return debt.GetPaid(), err
	}

	node, err := query.Find[*omni.MachineSetNode](ctx, r, machine)
	if node == nil || !object.IsTearingDown(node) {
		return false, err
	}

	for _, id := range []string{resources.IncarnationOf(owned), teardown.MachineTeardownID(node)} {
		if report, err := query.Lookup(ctx, r, resources.NewTeardownReport, id); report != nil || err != nil {
			return report != nil, err
		}
	}

	return false, nil
}

// changeOwned stores a decision on a disk that findOwed has returned, unless it has become too late for that.
func (s *service) changeOwned(ctx context.Context, id string, found *pb.OwnedDiskSpec, change func(*pb.OwnedDiskSpec)) error {
	defer query.ReserveMachine(found.Machine)()

	now, err := s.findOwed(ctx, id)
	if err != nil {
		return err
	}

	if found.WipeOnJoin != now.WipeOnJoin {
		return refusal(errJoinChanged)
	}

	_, err = safe.StateUpdateWithConflicts(ctx, s.state, resources.NewOwnedDisk(id).Metadata(), func(res *resources.OwnedDisk) error {
		change(object.Spec(res))

		return nil
	})

	return err
}
