package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/binding"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/service/auth"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/service/plan"
	"cleanslate.dev/cleanslate/internal/state/query"
	"cleanslate.dev/cleanslate/internal/wipe/event"
)

// retryRequested has a disk of a WipeRequest wiped anew, with whatever it holds now. It cannot become another disk.
func (s *service) retryRequested(
	ctx context.Context, request *pb.RebindDiskRequest, owned *pb.OwnedDiskSpec, machine *pb.MachineSpec, drives disk.Drives,
) (*pb.RebindDiskResponse, error) {
	open, err := query.OpenRequest(ctx, s.state, owned.Machine)
	if err != nil {
		return nil, err
	}

	drive, err := drives.Find(owned.Identity)

	switch {
	case request.Serial != "" || request.Wwid != "" || request.Path != "" || request.UserSpace:
		return nil, refusal(fmt.Errorf("disk %s was asked for by name, so it cannot become another; write it off, and run `cleanslate disk wipe` for the other", request.Id))
	case open == nil || owned.Requested.CalledOff != "":
		return nil, errWipeEnded(request.Id)
	case err != nil:
		return nil, refusal(fmt.Errorf("%w; put it back, or write it off", err))
	}

	if err = cmp.Or(s.checkMayWipe(ctx, open.Plan), planned(plan.CheckRetry(ctx, s.state, open.Plan, drive))); err != nil {
		return nil, err
	}

	scans, err := s.inspect(ctx, owned.Machine, machine, drive, owned.Requested.Scanned)
	if err != nil {
		return nil, err
	}

	shown := plan.Shown(drive, scans)
	response := &pb.RebindDiskResponse{Disk: binding.Summary(drive), ContentDigest: object.Digest(fmt.Appendf(nil, "%q %q", shown.Contents, shown.Marks))}
	response.Disk.Note = "it is wiped at once, with all that it holds"

	if scanned := scans[drive.Name()]; scanned != nil {
		response.Disk.Content = cmp.Or(scanned.Formats(), response.Disk.Content)
	}

	switch {
	case owned.Requested.Scanned && !shown.Scanned:
		return nil, refusal(fmt.Errorf("%s cannot be read, so nothing shows what it holds; try again, or write it off", drive))
	case request.DryRun:
		return response, nil
	case request.ExpectContent == "":
		return nil, refusal(errors.New("expect_content is missing; take it from the content_digest of a dry run"))
	case request.ExpectContent != response.ContentDigest:
		return nil, refusal(errors.New("the disk has been written since it was shown; run the command again"))
	}

	return response, s.changeOwned(ctx, request.Id, owned, func(d *pb.OwnedDiskSpec) {
		d.Rebinds = append(d.Rebinds, fmt.Sprintf("%s had %s wiped anew, when it held %s", auth.Caller(ctx), request.Id, response.Disk.Content))
		shown.System, shown.SystemBegun = d.Requested.System, d.Requested.SystemBegun
		d.Requested, d.Wipe, d.WrittenOffBy, d.WriteOffReason = shown, cmp.Or(request.Method, d.Wipe), "", ""
		d.ExclusiveBy = exclusiveBy(ctx, request, d, drive)
		d.ContentUuid, d.Sighting = drive.ContentUUID(), machine.Sighting
		d.Names, d.Fingerprint = uint32(len(drive.Paths)), drive.Chosen(presentBoot(machine))
		d.Generation++
	})
}

// inspect returns what cleanslate-wipe finds on a drive, if that is wanted.
func (s *service) inspect(ctx context.Context, id string, machine *pb.MachineSpec, drive *disk.Drive, wanted bool) (map[string]*event.Scanned, error) {
	if !wanted {
		return nil, nil
	}

	agent, err := s.agents.For(machine.TalosVersion, machine.Arch, nil)
	if err != nil {
		return nil, refusal(err)
	}

	node, err := connect.Dial(ctx, s.state, id)
	if err != nil {
		return nil, refusal(err)
	}

	defer node.Close()

	return agent.Inspect(ctx, node, disk.Drives{drive}, false)
}
