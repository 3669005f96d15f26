package reset

import (
	"cmp"
	context "context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/gen/xslices"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	timestamppb "google.golang.org/protobuf/types/known/timestamppb"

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
	"cleanslate.dev/cleanslate/internal/state/store"
)

var errResetting = job.AwaitMachine("the machine to come back in maintenance mode", wait.WayOutUnreachable)

// NewController returns the controller that resets machines. Talos reports nothing of a reset's outcome, so the step
// ends only when the machine is seen in maintenance mode with its wiped disks still blank, or with its shutdown.
func NewController(programs *wipeagent.Builds, signer *record.Signer, provider power.Provider, rebootTimeout time.Duration) *job.Controller {
	return job.New(job.Spec{
		Name:     "MachineReset",
		Keys:     []resource.Type{resources.MachineResetType, resources.MachineType, resources.DebtType},
		Triggers: job.On(job.ItsMachine, resources.DiskWipeType).With(job.ItsMembers, resources.TeardownRequestType),
		Queued:   true,
		Reads:    append([]resource.Type{resources.TemplateSyncType}, step.Reads...),
		Outputs:  []resource.Type{resources.MachineResetType, resources.MachineType, resources.WipeRecordType},
		Run: func(ctx context.Context, j *job.Job) error {
			return step.Run(ctx, j, resources.NewMachineReset, j.ID, func(res *resources.MachineReset) (string, error) {
				r := &reset{Job: j, res: res, spec: object.Spec(res), agents: programs, signer: signer, rebootTimeout: rebootTimeout}

				outcome, err := r.run(ctx, provider)
				if err != nil || outcome == "" {
					return "", err
				}

				return outcome, r.closeSystemWipes(ctx)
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
	configured    bool
	rebootTimeout time.Duration
}

// change makes a change to this run's copy too.
func (r *reset) change(ctx context.Context, change func(*pb.MachineResetSpec)) error {
	change(r.spec)

	return job.Change(ctx, r.Job, resources.NewMachineReset, r.ID, change)
}

func (r *reset) run(ctx context.Context, provider power.Provider) (string, error) {
	config, configErr := query.Lookup(store.Shared(ctx), r, resources.NewMachineConfig, r.ID)
	chain, chainErr := query.LoadChain(store.Shared(ctx), r, query.OnMachine(r.ID))

	if err := cmp.Or(configErr, chainErr); err != nil || !chain.Wiped(r.spec.Disks...) {
		return "", err
	}

	debt := chain.Debts[r.ID]
	r.chain, r.configured = chain, config.GetSent() != nil || debt.GetConfigured() || chain.Releases[r.ID].GetWipeOnlySent() != nil

	switch {
	case teardown.Closed(debt):
		return teardown.Owing(debt), nil
	case debt.GetOwed() || !teardown.EndsOff(r.spec.Policy):
		return r.toMaintenance(ctx)
	default:
		return (&shutdown{reset: r, provider: provider}).run(ctx)
	}
}

func (r *reset) toMaintenance(ctx context.Context) (string, error) {
	return r.advance(ctx, func(node *talos.Node, volumes []string) error { return node.Reset(ctx, volumes, false) })
}

// resetCall asks a machine to erase these system volumes.
type resetCall func(node *talos.Node, volumes []string) error

// advance takes the reset one step further, and words what it has seen once the machine is back from it.
func (r *reset) advance(ctx context.Context, send resetCall) (string, error) {
	if !r.configured {
		return "never configured, so not reset", nil
	}

	node, _, err := job.DialAfter(ctx, r.Job, r.ID, step.RebootOf(r.spec.Call, r.rebootTimeout, func() error {
		return r.change(ctx, func(s *pb.MachineResetSpec) { s.Call.Forced = true })
	}))
	if err != nil {
		return "", r.explainSilence(err)
	}

	defer node.Close()

	disks, err := node.Disks(ctx)
	if err != nil {
		return "", err
	}

	drives := disk.Group(disks)
	wiped := xslices.Filter(r.spec.Disks, func(id string) bool { return r.chain.Owned[id].GetWrittenOffBy() == "" })

	if !node.Configured {
		outcome, err := judgeReset(drives, r.chain, wiped, r.spec.Erasing)
		if err != nil {
			return "", err
		}

		return r.noteLostSystemDisk(ctx, outcome, disks)
	}

	boot, err := node.BootID(ctx)
	if err != nil {
		return "", err
	}

	// Another reset would end the same way.
	if r.spec.Call.GetFromBootId() != boot && r.spec.System.GetBootId() != boot && drives.Erased(r.spec.Erasing) {
		return describeReconfigured(drives, r.chain, wiped), nil
	}

	// A partition that was wiped gives its space back.
	for _, id := range wiped {
		if drive, err := drives.Resolve(r.chain.Owned[id].GetIdentity()); err == nil && drive.IsPartition() {
			if !drive.IsBlank() {
				return "", job.Refused(rewritten(drive), target.WayOutDisk(id))
			}

			return "", cmp.Or(node.DropPartition(ctx, drive.Name()), job.Wait("partition "+drive.Name()+" to go", job.WayOutRetry))
		}
	}

	return "", r.send(ctx, node, boot, drives, send)
}

// explainSilence tells a machine that is off from one that has come back from its reset with another cluster's configuration.
// That one shows us nothing, so its reset cannot be verified.
func (r *reset) explainSilence(err error) error {
	dial, ok := errors.AsType[*talos.DialError](err)
	if !ok || r.spec.Call == nil || !slices.ContainsFunc(dial.ByAddress(), func(f talos.Failure) bool { return f.Cause == talos.CauseCredentials }) {
		return err
	}

	giveUp := "to go on without it: cleanslate teardown abandon " + omni.ClusterOf(r.res) + " " + r.ID
	if teardown.IsOwed(r.res) {
		giveUp = "to give up on it: cleanslate machine write-off " + r.ID
	}

	return job.AwaitMachine("the machine to come back in maintenance mode: since its reset it answers with another cluster's configuration, "+
		"which it may have fetched from its platform or from talos.config=",
		"remove the configuration there, and reset the machine with that cluster's talosconfig; "+giveUp)
}

// noteLostSystemDisk keeps a machine whose system disk was taken out from passing for one that was reset.
func (r *reset) noteLostSystemDisk(ctx context.Context, outcome string, disks []*pb.Disk) (string, error) {
	machine, err := query.Lookup(store.Shared(ctx), r, resources.NewMachine, r.ID)
	if system := machine.GetClaim().GetSystemDisk(); system != nil && !mark.HasDisk(disks, system) {
		outcome += "; " + teardown.OutcomeNot + "reset: the disk that had its configuration (" + disk.Describe(system) + ") is no longer in it"
	}

	return outcome, err
}

func rewritten(drive *disk.Drive) error {
	return fmt.Errorf("%s was wiped, and now shows %s", drive, drive.Content())
}

func (r *reset) send(ctx context.Context, node *talos.Node, boot string, drives disk.Drives, call resetCall) error {
	if step.IsPending(r.spec.Call, boot) {
		return errResetting
	}

	volumes := drives.ToReset()

	act := step.NextBoot(r.spec.Call, boot)
	if act == nil {
		return job.Wait(fmt.Sprintf("a reset by hand: the machine came back configured from %d resets", step.MaxBoots),
			"see why in `talosctl dmesg`, then run `talosctl reset --graceful=false --reboot --system-labels-to-wipe "+strings.Join(volumes, ",")+"`")
	}

	// Afterwards the machine is in maintenance mode, where Talos takes no write to META.
	if err := job.Marker(ctx, r.Job, node).Release(ctx); err != nil {
		return err
	}

	erasing := drives.SystemVolumeUUIDs()

	if r.wipesSystem() {
		if err := (systemWipe{reset: r, node: node, drives: drives, boot: boot}).run(ctx); err != nil {
			return err
		}

		erasing, act.Sent = r.spec.System.Uuids, timestamppb.Now()
	}

	if err := r.change(ctx, func(s *pb.MachineResetSpec) { s.Call, s.Erasing = act, erasing }); err != nil {
		return err
	}

	return cmp.Or(call(node, volumes), errResetting)
}

// describeReconfigured words the end of a machine that came back from its reset with a configuration from elsewhere.
func describeReconfigured(drives disk.Drives, chain teardown.Chain, wiped []string) string {
	outcome := "reset, but not in maintenance mode: it has fetched a configuration again, from its platform or from talos.config="

	for _, id := range wiped {
		if drive, err := drives.Find(chain.Owned[id].GetIdentity()); err == nil && !drive.IsBlank() {
			outcome += "; " + rewritten(drive).Error()
		}
	}

	return outcome
}

// judgeReset looks at the disks of a machine in maintenance mode.
func judgeReset(drives disk.Drives, chain teardown.Chain, wiped []string, erasing map[string]string) (string, error) {
	outcome := "in maintenance mode"

	for _, id := range wiped {
		identity := chain.Owned[id].GetIdentity()

		switch drive, err := drives.Find(identity); {
		case err != nil && identity.GetPartitionUuid() != "":
		case err != nil:
			return "", job.Refused(err, target.WayOutDisk(id))
		case !drive.IsBlank():
			return "", job.Refused(rewritten(drive), target.WayOutDisk(id))
		}
	}

	if len(wiped) > 0 {
		outcome += ", its wiped disks still blank"
	}

	// A machine that was started from an ISO is in maintenance mode too, and would come back as a member.
	if system := drives.System(); system != nil && system.HasFormatted(constants.StatePartitionLabel) {
		return "", job.Wait("STATE to be erased: the machine is in maintenance mode, but its configuration is still on "+system.String(),
			"boot the machine from its system disk, so that it can be reset; if it no longer boots from that, power it off, and `status` then shows how to go on without it")
	}

	for _, partition := range drives.Partitions() {
		switch label, content := partition.Identity.PartitionLabel, partition.Paths[0].Content; {
		case erasing[label] != "" && content.GetUuid() == erasing[label]:
			outcome += fmt.Sprintf("; %serased: %s", teardown.OutcomeNot, partition)
		case !partition.IsBlank() && slices.Contains(disk.SystemVolumes, label):
			outcome += fmt.Sprintf("; %s, which Talos did not have open, is left", partition)
		}
	}

	return outcome, nil
}
