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
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/state/query"
)

var errJoinChanged = errors.New("the machine's wipe on joining has begun or ended since the disk was shown; run the command again")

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
	return s.changeOwnedIf(ctx, id, found, func(*pb.OwnedDiskSpec) error { return nil }, change)
}

// changeOwnedIf has a last check made of the disk as it is stored then.
func (s *service) changeOwnedIf(ctx context.Context, id string, found *pb.OwnedDiskSpec, check func(*pb.OwnedDiskSpec) error, change func(*pb.OwnedDiskSpec)) error {
	defer query.ReserveMachine(found.Machine)()

	now, err := s.findOwed(ctx, id)
	if err != nil {
		return err
	}

	if found.WipeOnJoin != now.WipeOnJoin {
		return refusal(errJoinChanged)
	}

	if err = check(now); err != nil {
		return err
	}

	_, err = safe.StateUpdateWithConflicts(ctx, s.state, resources.NewOwnedDisk(id).Metadata(), func(res *resources.OwnedDisk) error {
		change(object.Spec(res))

		return nil
	})

	return err
}
