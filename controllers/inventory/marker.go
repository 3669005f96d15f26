package inventory

import (
	"context"

	"github.com/cosi-project/runtime/pkg/resource"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// NewMarker returns the controller that marks the members which get no configuration: those of an earlier release, those that
// have lost their mark, and those of an imported cluster that own disks.
func NewMarker() *job.Controller {
	return job.New(job.Spec{
		Name:    "MachineMark",
		Keys:    []resource.Type{resources.MachineType, resources.DiskBindingType},
		Queued:  true,
		Outputs: []resource.Type{resources.MachineType},
		Run:     markMember,
	})
}

func markMember(ctx context.Context, j *job.Job) error {
	// These reads need not wait for the disk, since the marker stores its intent after them and waits for that.
	expected, err := connect.Expect(ctx, query.Latest(j), j.ID)
	machine := expected.Machine

	if err != nil || machine.GetMode() != pb.MachineMode_MACHINE_MODE_CONFIGURED || expected.Incarnation == "" || connect.HoldDue(expected) == nil {
		return err
	}

	member, err := query.Find[*omni.ClusterMachine](ctx, query.Latest(j), j.ID)
	if err != nil {
		return err
	}

	bound, err := query.Binding(ctx, query.Latest(j), j.ID)
	if err != nil {
		return err
	}

	if member == nil || (object.HasLabel(member, resources.LabelImported) && len(bound.Owned) == 0) {
		return nil
	}

	node, _, err := job.Dial(ctx, j, j.ID)
	if err != nil {
		return err
	}

	defer node.Close()

	return job.Marker(ctx, j, node).Hold(ctx)
}
