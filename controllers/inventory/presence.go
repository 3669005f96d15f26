package inventory

import (
	"cmp"
	"context"

	"github.com/cosi-project/runtime/pkg/resource"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/service/progress"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// NewPresence returns the controller that notes since when an owned disk has been missing or changed.
func NewPresence() *job.Controller {
	return job.New(job.Spec{
		Name:      "DiskPresence",
		Keys:      []resource.Type{resources.MachineType},
		Triggers:  job.On(job.ItsMachine, resources.OwnedDiskType),
		Outputs:   []resource.Type{resources.OwnedDiskType},
		Run:       notePresence,
		StateOnly: true,
	})
}

func notePresence(ctx context.Context, j *job.Job) error {
	machine, err := query.Lookup(ctx, query.NoCopy(j), resources.NewMachine, j.ID)
	if err != nil {
		return err
	}

	owned, err := query.Specs(ctx, query.NoCopy(j), resources.NewOwnedDisk, query.OnMachine(j.ID))
	if err != nil {
		return err
	}

	if len(owned) == 0 {
		return nil
	}

	drives := disk.Group(machine.GetDisks())

	for id, spec := range owned {
		var since *timestamppb.Timestamp

		if progress.DiskTrouble(id, spec, machine, drives) != nil {
			since = cmp.Or(spec.MissingSince, j.Timestamp())
		}

		if since == spec.MissingSince {
			continue
		}

		if err := job.Change(ctx, j, resources.NewOwnedDisk, id, func(d *pb.OwnedDiskSpec) { d.MissingSince = since }); err != nil {
			return err
		}
	}

	return nil
}
