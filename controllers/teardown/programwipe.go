package teardown

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/siderolabs/gen/xslices"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/fingerprint"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/disk"
	"cleanslate.dev/cleanslate/internal/fleet"
	"cleanslate.dev/cleanslate/internal/program"
	"cleanslate.dev/cleanslate/internal/store"
	"cleanslate.dev/cleanslate/internal/talos"
	"cleanslate.dev/cleanslate/internal/wipe/event"
	"cleanslate.dev/cleanslate/internal/wipe/scan"
)

// programWipe is one run of cleanslate-wipe on some disks of a machine.
type programWipe struct {
	wiping

	chain fleet.Chain
	// waits gathers what holds up single disks.
	waits error
	// failures is by disk. They are stored once the program has ended.
	failures map[string]*event.Failed
	program  *program.Program
	boot     string
	// disks and the request's targets are side by side, and open has those of which the program has not said its last word.
	disks, open []string
	request     program.Request
}

func (w *programWipe) run(ctx context.Context, programs *program.Set, disks []string) error {
	w.open, w.failures = slices.Clone(disks), map[string]*event.Failed{}

	err := w.attempt(ctx, programs, disks)
	_, waiting := errors.AsType[*job.WaitError](err)
	_, silent := errors.AsType[*fleet.UnreachableError](err)
	_, refused := errors.AsType[*program.RefusalError](err)

	for _, id := range w.open {
		switch {
		case refused:
			w.waits = cmp.Or(w.block(ctx, id, job.Refused(err, wayOutRefused(id))), w.waits)
		case waiting || silent || talos.Unanswered(err):
			w.waits = cmp.Or(w.block(ctx, id, err), w.waits)
		case err != nil:
			w.waits = cmp.Or(w.fail(ctx, id, err), w.waits)
		}
	}

	return cmp.Or(w.judge(ctx), w.waits)
}

func (w *programWipe) attempt(ctx context.Context, programs *program.Set, disks []string) error {
	node, status, err := job.Dial(ctx, w.Job, w.ID)
	if err != nil {
		return err
	}

	defer node.Close()

	tag, arch, err := node.Version(ctx)
	if err != nil {
		return err
	}

	machine, err := fleet.Lookup(store.Shared(ctx), w, resources.NewMachine, w.ID)
	if err != nil {
		return err
	}

	if w.program, err = programs.For(tag, arch, machine.GetAgent()); err != nil || !node.Configured {
		return w.reopen(ctx)
	}

	listed, err := node.Disks(ctx)
	if err == nil {
		w.boot, err = node.BootID(ctx)
	}

	drives := disk.Group(listed)

	if err == nil {
		err = w.compare(ctx, fingerprint.Check{Node: node, Drives: drives})
	}

	// Talos restarts a machine that has not finished booting after 70 minutes, and a recheck can take longer than that.
	w.request.Recheck = status.Stage != talos.StageBooting

	for _, owned := range w.chain.Owned {
		if drive, err := drives.Find(owned.Identity); err == nil && owned.WrittenOffBy != "" {
			w.request.WrittenOff = append(w.request.WrittenOff, drive)
		}
	}

	for _, id := range disks {
		if err == nil {
			err = w.claim(ctx, id, drives)
		}
	}

	if err != nil || len(w.disks) == 0 {
		return err
	}

	return w.program.Wipe(ctx, node, w.request, func(i int, e event.Event) error { return w.hear(ctx, w.disks[i], w.request.Targets[i], e) })
}

func (w *programWipe) close(id string) {
	w.open = slices.DeleteFunc(w.open, func(other string) bool { return other == id })
}

// claim finds a disk in this boot, and stores what is about to be done to it.
func (w *programWipe) claim(ctx context.Context, id string, drives disk.Drives) error {
	drive, err := target(drives, w.chain, id, true)
	if err == nil {
		err = awaitPeers(ctx, w.Job, w.chain, id, drive)
	}

	if err != nil {
		w.close(id)
		w.waits = w.block(ctx, id, err)

		return nil
	}

	spec := w.chain.Wipes[id]
	before, unlabelled := w.chain.Releases[w.ID].Unlabelled[id]

	// With its labels gone, nothing shows any more where a disk's volumes were.
	method := spec.Wipe.Method
	if unlabelled {
		method = pb.WipeMethod_WIPE_METHOD_FULL
	}

	t := program.Target{Drive: drive, Full: method == pb.WipeMethod_WIPE_METHOD_FULL}

	// After a reboot, the slot of a weakly identified disk may hold another.
	if t.Full && (w.request.Recheck || !disk.IsWeak(drive.Identity) || spec.VerifiedIn == w.boot) && spec.Wipe.Size == drive.Size() {
		t.Resume = spec.Verified
	}

	w.disks, w.request.Targets = append(w.disks, id), append(w.request.Targets, t)

	// A blocker stays until the program gets on with the disk, so that a refusal keeps its age from try to try.
	return w.change(ctx, id, func(s *pb.DiskWipeSpec) {
		s.Wipe.Mechanism, s.Wipe.Size, s.Wipe.Found = drive.Mechanism(method, true), drive.Size(), cmp.Or(s.Wipe.Found, before)
		s.Wipe.Identity, s.Wipe.Started, s.Verified = drive.Identity, cmp.Or(s.Wipe.Started, timestamppb.Now()), t.Resume
	})
}

func (w *programWipe) hear(ctx context.Context, id string, t program.Target, e event.Event) error {
	switch {
	case e.Scanned != nil:
		// A run that follows a broken one finds less than there was.
		return w.change(ctx, id, func(s *pb.DiskWipeSpec) {
			s.Wipe.Found = cmp.Or(s.Wipe.Found, e.Scanned.Formats(), "nothing")

			if !t.Full {
				s.Wipe.Unmapped = slices.Compact(slices.Sorted(slices.Values(append(s.Wipe.Unmapped, e.Scanned.Unmapped...))))
			}
		})
	case e.Progress != nil:
		return w.change(ctx, id, func(s *pb.DiskWipeSpec) {
			if uint64(e.Progress.Verified) > t.Resume {
				s.Step.Blocker = nil
			}

			s.Verified, s.VerifiedIn = uint64(e.Progress.Verified), w.boot
		})
	case e.Done != nil:
		w.close(id)

		return w.finish(ctx, id, func(r *pb.Record) { w.account(r, t, e.Done) })
	case e.Failed != nil:
		w.close(id)
		w.failures[id] = e.Failed
	}

	return nil
}

func (w *programWipe) account(r *pb.Record, t program.Target, done *event.Done) {
	r.Wipe.ToolVersion, r.Notes = fmt.Sprintf("cleanslate-wipe %s (sha256:%x)", done.Version, w.program.Digest), done.Warnings
	r.Wipe.NotRechecked = uint64(done.Trusted)
	r.Wipe.Verification = "every label found zeroed and read back, and a new scan finds nothing"
	r.Ranges = xslices.Map(done.Ranges, func(span scan.Range) *pb.ByteRange {
		return &pb.ByteRange{Offset: uint64(span.Offset), Length: uint64(span.Length)}
	})

	if t.Full {
		r.Wipe.Verification, r.Ranges = "every byte zeroed and read back", []*pb.ByteRange{{Length: t.Drive.Size()}}
	}

	for _, note := range []struct {
		text  string
		holds bool
	}{
		{"took down " + strings.Join(done.TakenDown, ", "), len(done.TakenDown) > 0},
		{"the disk was also told to discard all blocks", done.Discarded},
		{"the disk made the zeroes itself", done.Mechanism == "offload"},
		{fmt.Sprintf("resumed at byte %d", t.Resume), t.Resume > 0},
		{fmt.Sprintf("the first %d bytes were read back only by an earlier run", done.Trusted), done.Trusted > 0},
	} {
		if note.holds {
			r.Notes = append(r.Notes, note.text)
		}
	}
}

func (w *programWipe) judge(ctx context.Context) error {
	var err error

	for _, id := range slices.Sorted(maps.Keys(w.failures)) {
		cause := errors.New("cleanslate-wipe: " + w.failures[id].Message)

		switch w.failures[id].Cause {
		case event.CauseBusy:
			cause = w.block(ctx, id, w.reopen(ctx, id))
		case event.CauseShared:
			cause = w.block(ctx, id, job.Refused(cause, wayOutShared(id)))
		case event.CauseDenied:
			cause = w.block(ctx, id, job.Refused(cause, wayOutRefused(id)))
		case event.CauseIdentity:
			cause = w.block(ctx, id, job.Refused(cause, wayOutDisk(id)))
		case event.CauseBystander:
			cause = w.block(ctx, id, job.Wait("another disk of the machine; "+cause.Error(), "see that disk's wipe"))
		default:
			cause = w.fail(ctx, id, cause)
		}

		err = cmp.Or(err, cause)
	}

	return err
}
