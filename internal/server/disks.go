package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/binding"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/limit"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/policy"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/wipeagent"
	"cleanslate.dev/cleanslate/internal/service/auth"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/service/progress"
	"cleanslate.dev/cleanslate/internal/state/query"
)

func (s *service) ListDisks(ctx context.Context, request *pb.ListDisksRequest) (*pb.ListDisksResponse, error) {
	id := object.CanonicalID(request.Machine)

	drives, stale, err := connect.Drives(ctx, s.state, id)
	if state.IsNotFoundError(err) {
		return nil, status.Errorf(codes.NotFound, "machine %q not found; see `cleanslate machine list`", request.Machine)
	}

	if err != nil {
		return nil, err
	}

	bound, err := query.Binding(ctx, s.state, id)
	if err != nil {
		return nil, err
	}

	place, err := progress.Machine(ctx, s.state, id, nil)
	if err != nil {
		return nil, err
	}

	return &pb.ListDisksResponse{Disks: bound.Summarise(place.Cluster, drives), Stale: stale}, nil
}

func (s *service) RebindDisk(ctx context.Context, request *pb.RebindDiskRequest) (*pb.RebindDiskResponse, error) {
	owned, err := s.findOwed(ctx, request.Id)
	if err != nil {
		return nil, err
	}

	machine, err := query.Lookup(ctx, s.state, resources.NewMachine, owned.Machine)
	if err != nil {
		return nil, err
	}

	bound, err := query.Binding(ctx, s.state, owned.Machine)
	if err != nil {
		return nil, err
	}

	drives, stale, err := connect.Drives(ctx, s.state, owned.Machine)
	if err != nil {
		return nil, err
	}

	if stale {
		return nil, refusal(fmt.Errorf("machine %s does not answer; %s", owned.Machine, wait.Sentence(wait.ForUnreachable()...)))
	}

	if err = s.checkMethodChange(ctx, request, owned); err != nil {
		return nil, err
	}

	if owned.Requested != nil {
		return s.retryRequested(ctx, request, owned, machine, drives)
	}

	if request.UserSpace {
		return s.expectMissing(ctx, request, owned, drives)
	}

	needed, err := s.awaitsRebind(ctx, request.Id, owned, machine, drives)
	if err != nil {
		return nil, err
	}

	stored := proto.CloneOf(owned)

	followResize(request.Id, owned, bound, drives)

	selector := disk.Selector{Serial: request.Serial, WWID: request.Wwid, Path: request.Path}

	drive, err := bound.Successor(request.Id, drives, selector)
	if err != nil {
		return nil, refusal(err)
	}

	if request.Expect != nil && !disk.Same(request.Expect, drive.Identity) {
		return nil, refusal(fmt.Errorf("the choice has become %s since it was shown; run the command again", drive))
	}

	erased, err := s.checkConsent(ctx, request, stored, drive)
	if err != nil {
		return nil, err
	}

	if !needed && !request.Exclusive && disk.Same(owned.Identity, drive.Identity) {
		return &pb.RebindDiskResponse{Disk: binding.Summary(drive), Unchanged: true}, nil
	}

	checkUnshared := drives.CheckUnshared
	if _, obstacle := s.agents.For(machine.GetTalosVersion(), machine.GetArch(), nil); obstacle != nil {
		checkUnshared = drives.CheckSurelyUnshared
	}

	// Pointing it at the same disk again would end no wait.
	if err = checkUnshared(drive, bound.Identities()); err != nil && drive.Is(owned.Identity) {
		return nil, refusal(fmt.Errorf("%w, and a rebind does not change that; see the remedy in `cleanslate status`, or write the disk off", err))
	}

	summary, err := s.vet(ctx, owned, drive)
	if err == nil {
		err = s.recheckAgent(ctx, owned.Machine, drive, summary, request.DryRun)
	}

	defer query.ReserveDisks(disk.Drives{drive})()

	if err == nil {
		err = s.checkPeers(ctx, request, owned, drive)
	}

	// A teardown may have begun while the machine was asked.
	recheck := func(now *pb.OwnedDiskSpec) error {
		_, err := s.checkConsent(ctx, request, now, drive)

		return err
	}

	if err == nil && !request.DryRun {
		err = s.changeOwnedIf(ctx, request.Id, owned, recheck, func(d *pb.OwnedDiskSpec) {
			noteReplaced(ctx, d, drive, selector.NamesOne())
			d.Rebinds = append(d.Rebinds, fmt.Sprintf("%s rebound %s from %s", auth.Caller(ctx), request.Id, disk.Describe(d.Identity)))
			d.ExclusiveBy = exclusiveBy(ctx, request, d, drive)
			d.Identity, d.ContentUuid, d.Sighting, d.WrittenOffBy = drive.Identity, drive.ContentUUID(), machine.Sighting, ""
			d.Names, d.Fingerprint = uint32(len(drive.Paths)), drive.Chosen(presentBoot(machine))
			d.Wipe, d.WriteOffReason = cmp.Or(request.Method, d.Wipe), ""
			d.Generation++
		})
	}

	return &pb.RebindDiskResponse{Disk: summary, ContentDigest: erased}, err
}

// vet describes the drive that an OwnedDisk is to become, and refuses one that the entry's volume would destroy data on.
func (s *service) vet(ctx context.Context, owned *pb.OwnedDiskSpec, drive *disk.Drive) (*pb.DiskSummary, error) {
	summary, blank := binding.Summary(drive), drive.IsBlank()

	if owned.WipeOnJoin {
		summary.Note = "it is wiped at once, since its machine is joining with `existingData: wipe`"
	}

	if drive.Is(owned.Identity) {
		return summary, nil
	}

	if blank {
		switch found, err := s.scan(ctx, owned.Machine, drive); {
		case err != nil:
			summary.Content, blank = "unknown ("+err.Error()+")", false
		case found != "":
			summary.Content, blank = found, false
		}
	}

	member, err := query.LoadMember(ctx, s.state, owned.Machine)
	if state.IsNotFoundError(err) {
		return summary, nil // it was abandoned, and no volume is made any more
	}

	if err != nil || blank || drive.HasGPT() || owned.WipeOnJoin || member.Node.Metadata().Finalizers().Has(object.CommittedFinalizer) {
		return summary, err
	}

	entries, err := member.Entries()
	if entry := policy.Find(entries, owned.Entry); entry != nil && entry.Filesystem != "" {
		return nil, refusal(fmt.Errorf("%w; %s", &disk.DataError{Drive: drive, Found: summary.Content}, wait.Sentence(binding.ForVolume()...)))
	}

	return summary, err
}

// scan returns what cleanslate-wipe finds on a drive, and nothing where it cannot run.
func (s *service) scan(ctx context.Context, machine string, drive *disk.Drive) (string, error) {
	node, err := connect.Dial(ctx, s.state, machine)
	if err != nil {
		return "", err
	}

	defer node.Close()

	tag, arch, err := node.Version(ctx)

	if prog, obstacle := s.agents.For(tag, arch, nil); err == nil && obstacle == nil && node.Configured {
		found, err := prog.Scan(ctx, node, disk.Drives{drive})
		if _, refused := errors.AsType[*wipeagent.RefusalError](err); refused {
			err = nil
		}

		return found[drive.Name()], err
	}

	return "", err
}

// recheckAgent tries cleanslate-wipe on the drive. A rebind is the one place where an operator who is shown a refusal lets
// Talos's own wipe take its place in a teardown that has begun.
func (s *service) recheckAgent(ctx context.Context, machine string, drive *disk.Drive, summary *pb.DiskSummary, dryRun bool) error {
	node, err := connect.Dial(ctx, s.state, machine)
	if err != nil {
		return err
	}
	defer node.Close()

	if !node.Configured {
		return nil
	}

	check, _, err := s.agents.Check(ctx, node, drive)
	if err != nil || check.Failure != "" {
		return err
	}

	if check.Refusal != "" {
		summary.Note = "the machine refuses cleanslate-wipe (" + check.Refusal + "), so Talos wipes its disks and nothing is read back"
	}

	if dryRun {
		return nil
	}

	_, err = safe.StateUpdateWithConflicts(ctx, s.state, resources.NewMachine(machine).Metadata(), func(res *resources.Machine) error {
		object.Spec(res).Agent = check

		return nil
	})

	return err
}

func (s *service) WriteOffDisk(ctx context.Context, request *pb.WriteOffDiskRequest) (*pb.WriteOffDiskResponse, error) {
	if err := cmp.Or(checkReason(request.Reason), s.checkDiskNamed(ctx, request.Id, request.Teardown)); err != nil {
		return nil, err
	}

	owned, err := s.findOwed(ctx, request.Id)
	if err != nil {
		return nil, err
	}

	if debt, err := query.Lookup(ctx, s.state, resources.NewDebt, owned.Machine); err != nil || (debt != nil && !debt.Requested && auth.CallerKey(ctx).GetRole() != pb.Role_ROLE_ADMIN) {
		if err != nil {
			return nil, err
		}

		return nil, status.Errorf(codes.PermissionDenied, "the wipe of disk %s is a debt, which only an admin may write off", request.Id)
	}

	return &pb.WriteOffDiskResponse{}, s.changeOwned(ctx, request.Id, owned, func(d *pb.OwnedDiskSpec) {
		d.WrittenOffBy, d.WriteOffReason = auth.Caller(ctx), strings.TrimSpace(request.Reason)
	})
}

func checkReason(reason string) error {
	if len(reason) > limit.Reason {
		return status.Errorf(codes.InvalidArgument, "the reason is longer than %d bytes", limit.Reason)
	}

	return nil
}
