// Package release is the step that stops a machine's workloads, so that nothing holds its owned disks or writes to them again.
package release

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/gen/xslices"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/controllers/teardown/internal/target"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/infra/wipeagent"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// Pods and volumes that outlast their grace period by this long are ended by a reboot.
const stopTime = 2 * time.Minute

// NewController returns the controller that makes sure that nothing holds a machine's owned disks, or writes to
// them again.
func NewController(agents *wipeagent.Builds, rebootTimeout time.Duration) *job.Controller {
	return job.New(job.Spec{
		Name:     "DiskRelease",
		Keys:     []resource.Type{resources.DiskReleaseType, resources.MachineType, resources.DebtType},
		Needs:    resources.DiskReleaseType,
		Triggers: job.On(job.ItsMachine, resources.OwnedDiskType).With(job.ItsMembers, resources.TeardownRequestType),
		Queued:   true,
		Outputs:  []resource.Type{resources.MachineType, resources.DiskReleaseType, resources.OwnedDiskType},
		Run:      func(ctx context.Context, j *job.Job) error { return releaseDisks(ctx, j, agents, rebootTimeout) },
	})
}

// release is one run of the step.
type release struct {
	*job.Job

	res    *resources.DiskRelease
	agents *wipeagent.Builds
	chain  teardown.Chain
	spec   *pb.DiskReleaseSpec
	node   *talos.Node
	agent  *wipeagent.Agent
	boot   string
	drives disk.Drives
	// forAgent is set if cleanslate-wipe is going to do the wipes.
	forAgent bool
}

func releaseDisks(ctx context.Context, j *job.Job, agents *wipeagent.Builds, rebootTimeout time.Duration) error {
	chain, err := query.LoadChain(ctx, query.NoCopy(j), query.OnMachine(j.ID))
	if err != nil || chain.Releases[j.ID] == nil {
		return err
	}

	if err = job.Change(ctx, j, resources.NewDiskRelease, j.ID, func(spec *pb.DiskReleaseSpec) { followRebinds(spec, chain) }); err != nil {
		return err
	}

	return step.Run(ctx, j, resources.NewDiskRelease, j.ID, func(res *resources.DiskRelease) (*teardown.Outcome, error) {
		chain.Releases[j.ID] = object.Spec(res)

		return (&release{Job: j, chain: chain, spec: object.Spec(res), res: res, agents: agents}).run(ctx, rebootTimeout)
	})
}

// followRebinds starts the step anew if one of its disks has become another.
func followRebinds(spec *pb.DiskReleaseSpec, chain teardown.Chain) {
	for id, generation := range spec.Disks {
		if now := chain.Owned[id].GetGeneration(); now != generation {
			spec.Disks[id], spec.Step, spec.Reboot = now, &pb.Step{}, nil

			delete(spec.Unlabelled, id)
		}
	}
}

func (r *release) run(ctx context.Context, rebootTimeout time.Duration) (*teardown.Outcome, error) {
	owed := xslices.Filter(slices.Sorted(maps.Keys(r.spec.Disks)), func(id string) bool { return target.IsOwed(r.chain, id) })
	if len(owed) == 0 {
		return teardown.Done("no disk is left to free"), nil
	}

	machine, err := query.Lookup(ctx, query.NoCopy(r), resources.NewMachine, r.ID)
	if err != nil {
		return nil, err
	}

	reboot := step.RebootOf(r.spec.Reboot, rebootTimeout, func() error {
		return job.Change(ctx, r.Job, resources.NewDiskRelease, r.ID, func(s *pb.DiskReleaseSpec) { s.Reboot.Forced = true })
	})

	if r.node, _, err = job.DialAfter(ctx, r.Job, r.ID, reboot); err != nil {
		return nil, err
	}

	defer r.node.Close()

	if err = job.Marker(ctx, r.Job, r.node).HoldForWipe(ctx); err != nil {
		return nil, err
	}

	tag, arch, err := r.node.Version(ctx)
	if err != nil {
		return nil, err
	}

	agent, obstacle := r.agents.For(tag, arch, machine.GetAgent())
	if obstacle == nil && !r.node.Configured {
		if obstacle, err = r.checkConfigurable(ctx); err != nil {
			return nil, err
		}
	}

	if err = checkMechanism(r.chain, owed, obstacle); err != nil {
		return nil, err
	}

	r.agent = agent

	if r.node.Configured {
		r.forAgent, err = obstacle == nil, r.quiesce(ctx)
	} else if obstacle == nil {
		err = r.leaveMaintenance(ctx, tag)
	}

	if err != nil {
		return nil, err
	}

	held, err := r.held(ctx, owed)
	if err == nil && len(held) == 0 {
		err = job.Change(ctx, r.Job, resources.NewDiskRelease, r.ID, func(s *pb.DiskReleaseSpec) { s.ForProgram, s.Busy = r.forAgent, nil })
	}

	switch {
	case err != nil:
		return nil, err
	case len(held) > 0:
		return nil, r.free(ctx, held, tag)
	case r.spec.Reboot.GetForced():
		return teardown.Done("the disks are free, after a reboot that hung and was forced"), nil
	case r.spec.Reboot != nil:
		return teardown.Done("the disks are free, after a reboot"), nil
	default:
		return teardown.Done("the disks are free"), nil
	}
}

// held returns, by OwnedDisk ID, the drives that the wipe would be refused.
func (r *release) held(ctx context.Context, owed []string) (map[string]*disk.Drive, error) {
	err := r.compare(ctx, false)
	if err != nil {
		return nil, err
	}

	drives, held := r.drives, map[string]*disk.Drive{}

	for _, id := range owed {
		// A driver in user space, such as SPDK, takes a disk away from the kernel until the next boot.
		if _, err = drives.Find(r.chain.Owned[id].GetIdentity()); errors.Is(err, disk.ErrMissing) && r.mayHaveRunPods() {
			return nil, r.reboot(ctx, nil, target.InDoubt(id).Because(err))
		}

		drive, err := target.Resolve(drives, r.chain, id, r.forAgent)
		if err != nil {
			return nil, err
		}

		// The wipe agent shuts its file systems down itself.
		if requested := r.chain.Owned[id].Requested; (requested.GetSystem() && drive.RunsTalos()) || (r.forAgent && requested.GetSystemBegun()) {
			continue
		}

		if volumes := drive.Volumes(); len(volumes) > 0 {
			return nil, r.outwait(ctx, wait.VolumeClosing.About(strings.Join(volumes, ", "), drive.String()))
		}

		inUse, err := r.node.InUse(ctx, drive.Names()...)
		if err != nil {
			return nil, err
		}

		if (inUse && (!r.forAgent || !drive.HasPlainStack())) || (r.node.Configured && slices.Contains(r.spec.Busy, id)) {
			held[id] = drive
		}
	}

	return held, nil
}

// free reboots the machine. That ends a mount or a DRBD device, but Talos would activate LVM again. So a disk that a
// reboot did not free, or that has a stack which no wipe agent will take down, loses its labels on the way down.
func (r *release) free(ctx context.Context, held map[string]*disk.Drive, talosVersion string) error {
	first := slices.Min(slices.Collect(maps.Keys(held)))

	if !r.node.Configured {
		if err := r.leaveMaintenance(ctx, talosVersion); err != nil {
			return err
		}

		return wait.DiskBusy.About(held[first].String()).Try(wait.Advise("reboot the machine"), wait.GiveUpDisk(first))
	}

	maps.DeleteFunc(held, func(_ string, drive *disk.Drive) bool {
		return drive.IsPartition() || (!r.rebooted() && (r.forAgent || len(drive.Holders()) == 0))
	})

	// It is Talos that clears the labels.
	for id, drive := range held {
		if _, err := target.Resolve(r.drives, r.chain, id, false); err != nil {
			return err
		}

		if err := target.AwaitPeers(ctx, r.Job, r.chain, id, drive); err != nil {
			return err
		}
	}

	return r.reboot(ctx, held, wait.DiskStillBusy.About(first, strconv.Itoa(step.MaxBoots)).Try(wait.Rebind("to try again", first), wait.GiveUpDisk(first)))
}

// mayHaveRunPods tells whether this boot began under a configuration that was not the release's own.
func (r *release) mayHaveRunPods() bool {
	return r.node.Configured && !r.rebooted() && r.spec.WipeOnlySent == nil
}

func (r *release) rebooted() bool { return r.spec.Reboot != nil && r.spec.Reboot.FromBootId != r.boot }

// reboot stores what it is about to do, and does it. After too many boots it returns giveUp instead.
func (r *release) reboot(ctx context.Context, unlabel map[string]*disk.Drive, giveUp error) error {
	for _, owned := range r.chain.Owned {
		if owned.Requested.GetSystemBegun() {
			return wait.DiskBusy.About("a disk").Note("the machine is not rebooted, since its system disk has been written").
				Try(wait.Advise("boot it from an ISO or the network")).Else(r.giveUp()...)
		}
	}

	act := step.NextBoot(r.spec.Reboot, r.boot, r.Now())
	if act == nil {
		return giveUp
	}

	if err := r.awaitIssuer(ctx); err != nil {
		return err
	}

	// After the reboot, a disk without a serial is known only by what it holds now.
	if err := r.compare(ctx, true); err != nil {
		return err
	}

	var names []string

	for _, drive := range unlabel {
		if err := target.MarkUnfinished(ctx, r.Job, drive.Identity, drive.Content()); err != nil {
			return err
		}

		names = append(names, xslices.Map(drive.Separate(), (*disk.Drive).Name)...)
	}

	slices.Sort(names)

	err := job.Change(ctx, r.Job, resources.NewDiskRelease, r.ID, func(spec *pb.DiskReleaseSpec) {
		found := map[string]string{}

		for id, drive := range unlabel {
			found[id] = drive.Content()
		}

		maps.Copy(found, spec.Unlabelled)
		spec.Reboot, spec.Unlabelled, spec.Busy = act, found, nil
	})

	switch {
	case err != nil:
		return err
	case len(names) == 0:
		if err := r.node.Reboot(ctx); err != nil {
			return err
		}

		return wait.MachineRebooting
	default:
		if err := r.node.UnlabelAndReboot(ctx, names); err != nil {
			return err
		}

		return wait.MachineRebooting
	}
}

// checkMechanism keeps Talos's weaker wipe from taking the place of the cleanslate-wipe that a plan showed. The obstacle is why
// that cannot run, if it cannot. A rebind of any of the machine's disks is the consent.
func checkMechanism(chain teardown.Chain, owed []string, obstacle error) error {
	promised := slices.IndexFunc(owed, func(id string) bool { return disk.IsByAgent(chain.Owned[id].GetPlannedMechanism()) })

	if obstacle == nil || promised < 0 {
		return nil
	}

	for _, owned := range chain.Owned {
		if owned.PlannedMechanism != pb.WipeMechanism_WIPE_MECHANISM_UNSPECIFIED && owned.Generation != owned.PlannedGeneration {
			return nil
		}
	}

	return target.AgentRefused(owed[promised]).Because(obstacle)
}
