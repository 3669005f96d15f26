package inventory

import (
	"context"
	"sync"

	"github.com/cosi-project/runtime/pkg/resource"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/binding"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// NewFollower returns the controller that follows what Talos sees on the owned disks that only their content identifies.
func NewFollower() *job.Controller {
	return job.New(job.Spec{
		Name:      "DiskFollower",
		Keys:      []resource.Type{resources.MachineType},
		Triggers:  job.On(job.ItsMachine, resources.OwnedDiskType),
		Outputs:   []resource.Type{resources.OwnedDiskType},
		Run:       followDisks,
		StateOnly: true,
	})
}

func followDisks(ctx context.Context, j *job.Job) error {
	machine, err := query.Lookup(ctx, query.NoCopy(j), resources.NewMachine, j.ID)
	if err != nil {
		return err
	}

	owned, err := query.Specs(ctx, query.NoCopy(j), resources.NewOwnedDisk, query.OnMachine(j.ID))
	if err != nil {
		return err
	}

	drives := sync.OnceValue(func() disk.Drives { return disk.Group(machine.GetDisks()) })

	for id, spec := range owned {
		if !disk.KnownByContent(spec) && spec.Names > 0 {
			continue
		}

		bound, err := query.Lookup(ctx, query.NoCopy(j), resources.NewDiskBinding, j.ID)
		if err != nil {
			return err
		}

		err = job.Change(ctx, j, resources.NewOwnedDisk, id, func(d *pb.OwnedDiskSpec) {
			binding.Complete(d, bound.GetEntries(), drives(), machine.GetBootId())
			drives().Follow(d, machine.GetSighting())
		})
		if err != nil {
			return err
		}
	}

	return nil
}
