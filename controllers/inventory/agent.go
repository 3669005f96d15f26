package inventory

import (
	"context"
	"errors"
	"fmt"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/gen/xslices"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/binding"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/wipeagent"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// NewAgentCheck returns the controller that tries cleanslate-wipe once in each boot of a member that owns disks, so that a
// plan knows beforehand whether the machine lets it run, and which drives can be purged.
func NewAgentCheck(agents *wipeagent.Builds) *job.Controller {
	return job.New(job.Spec{
		Name:     "AgentCheck",
		Keys:     []resource.Type{resources.MachineType, resources.DiskBindingType, resources.MachineConfigType},
		Triggers: job.On(job.ItsMachine, resources.OwnedDiskType),
		Queued:   true,
		Outputs:  []resource.Type{resources.MachineType},
		Run:      func(ctx context.Context, j *job.Job) error { return checkAgent(ctx, j, agents) },
	})
}

func checkAgent(ctx context.Context, j *job.Job, agents *wipeagent.Builds) error {
	if stays, err := isStayingMember(ctx, j); !stays {
		return err
	}

	machine, err := query.Lookup(ctx, query.NoCopy(j), resources.NewMachine, j.ID)
	if machine.GetMode() != pb.MachineMode_MACHINE_MODE_CONFIGURED {
		return err
	}

	config, err := query.Lookup(ctx, query.NoCopy(j), resources.NewMachineConfig, j.ID)
	if err != nil {
		return err
	}

	bound, err := query.Binding(ctx, query.NoCopy(j), j.ID)
	if !bound.Member || len(bound.Owned) == 0 || isChecked(machine, config, bound) {
		return err
	}

	if _, obstacle := agents.For(machine.TalosVersion, machine.Arch, nil); obstacle != nil {
		return nil //nolint:nilerr // the plan says so without a try
	}

	// The reads since the first look may have waited for the disk.
	if stays, err := isStayingMember(ctx, j); !stays {
		return err
	}

	check, support, err := tryAgent(ctx, j, agents, bound)
	if check == nil {
		return err
	}

	check.Config, check.Purges = config.GetApplied(), purgesDigest(bound)

	err = job.Change(ctx, j, resources.NewMachine, j.ID, func(m *pb.MachineSpec) {
		m.Agent = check
		disk.NotePurgeSupport(m, support)
	})
	if err != nil || check.Failure == "" {
		return err
	}

	return wait.AgentFailed.Because(errors.New(check.Failure))
}

// isChecked tells whether another try would show nothing new. Only another configuration lifts a refusal within a boot.
func isChecked(machine *pb.MachineSpec, config *pb.MachineConfigSpec, bound binding.State) bool {
	last := machine.Agent

	return last.GetBootId() == machine.BootId && last.GetFailure() == "" && last.GetPurges() == purgesDigest(bound) &&
		(last.GetRefusal() == "" || last.Config == config.GetApplied())
}

func purgesDigest(bound binding.State) string {
	if len(bound.ToPurge()) == 0 {
		return ""
	}

	return object.Digest(fmt.Append(nil, xslices.Map(bound.ToPurge(), disk.Describe)))
}

// isStayingMember leaves out a machine that is being torn down: its plan stands.
func isStayingMember(ctx context.Context, j *job.Job) (bool, error) {
	member, err := query.Find[*omni.ClusterMachine](ctx, query.Latest(j), j.ID)

	return member != nil && !object.IsTearingDown(member), err
}

// tryAgent returns no check if there is nothing to try it on. It also asks the disks that are to be purged how they can be.
func tryAgent(ctx context.Context, j *job.Job, agents *wipeagent.Builds, bound binding.State) (*pb.AgentCheck, []*pb.PurgeSupport, error) {
	node, _, err := job.Dial(ctx, j, j.ID)
	if err != nil {
		return nil, nil, err
	}

	defer node.Close()

	disks, err := node.Disks(ctx)
	if err != nil || !node.Configured {
		return nil, nil, err
	}

	drives := disk.Group(disks)

	owned := drives.FindAll(bound.Identities())
	if len(owned) == 0 {
		return nil, nil, nil
	}

	return agents.Check(ctx, node, owned[0], drives.FindAll(bound.ToPurge())...)
}
