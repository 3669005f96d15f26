package inventory

import (
	"cmp"
	"context"

	"github.com/cosi-project/runtime/pkg/resource"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/binding"
	"cleanslate.dev/cleanslate/internal/disk"
	"cleanslate.dev/cleanslate/internal/fleet"
	"cleanslate.dev/cleanslate/internal/store"
)

// NewFollower returns the controller that follows what Talos sees on the owned disks that only their content identifies.
func NewFollower() *job.Controller {
	return job.New(job.Spec{
		Name:     "DiskFollower",
		Keys:     []resource.Type{resources.MachineType},
		Triggers: job.On(job.ItsMachine, resources.OwnedDiskType),
		Reads:    []resource.Type{resources.DiskBindingType},
		Outputs:  []resource.Type{resources.OwnedDiskType},
		Run:      followDisks,
		Inward:   true,
	})
}

func followDisks(ctx context.Context, j *job.Job) error {
	machine, machineErr := fleet.Lookup(store.Shared(ctx), j, resources.NewMachine, j.ID)
	owned, ownedErr := fleet.Specs(store.Shared(ctx), j, resources.NewOwnedDisk, fleet.OnMachine(j.ID))

	err := cmp.Or(machineErr, ownedErr)
	if err != nil {
		return err
	}

	drives := disk.Group(machine.GetDisks())

	for id, spec := range owned {
		if !disk.KnownByContent(spec) && spec.Names > 0 {
			continue
		}

		bound, err := fleet.Lookup(store.Shared(ctx), j, resources.NewDiskBinding, j.ID)
		if err != nil {
			return err
		}

		err = job.Change(ctx, j, resources.NewOwnedDisk, id, func(d *pb.OwnedDiskSpec) {
			binding.Complete(d, bound.GetEntries(), drives, machine.GetBootId())
			drives.Follow(d, machine.GetSighting())
		})
		if err != nil {
			return err
		}
	}

	return nil
}
