package fleet

import (
	"context"
	"slices"

	"github.com/cosi-project/runtime/pkg/resource"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/power"
)

// WayOutRestored ends the wait for a machine that a backup may be wrong about.
const WayOutRestored = "if its disks hold nothing newer than the backup: cleanslate machine add ADDRESS --trust-backup; " +
	"else `teardown abandon` it or `forget` its cluster, and `machine write-off` any debt"

// Held is what a restore has put on hold.
type Held struct {
	Teardowns, Machines int
}

// Hold changes the resources of a backup so that none of its intent is acted on unchecked. Since then a teardown may have been
// cancelled, a template may have changed, and any machine may have served another cluster.
func Hold(all []resource.Resource) Held {
	var held Held

	for _, res := range all {
		switch res := res.(type) {
		case *resources.Machine:
			m := Value(res)
			m.Restored, m.Confirmed, held.Machines = true, nil, held.Machines+1

			if m.Reading.GetState() != power.Gone {
				m.Reading = nil
			}

			power.Judge(m)
		case *resources.MachineConfig:
			Value(res).Restored = true
		case *resources.Incarnation:
			Value(res).Restored = true
		case *resources.TemplateSync:
			Value(res).Restored = true
		case *resources.TeardownRequest:
			if spec := Value(res); !spec.Forget {
				spec.Amendments, held.Teardowns = append(spec.Amendments, &pb.Amendment{By: "restore", At: timestamppb.Now(), Pause: true}), held.Teardowns+1
			}
		}
	}

	return held
}

// HoldRestored holds a teardown that nobody was shown, and whose disks are those of a backup.
const HoldRestored = "restored-template"

// doubtRestored keeps a plan from wiping, unasked, a disk that only the template of a backup may still own.
func (p Planner) doubtRestored(ctx context.Context, plan *pb.Plan) error {
	incarnation, err := Lookup(ctx, p, resources.NewIncarnation, plan.Cluster)
	if err != nil || !incarnation.GetRestored() || !slices.ContainsFunc(plan.Machines, Destroys) {
		return err
	}

	sync, err := Lookup(ctx, p, resources.NewTemplateSync, plan.Cluster)
	if err != nil || (sync != nil && !sync.Restored) {
		return err
	}

	plan.Warnings = append(plan.Warnings, "no template has been synced since the restore, so this plan may have disks that were given up after the backup")

	if p.Unseen && !slices.Contains(plan.Holds, HoldRestored) {
		plan.Holds = append(plan.Holds, HoldRestored)
	}

	return nil
}
