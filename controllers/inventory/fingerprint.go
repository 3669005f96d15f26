package inventory

import (
	"context"

	"github.com/cosi-project/runtime/pkg/resource"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/fingerprint"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/infra/wipeagent"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// NewFingerprints returns the controller that reads the owned disks which only their content identifies, in each boot and
// whenever Talos shows a write.
func NewFingerprints(agents *wipeagent.Builds) *job.Controller {
	return job.New(job.Spec{
		Name:     "DiskFingerprint",
		Keys:     []resource.Type{resources.MachineType, resources.DiskReleaseType},
		Triggers: job.On(job.ItsMachine, resources.OwnedDiskType),
		Queued:   true,
		Outputs:  []resource.Type{resources.OwnedDiskType},
		Run:      func(ctx context.Context, j *job.Job) error { return takeFingerprints(ctx, j, agents) },
	})
}

func takeFingerprints(ctx context.Context, j *job.Job, agents *wipeagent.Builds) error {
	latest := query.Latest(j)

	owned, err := query.Specs(ctx, latest, resources.NewOwnedDisk, query.OnMachine(j.ID))
	if !fingerprint.Needed(owned) {
		return err
	}

	machine, err := query.Lookup(ctx, latest, resources.NewMachine, j.ID)
	if machine.GetMode() != pb.MachineMode_MACHINE_MODE_CONFIGURED {
		return err
	}

	if len(fingerprint.Due(disk.Look{Owned: owned, Boot: machine.BootId, Drives: disk.Group(machine.Disks)}, false)) == 0 {
		return nil
	}

	// From its release on, the steps compare a disk themselves, and a scan's lock would be in a wipe's way.
	if release, err := query.Lookup(ctx, latest, resources.NewDiskRelease, j.ID); err != nil || release != nil {
		return err
	}

	node, _, err := job.Dial(ctx, j, j.ID)
	if err != nil {
		return err
	}

	defer node.Close()

	disks, err := node.Disks(ctx)
	if err != nil || !node.Configured {
		return err
	}

	agent, _ := agents.For(machine.TalosVersion, machine.Arch, machine.Agent) // without one, Talos's view has to do
	_, err = fingerprint.Check{Job: j, Node: node, Agent: agent, Chain: teardown.Chain{Owned: owned}, Drives: disk.Group(disks)}.Run(ctx)

	return err
}
