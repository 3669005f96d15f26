package plan

import (
	"context"
	"slices"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// HoldRestored holds a teardown that nobody was shown, and whose disks are those of a backup.
const HoldRestored = "restored-template"

// doubtRestored keeps a plan from wiping, unasked, a disk that only the template of a backup may still own.
func (p Planner) doubtRestored(ctx context.Context, plan *pb.Plan) error {
	incarnation, err := query.Lookup(ctx, p, resources.NewIncarnation, plan.Cluster)
	if err != nil || !incarnation.GetRestored() || !slices.ContainsFunc(plan.Machines, teardown.Destroys) {
		return err
	}

	sync, err := query.Lookup(ctx, p, resources.NewTemplateSync, plan.Cluster)
	if err != nil || (sync != nil && !sync.Restored) {
		return err
	}

	plan.Warnings = append(plan.Warnings, "no template has been synced since the restore, so this plan may have disks that were given up after the backup")

	if p.Unseen && !slices.Contains(plan.Holds, HoldRestored) {
		plan.Holds = append(plan.Holds, HoldRestored)
	}

	return nil
}
