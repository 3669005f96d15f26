package inventory

import (
	"context"
	"errors"

	"github.com/cosi-project/runtime/pkg/resource"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/wipeagent"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// NewAgentCheck returns the controller that tries cleanslate-wipe once in each boot of a member that owns disks, so that a
// plan knows beforehand whether the machine lets it run.
func NewAgentCheck(agents *wipeagent.Builds) *job.Controller {
	return job.New(job.Spec{
		Name:    "AgentCheck",
		Keys:    []resource.Type{resources.MachineType, resources.DiskBindingType, resources.MachineConfigType},
		Queued:  true,
		Outputs: []resource.Type{resources.MachineType},
		Run:     func(ctx context.Context, j *job.Job) error { return checkAgent(ctx, j, agents) },
	})
}

func checkAgent(ctx context.Context, j *job.Job, agents *wipeagent.Builds) error {
	machine, err := query.Lookup(ctx, query.NoCopy(j), resources.NewMachine, j.ID)
	if machine.GetMode() != pb.MachineMode_MACHINE_MODE_CONFIGURED {
		return err
	}

	config, err := query.Lookup(ctx, query.NoCopy(j), resources.NewMachineConfig, j.ID)
	if err != nil || isChecked(machine, config) {
		return err
	}

	if _, obstacle := agents.For(machine.TalosVersion, machine.Arch, nil); obstacle != nil {
		return nil //nolint:nilerr // the plan says so without a try
	}

	owned, err := ownedByMember(ctx, j)
	if len(owned) == 0 {
		return err
	}

	check, err := tryAgent(ctx, j, agents, owned)
	if check == nil {
		return err
	}

	check.Config = config.GetApplied()

	if err = job.Change(ctx, j, resources.NewMachine, j.ID, func(m *pb.MachineSpec) { m.Agent = check }); err != nil || check.Failure == "" {
		return err
	}

	return wait.AgentFailed.Because(errors.New(check.Failure))
}

// isChecked tells whether another try would show nothing new. Only another configuration lifts a refusal within a boot.
func isChecked(machine *pb.MachineSpec, config *pb.MachineConfigSpec) bool {
	last := machine.Agent

	return last.GetBootId() == machine.BootId && last.GetFailure() == "" && (last.GetRefusal() == "" || last.Config == config.GetApplied())
}

// ownedByMember returns none for a machine that is being torn down: its plan stands.
func ownedByMember(ctx context.Context, j *job.Job) ([]*pb.DiskIdentity, error) {
	member, err := query.Find[*omni.ClusterMachine](ctx, j, j.ID)
	if member == nil || object.IsTearingDown(member) {
		return nil, err
	}

	bound, err := query.Binding(ctx, query.NoCopy(j), j.ID)
	if !bound.Member {
		return nil, err
	}

	return bound.Identities(), err
}

// tryAgent returns nil if there is nothing to try it on.
func tryAgent(ctx context.Context, j *job.Job, agents *wipeagent.Builds, owned []*pb.DiskIdentity) (*pb.AgentCheck, error) {
	node, _, err := job.Dial(ctx, j, j.ID)
	if err != nil {
		return nil, err
	}
	defer node.Close()

	disks, err := node.Disks(ctx)
	if err != nil || !node.Configured {
		return nil, err
	}

	for _, identity := range owned {
		if drive, err := disk.Group(disks).Find(identity); err == nil {
			return agents.Check(ctx, node, drive)
		}
	}

	return nil, nil
}
