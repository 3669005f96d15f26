// Package reset is the step that wipes a machine's system volumes, resets it, and shuts it down or deletes its instance.
package reset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/gen/xslices"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"go.uber.org/zap"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/controllers/teardown/internal/target"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/mark"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/infra/wipeagent"
	"cleanslate.dev/cleanslate/internal/service/record"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// NewController returns the controller that resets machines. Talos reports nothing of a reset's outcome, so the step
// ends only when the machine is seen in maintenance mode with its wiped disks still blank, or with its shutdown.
func NewController(agents *wipeagent.Builds, signer *record.Signer, provider power.Provider, rebootTimeout time.Duration) *job.Controller {
	return job.New(job.Spec{
		Name:     "MachineReset",
		Keys:     []resource.Type{resources.MachineResetType, resources.MachineType, resources.DebtType},
		Needs:    resources.MachineResetType,
		Triggers: job.On(job.ItsMachine, resources.DiskWipeType).With(job.ItsMembers, resources.TeardownRequestType),
		Queued:   true,
		Outputs:  []resource.Type{resources.MachineResetType, resources.MachineType, resources.WipeRecordType},
		Run: func(ctx context.Context, j *job.Job) error {
			release := func() {}
			defer func() { release() }()

			return step.Run(ctx, j, resources.NewMachineReset, j.ID, func(res *resources.MachineReset) (*teardown.Outcome, error) {
				r := &reset{Job: j, res: res, spec: object.Spec(res), agents: agents, signer: signer, rebootTimeout: rebootTimeout}

				outcome, err := r.run(ctx, provider)
				if err != nil || outcome == nil {
					return nil, cmp.Or(r.storeNoted(ctx), err)
				}

				if err = r.closeSystemWipes(ctx); err != nil {
					return nil, err
				}

				release = query.ReserveMachine(j.ID)

				return outcome, r.checkUnchanged(ctx)
			})
		},
	})
}

// reset is one run of the step.
type reset struct {
	*job.Job

	res    *resources.MachineReset
	spec   *pb.MachineResetSpec
	chain  teardown.Chain
	agents *wipeagent.Builds
	signer *record.Signer
	// configured is set if the machine was ever sent a configuration.
	configured bool
	// unstored is set while this run knows more of the system wipe than the state.
	unstored      bool
	rebootTimeout time.Duration
}

// change makes a change to this run's copy too. It also stores what has only been noted of the system wipe.
func (r *reset) change(ctx context.Context, change func(*pb.MachineResetSpec)) error {
	change(r.spec)

	r.unstored = false

	return job.Change(ctx, r.Job, resources.NewMachineReset, r.ID, func(s *pb.MachineResetSpec) {
		change(s)
		s.System = r.spec.System
	})
}

func (r *reset) run(ctx context.Context, provider power.Provider) (*teardown.Outcome, error) {
	config, err := query.Lookup(ctx, query.NoCopy(r), resources.NewMachineConfig, r.ID)
	if err != nil {
		return nil, err
	}

	chain, err := query.LoadChain(ctx, query.NoCopy(r), query.OnMachine(r.ID))
	if err != nil {
		return nil, err
	}

	if err = r.followRebinds(ctx, chain); err != nil || !chain.Wiped(r.spec.Disks...) {
		return nil, err
	}

	debt := chain.Debts[r.ID]
	r.chain, r.configured = chain, config.GetSent() != nil || debt.GetConfigured() || chain.Releases[r.ID].GetWipeOnlySent() != nil

	switch {
	case teardown.Closed(debt):
		return &teardown.Outcome{Result: pb.StepResult_STEP_RESULT_NOT_DONE, Detail: teardown.Owing(debt)}, nil
	case (debt.GetOwed() && !r.spec.Retire) || !teardown.EndsOff(r.spec.Policy):
		return r.toMaintenance(ctx)
	default:
		return (&shutdown{reset: r, provider: provider}).run(ctx)
	}
}

func (r *reset) toMaintenance(ctx context.Context) (*teardown.Outcome, error) {
	return r.advance(ctx, func(node *talos.Node, volumes []string) error { return r.call(ctx, node, volumes, false) })
}

// resetCall asks a machine to erase these system volumes.
type resetCall func(node *talos.Node, volumes []string) error

// advance takes the reset one step further, and words what it has seen once the machine is back from it.
func (r *reset) advance(ctx context.Context, send resetCall) (*teardown.Outcome, error) {
	if !r.configured {
		return teardown.Done("never configured, so not reset"), nil
	}

	if away, err := r.isGoingDown(ctx); away || err != nil {
		return nil, cmp.Or[error](err, wait.Resetting)
	}

	node, _, err := job.DialAfter(ctx, r.Job, r.ID, step.RebootOf(r.spec.Call, r.forceAfter(), func() error {
		return r.change(ctx, func(s *pb.MachineResetSpec) { s.Call.Forced = true })
	}))
	if err != nil {
		return nil, r.explainUnreachable(err)
	}

	defer node.Close()

	disks := node.CheckedDisks
	if disks == nil {
		if disks, err = node.Disks(ctx); err != nil {
			return nil, err
		}
	}

	drives := disk.Group(disks)
	wiped := xslices.Filter(r.spec.Disks, func(id string) bool { return !teardown.IsGivenUp(r.chain.Owned[id]) })

	if !node.Configured {
		outcome, err := judgeReset(drives, r.chain, wiped, r.spec.Erasing)

		// From its system disk, a worker that has outlived its control planes has no API.
		if errors.Is(err, wait.StateNotErased) && teardown.IsOwed(r.res) {
			return nil, wait.Of(err).Else(wait.EraseState(), wait.WriteOffMachine(r.ID))
		}

		if err != nil {
			return nil, err
		}

		if outcome, err = r.dropWipedVolumes(ctx, node, drives, outcome); err != nil {
			return nil, err
		}

		return r.noteLostSystemDisk(ctx, outcome, disks)
	}

	boot, err := node.BootID(ctx)
	if err != nil {
		return nil, err
	}

	// Another reset would end the same way.
	if r.spec.Call.GetFromBootId() != boot && r.spec.System.GetBootId() != boot && drives.Erased(r.spec.Erasing) && !r.configuredForWipeSince() {
		return describeReconfigured(drives, r.chain, wiped), nil
	}

	// A partition that was wiped gives its space back.
	for _, id := range wiped {
		if drive, err := drives.Resolve(r.chain.Owned[id].GetIdentity()); err == nil && drive.IsPartition() {
			if !drive.IsBlank() {
				return nil, errRewritten(id, drive)
			}

			if err := node.DropPartition(ctx, drive.Name()); err != nil {
				return nil, err
			}

			return nil, wait.PartitionDropping.About(drive.Name())
		}
	}

	return nil, r.send(ctx, node, boot, disks, send)
}

// isGoingDown tells whether the call is so fresh that it is left to the watcher to look for the machine.
func (r *reset) isGoingDown(ctx context.Context) (bool, error) {
	machine, err := query.Lookup(ctx, query.NoCopy(r), resources.NewMachine, r.ID)

	return r.spec.Call != nil && step.IsPending(r.spec.Call, machine.GetBootId(), r.Now()) && r.Since(r.spec.Call.Sent.AsTime()) < r.forceAfter() &&
		machine.Mode != pb.MachineMode_MACHINE_MODE_MAINTENANCE && machine.Dispute == nil, err
}

// explainUnreachable tells a machine that is off from one that has come back from its reset with another cluster's configuration.
// That one shows us nothing, so its reset cannot be verified.
func (r *reset) explainUnreachable(err error) error {
	dial, ok := errors.AsType[*talos.DialError](err)
	if !ok || r.spec.Call == nil || !slices.ContainsFunc(dial.ByAddress(), func(f talos.Failure) bool { return f.Cause == talos.CauseCredentials }) {
		return err
	}

	return wait.ForeignConfig.Try(wait.Advise("remove the configuration from its platform or talos.config=, then reset it with that cluster's talosconfig"), r.giveUp())
}

// giveUp is the last resort for a machine that this step waits for.
func (r *reset) giveUp() *wait.Remedy {
	if teardown.IsOwed(r.res) {
		return wait.WriteOffMachine(r.ID)
	}

	return wait.AbandonOnceAway(omni.ClusterOf(r.res), r.ID)
}

// noteLostSystemDisk keeps a machine whose system disk was taken out from passing for one that was reset.
func (r *reset) noteLostSystemDisk(ctx context.Context, outcome *teardown.Outcome, disks []*pb.Disk) (*teardown.Outcome, error) {
	machine, err := query.Lookup(ctx, query.NoCopy(r), resources.NewMachine, r.ID)
	if system := machine.GetClaim().GetSystemDisk(); system != nil && !mark.HasDisk(disks, system) {
		outcome = outcome.ButNot("reset: the disk that had its configuration (" + disk.Describe(system) + ") is no longer in it")
	}

	return outcome, err
}

func errRewritten(id string, drive *disk.Drive) error {
	return wait.DiskRewritten.About(drive.String(), drive.Content()).Try(wait.Rebind("to wipe it again", id), wait.GiveUpDisk(id))
}

func (r *reset) send(ctx context.Context, node *talos.Node, boot string, disks []*pb.Disk, call resetCall) error {
	if step.IsPending(r.spec.Call, boot, r.Now()) {
		return wait.Resetting
	}

	drives := disk.Group(disks)
	volumes := drives.ToReset()

	act := step.NextBoot(r.spec.Call, boot, r.Now())
	if act == nil {
		return wait.ResetIneffective.About(strconv.Itoa(step.MaxBoots)).Try(
			wait.Talosctl("to see why", "dmesg"), wait.Talosctl("to reset it by hand", "reset", "--graceful=false", "--reboot", "--system-labels-to-wipe", strings.Join(volumes, ",")))
	}

	// Afterwards the machine is in maintenance mode, where Talos takes no write to META.
	marker := job.Marker(ctx, r.Job, node)
	marker.Disks = disks

	if err := marker.Release(ctx); err != nil {
		return err
	}

	erasing := drives.SystemVolumeUUIDs()

	if r.wipesSystem() {
		if err := (systemWipe{reset: r, node: node, drives: drives, boot: boot}).run(ctx); err != nil {
			return err
		}

		erasing, act.Sent = r.spec.System.Uuids, r.Timestamp()
	}

	err := r.change(ctx, func(s *pb.MachineResetSpec) {
		s.Call, s.Erasing, s.Step.Blocker = act, erasing, r.Blocker(s.Step.Blocker, wait.Resetting)
	})
	if err != nil {
		return err
	}

	step.Log(r.Job, r.res).Info("resetting the machine", zap.Strings("volumes", volumes))

	if err := call(node, volumes); err != nil {
		return err
	}

	return wait.Resetting
}

// describeReconfigured words the end of a machine that came back from its reset with a configuration from elsewhere.
func describeReconfigured(drives disk.Drives, chain teardown.Chain, wiped []string) *teardown.Outcome {
	outcome := teardown.Done("reset, but not in maintenance mode: it has fetched a configuration again, from its platform or from talos.config=")

	for _, id := range wiped {
		if drive, err := drives.Find(chain.Owned[id].GetIdentity()); err == nil && !drive.IsBlank() {
			outcome = outcome.ButNot(fmt.Sprintf("blank: %s was wiped, and now shows %s", drive, drive.Content()))
		}
	}

	return outcome
}

// judgeReset looks at the disks of a machine in maintenance mode.
func judgeReset(drives disk.Drives, chain teardown.Chain, wiped []string, erasing map[string]string) (*teardown.Outcome, error) {
	outcome := teardown.Done("in maintenance mode")

	for _, id := range wiped {
		identity := chain.Owned[id].GetIdentity()

		switch drive, err := drives.Find(identity); {
		case err != nil && identity.GetPartitionUuid() != "":
		case err != nil:
			return nil, target.InDoubt(id).Because(err)
		case !drive.IsBlank():
			return nil, errRewritten(id, drive)
		}
	}

	if len(wiped) > 0 {
		outcome.Detail += ", its wiped disks still blank"
	}

	// A machine that was started from an ISO is in maintenance mode too, and would come back as a member.
	if system := drives.System(); system != nil && system.HasFormatted(constants.StatePartitionLabel) {
		return nil, wait.StateNotErased.About(system.String())
	}

	for _, drive := range drives {
		for _, partition := range drive.Paths[0].Partitions {
			if _, asked := erasing[partition.Label]; asked && partition.Content == nil {
				return nil, wait.PartitionUnprobed.About(partition.Label)
			}
		}
	}

	for _, partition := range drives.Partitions() {
		switch label, content := partition.Identity.PartitionLabel, partition.Paths[0].Content; {
		case erasing[label] != "" && content.GetUuid() == erasing[label]:
			outcome = outcome.ButNot("erased: " + partition.String())
		case !partition.IsBlank() && slices.Contains(disk.SystemVolumes, label):
			outcome = outcome.And(partition.String() + ", which Talos did not have open, is left")
		}
	}

	return outcome, nil
}
