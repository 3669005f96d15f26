package wipe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/siderolabs/gen/xslices"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/fingerprint"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/ledger"
	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/controllers/teardown/internal/target"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/infra/wipeagent"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/state/query"
	"cleanslate.dev/cleanslate/internal/wipe/event"
	"cleanslate.dev/cleanslate/internal/wipe/scan"
)

// agentWipe is one run of cleanslate-wipe on some disks of a machine.
type agentWipe struct {
	wiping

	chain teardown.Chain
	// waits gathers what holds up single disks.
	waits error
	// failures is by disk. They are stored once the wipe agent has ended.
	failures map[string]*event.Failed
	// marked has the disks that this run has marked as unfinished, and trusted the bytes of each that it does not read again.
	marked  map[string]*pb.DiskIdentity
	trusted map[string]uint64
	agents  *wipeagent.Builds
	agent   *wipeagent.Agent
	boot    string
	// disks and the request's targets are side by side, and open has those of which the wipe agent has not said its last word.
	disks, open []string
	request     wipeagent.Request
	// scans has, by kernel name, what inspect has read.
	scans map[string]*event.Scanned
}

func (w *agentWipe) run(ctx context.Context, disks []string) error {
	w.open, w.failures = slices.Clone(disks), map[string]*event.Failed{}
	w.marked, w.trusted = map[string]*pb.DiskIdentity{}, map[string]uint64{}

	err := w.attempt(ctx, disks)
	_, unreachable := errors.AsType[*connect.UnreachableError](err)
	_, refused := errors.AsType[*wipeagent.RefusalError](err)

	for _, id := range w.open {
		switch {
		case refused:
			w.waits = errors.Join(w.block(ctx, id, target.AgentRefused(id).Because(err)), w.waits)
		case wait.Is(err) || unreachable || talos.Unanswered(err):
			w.waits = errors.Join(w.block(ctx, id, err), w.waits)
		case err != nil:
			w.waits = errors.Join(w.fail(ctx, id, err), w.waits)
		}
	}

	if err := w.judge(ctx); err != nil {
		return err
	}

	return w.waits
}

func (w *agentWipe) attempt(ctx context.Context, disks []string) error {
	node, status, err := job.Dial(ctx, w.Job, w.ID)
	if err != nil {
		return err
	}

	defer node.Close()

	tag, arch, err := node.Version(ctx)
	if err != nil {
		return err
	}

	machine, err := query.Lookup(ctx, query.NoCopy(w), resources.NewMachine, w.ID)
	if err != nil {
		return err
	}

	if w.agent, err = w.agents.For(tag, arch, machine.GetAgent()); err != nil || !node.Configured {
		return w.reopen(ctx, cmp.Or(err, errors.New("the machine is in maintenance mode")))
	}

	listed, err := node.Disks(ctx)
	if err == nil {
		w.boot, err = node.BootID(ctx)
	}

	drives := disk.Group(listed)

	if err == nil {
		err = w.compare(ctx, fingerprint.Check{Node: node, Drives: drives})
	}

	for _, owned := range w.chain.Owned {
		if drive, err := drives.Find(owned.Identity); err == nil && owned.WrittenOffBy != "" {
			w.request.WrittenOff = append(w.request.WrittenOff, drive)
		}
	}

	if err == nil {
		err = w.inspect(ctx, node, drives)
	}

	for _, id := range disks {
		if err == nil {
			err = w.claim(ctx, node, id, drives)
		}
	}

	if err != nil || len(w.disks) == 0 {
		return err
	}

	if err = w.chooseRecheck(ctx, status.Stage == talos.StageBooting); err != nil {
		return err
	}

	return w.agent.Wipe(ctx, node, w.request, func(i int, e event.Event) error { return w.hear(ctx, w.disks[i], w.request.Targets[i], e) })
}

// chooseRecheck has a resumed wipe read again what earlier runs zeroed, since anything may have written there in between.
// Talos restarts a machine that is still booting after 70 minutes.
func (w *agentWipe) chooseRecheck(ctx context.Context, booting bool) error {
	specs := xslices.Map(w.disks, func(id string) *pb.DiskWipeSpec { return w.chain.Wipes[id] })
	w.request.Recheck = !booting || rechecksNow(w.request.Targets, specs, w.boot)

	for i, id := range w.disks {
		switch t := w.request.Targets[i]; {
		case !w.request.Recheck:
			w.trusted[id] = t.Resume
		case booting && isZeroed(t) && specs[i].RecheckedIn != w.boot:
			if err := w.change(ctx, id, func(s *pb.DiskWipeSpec) { s.Rechecks, s.RecheckedIn = s.Rechecks+1, w.boot }); err != nil {
				return err
			}
		}
	}

	return nil
}

func (w *agentWipe) close(id string) {
	w.open = slices.DeleteFunc(w.open, func(other string) bool { return other == id })
}

// claim finds a disk in this boot, and stores what is about to be done to it.
func (w *agentWipe) claim(ctx context.Context, node *talos.Node, id string, drives disk.Drives) error {
	drive, err := target.Resolve(drives, w.chain, id, true)
	if err == nil {
		err = target.AwaitPeers(ctx, w.Job, w.chain, id, drive)
	}

	if err == nil {
		err = w.checkSameSerial(ctx, node, id, drive)
	}

	if err == nil {
		err = w.checkShown(id, drive)
	}

	if err != nil {
		w.close(id)
		w.waits = w.block(ctx, id, err)

		return nil
	}

	zero, before, err := w.mustZero(ctx, w.chain, id, drive.Identity, pb.WipeMechanism_WIPE_MECHANISM_PROGRAM_QUICK)
	if err != nil {
		return err
	}

	spec := w.chain.Wipes[id]

	method := drive.Method(spec.Wipe.Method)
	if zero && !disk.MayPurge(method) {
		method = pb.WipeMethod_WIPE_METHOD_FULL
	}

	if err = w.claimSystem(ctx, id, drive); err != nil {
		return err
	}

	t := wipeagent.Target{Drive: drive, Method: method}
	if t.Overwrites() && spec.Wipe.Size == drive.Size() {
		t.Resume = spec.Verified
	}

	if t.IsWhole() {
		if err = target.MarkUnfinished(ctx, w.Job, drive.Identity, cmp.Or(spec.Wipe.Found, before)); err != nil {
			return err
		}

		if !zero {
			w.marked[id] = drive.Identity
		}
	}

	w.logStart(id, drive, drive.Mechanism(method, true), t.Resume)
	w.disks, w.request.Targets = append(w.disks, id), append(w.request.Targets, t)

	// A blocker stays until the wipe agent gets on with the disk, so that a refusal keeps its age from try to try.
	return w.change(ctx, id, func(s *pb.DiskWipeSpec) {
		s.Wipe.Mechanism, s.Wipe.Size, s.Wipe.Found = drive.Mechanism(method, true), drive.Size(), cmp.Or(s.Wipe.Found, before)
		s.Wipe.Identity, s.Wipe.Started, s.Verified = drive.Identity, cmp.Or(s.Wipe.Started, w.Timestamp()), t.Resume
	})
}

// claimSystem notes of the disk that Talos runs from that it is about to be written. That outlasts a rebind.
func (w *agentWipe) claimSystem(ctx context.Context, id string, drive *disk.Drive) error {
	requested := w.chain.Owned[id].Requested
	w.request.Mounted = w.request.Mounted || drive.RunsTalos() || requested.GetSystemBegun()

	if !requested.GetSystem() || !drive.RunsTalos() {
		return nil
	}

	return job.Change(ctx, w.Job, resources.NewOwnedDisk, id, func(s *pb.OwnedDiskSpec) { s.Requested.SystemBegun = true })
}

func (w *agentWipe) hear(ctx context.Context, id string, t wipeagent.Target, e event.Event) error {
	switch {
	case e.Scanned != nil:
		return w.hearScan(ctx, id, t, e.Scanned)
	case e.Progress != nil:
		// It falls if the wipe starts over.
		w.trusted[id] = min(w.trusted[id], uint64(e.Progress.Verified))

		return w.change(ctx, id, func(s *pb.DiskWipeSpec) {
			if uint64(e.Progress.Verified) > t.Resume {
				s.Step.Blocker = nil
			}

			s.Verified, s.VerifiedIn = uint64(e.Progress.Verified), w.boot
		})
	case e.Done != nil && e.Done.Trusted > 0 && mayRecheck(w.chain.Wipes[id], w.boot):
		w.close(id)

		// The next run reads all of it.
		return w.change(ctx, id, func(s *pb.DiskWipeSpec) { s.Verified, s.VerifiedIn, s.Step.Blocker = t.Drive.Size(), w.boot, nil })
	case e.Done != nil:
		w.close(id)

		return w.finish(ctx, id, func(r *pb.Record) {
			if ledger.DescribeAgentWipe(r, w.agent, t, e.Done); e.Done.Erase == nil && promisesPurge(w.chain.Owned[id]) {
				r.Wipe.FellBack = cmp.Or(e.Done.FellBack, "its overwrite had begun")
			}
		})
	case e.Failed != nil && len(e.Failed.Bad) > 0:
		w.close(id)

		return w.hearDamage(ctx, id, e.Failed)
	case e.Failed != nil:
		w.close(id)
		w.failures[id] = e.Failed

		// A quick wipe stops at a bad sector, and a full one goes on past it.
		if e.Failed.Cause == event.CauseMedium && !t.IsWhole() {
			return target.MarkUnfinished(ctx, w.Job, t.Drive.Identity, "")
		}
	}

	return nil
}

func (w *agentWipe) hearScan(ctx context.Context, id string, t wipeagent.Target, scanned *event.Scanned) error {
	// If this run is cut short inside a container, the next must not depend on finding that again.
	if !t.IsWhole() && slices.ContainsFunc(scanned.Unmapped, scan.IsZeroedWhole) {
		if err := target.MarkUnfinished(ctx, w.Job, t.Drive.Identity, scanned.Formats()); err != nil {
			return err
		}

		w.marked[id] = t.Drive.Identity
	}

	// A run that follows a broken one finds less than there was.
	return w.change(ctx, id, func(s *pb.DiskWipeSpec) {
		s.Wipe.Found = cmp.Or(s.Wipe.Found, scanned.Formats(), "nothing")
		s.Wipe.Unmapped = slices.Compact(slices.Sorted(slices.Values(append(s.Wipe.Unmapped, scanned.Unmapped...))))

		if t.IsWhole() {
			s.Wipe.Unmapped = nil
		}
	})
}

// hearDamage ends a full wipe that has zeroed all but some ranges. Another pass would take as long, and end the same way.
func (w *agentWipe) hearDamage(ctx context.Context, id string, failed *event.Failed) error {
	return w.change(ctx, id, func(s *pb.DiskWipeSpec) {
		s.Wipe.Bad, s.Wipe.NotRechecked = ledger.ByteRanges(failed.Bad), w.trusted[id]
		s.Wipe.ToolVersion = fmt.Sprintf("cleanslate-wipe (sha256:%x)", w.agent.Digest)
		s.Failures, s.LastFailure = step.MaxFailures, "cleanslate-wipe: "+failed.Message
	})
}

func (w *agentWipe) judge(ctx context.Context) error {
	var err error

	for _, id := range slices.Sorted(maps.Keys(w.failures)) {
		// A refusal comes before any write.
		if identity := w.marked[id]; identity != nil && !slices.Contains([]event.Cause{event.CauseMedium, event.CauseFirmware, event.CauseOther}, w.failures[id].Cause) {
			err = errors.Join(err, target.UnmarkUnfinished(ctx, w.Job, identity))
		}

		cause := errors.New("cleanslate-wipe: " + w.failures[id].Message)

		switch w.failures[id].Cause {
		case event.CauseBusy:
			if cause = w.reopen(ctx, cause, id); w.onMember {
				cause = w.fail(ctx, id, cause)
			} else {
				cause = w.block(ctx, id, cause)
			}
		case event.CauseUnsupported:
			cause = w.block(ctx, id, unsupported(id, w.chain.Owned[id].Identity, cause))
		case event.CauseShared:
			cause = w.block(ctx, id, target.Shared(id).Because(cause))
		case event.CauseDenied:
			cause = w.block(ctx, id, target.AgentRefused(id).Because(cause))
		case event.CauseIdentity:
			cause = w.block(ctx, id, target.InDoubt(id).Because(cause))
		case event.CauseBystander:
			cause = w.block(ctx, id, wait.OtherDisk.Because(cause))
		default:
			cause = w.fail(ctx, id, cause)
		}

		err = errors.Join(err, cause)
	}

	return err
}

// compare reads the disks that only their content identifies once more, and has the wipe expect what was found.
func (w *agentWipe) compare(ctx context.Context, check fingerprint.Check) error {
	check.Job, check.Agent, check.Chain, check.Always = w.Job, w.agent, w.chain, true

	result, err := check.Run(ctx)
	w.chain, w.request.Marks = result.Chain, result.Marks

	return err
}
