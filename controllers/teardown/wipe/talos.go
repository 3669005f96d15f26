package wipe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/controllers/internal/fingerprint"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/teardown/internal/target"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/talos"
)

// Talos probes a disk within moments of a write to it.
const probeTime = 20 * time.Second

// talosWipe is one try at wiping one disk by Talos's own calls.
type talosWipe struct {
	wiping

	chain     teardown.Chain
	node      *talos.Node
	disk      string
	mechanism pb.WipeMechanism
}

func (w *talosWipe) run(ctx context.Context) error {
	var err error

	if w.node, _, err = job.Dial(ctx, w.Job, w.ID); err != nil {
		return w.block(ctx, w.disk, err)
	}

	defer w.node.Close()

	drive, err := w.claim(ctx)
	if err != nil {
		return w.block(ctx, w.disk, err)
	}

	verification, err := w.eraseEach(ctx, drive)

	switch {
	case talos.Unanswered(err), talos.IsInUse(err):
		return w.block(ctx, w.disk, err)
	case err != nil:
		return w.fail(ctx, w.disk, err)
	}

	return w.finish(ctx, w.disk, func(r *pb.Record) {
		if promisesPurge(w.chain.Owned[w.disk]) {
			r.Wipe.FellBack = "the machine did not run cleanslate-wipe"
		}

		if r.Wipe.Verification = verification; w.mechanism == pb.WipeMechanism_WIPE_MECHANISM_TALOS_ZEROES {
			r.Ranges = []*pb.ByteRange{{Length: drive.Size()}}
		}
	})
}

// claim finds the disk in this boot, and stores what is about to be done to it.
func (w *talosWipe) claim(ctx context.Context) (*disk.Drive, error) {
	disks, err := w.node.Disks(ctx)
	if err != nil {
		return nil, err
	}

	version, _, err := w.node.Version(ctx)
	if err != nil {
		return nil, err
	}

	drives := disk.Group(disks)

	if err := w.compare(ctx, drives); err != nil {
		return nil, err
	}

	drive, err := target.Resolve(drives, w.chain, w.disk, false)
	if err == nil {
		err = target.AwaitPeers(ctx, w.Job, w.chain, w.disk, drive)
	}

	if err != nil {
		return nil, err
	}

	wipe := w.chain.Wipes[w.disk].Wipe

	switch inUse, err := w.node.InUse(ctx, drive.Names()...); {
	case err != nil:
		return nil, err
	case wipe.Method == pb.WipeMethod_WIPE_METHOD_PURGE:
		return nil, unsupported(w.disk, drive.Identity, errors.New("that takes cleanslate-wipe, which the machine does not run"))
	case drive.RunsTalos():
		return nil, wait.AgentRefused.Because(errors.New("the disk is the one that Talos runs from, which it does not wipe")).Try(wait.Advise("let it run"), wait.GiveUpDisk(w.disk))
	case inUse && wipe.Started != nil && len(drive.Holders()) == 0:
		return nil, wait.EarlierWipe.About(drive.String())
	case inUse:
		return nil, w.reopen(ctx, wait.DiskBusy.About(drive.String()).Try(wait.Advise("stop whatever uses it"), wait.GiveUpDisk(w.disk)))
	}

	// Once some labels are gone, nothing shows any more what a fast wipe would miss.
	zero, before, err := w.mustZero(ctx, w.chain, w.disk, drive.Identity, pb.WipeMechanism_WIPE_MECHANISM_TALOS_FAST)
	if err != nil {
		return nil, err
	}

	if w.mechanism = drive.Mechanism(wipe.Method, false); zero {
		w.mechanism = pb.WipeMechanism_WIPE_MECHANISM_TALOS_ZEROES
	}

	if w.mechanism == pb.WipeMechanism_WIPE_MECHANISM_TALOS_ZEROES {
		if err = target.MarkUnfinished(ctx, w.Job, drive.Identity, cmp.Or(wipe.Found, before, drive.Content())); err != nil {
			return nil, err
		}
	}

	w.logStart(w.disk, drive, w.mechanism, 0)

	return drive, w.change(ctx, w.disk, func(s *pb.DiskWipeSpec) {
		s.Wipe.Mechanism, s.Wipe.Found, s.Wipe.Unmapped = w.mechanism, cmp.Or(s.Wipe.Found, before, drive.Content()), nil
		s.Wipe.Identity, s.Wipe.Size, s.Wipe.ToolVersion = drive.Identity, drive.Size(), "Talos "+version
		s.Wipe.Started, s.Step.Blocker = cmp.Or(s.Wipe.Started, w.Timestamp()), nil
	})
}

// erase wipes the drive, and returns how that was verified. Talos's API cannot read a disk's bytes.
func (w *talosWipe) erase(ctx context.Context, drive *disk.Drive) (string, error) {
	zero := w.mechanism == pb.WipeMechanism_WIPE_MECHANISM_TALOS_ZEROES

	before, _, err := w.node.Written(ctx, drive.Name())
	if err != nil {
		return "", err
	}

	verification, least := "signatures only, not read back", uint64(1)

	if zero {
		verification, least = "zeroed by Talos, not read back", drive.Size()
		err = w.node.Zero(ctx, drive.Name())
	} else {
		err = w.node.FastWipe(ctx, drive.Paths[0])
	}

	if err != nil {
		return "", err
	}

	after, counted, err := w.node.Written(ctx, drive.Name())

	switch {
	case err != nil:
		return "", err
	case counted && after-before < least:
		return "", fmt.Errorf("the wipe of %s was reported as done, but the kernel counts only %s written", drive, humanize.IBytes(after-before))
	case counted:
		verification += "; the kernel counted " + humanize.IBytes(after-before) + " written"
	}

	return verification + "; Talos's probe finds nothing", w.awaitBlank(ctx, drive)
}

func (w *talosWipe) awaitBlank(ctx context.Context, drive *disk.Drive) error {
	watchCtx, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()

	changed := make(chan struct{}, 1)

	changes, err := w.node.Watch(watchCtx, talos.Signal(changed))
	if err != nil {
		return err
	}

	for ; ; <-changed {
		open := !changes.HasEnded()

		disks, err := w.node.Disks(ctx)
		if err != nil {
			return err
		}

		now, err := disk.Group(disks).Again(drive)
		if err != nil {
			return err
		}

		// Only the path that was written is probed again. The others are checked after the reset.
		if disk.IsBlank(now.Paths[0]) {
			return nil
		}

		if !open {
			return errors.New("after its wipe, " + now.String() + " still shows " + now.Content())
		}
	}
}

// compare goes by Talos's view alone.
func (w *talosWipe) compare(ctx context.Context, drives disk.Drives) error {
	result, err := fingerprint.Check{Job: w.Job, Node: w.node, Chain: w.chain, Drives: drives}.Run(ctx)
	w.chain = result.Chain

	return err
}
