package target

import (
	"context"
	"slices"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// MarkUnfinished stores that only zeroing every byte can finish the wipe of a disk. The mark is on the Machine, so that it
// outlasts a rebind, a change of the entry and the cluster itself.
func MarkUnfinished(ctx context.Context, j *job.Job, identity *pb.DiskIdentity, found string) error {
	return job.Change(ctx, j, resources.NewMachine, j.ID, func(m *pb.MachineSpec) {
		if disk.UnfinishedWipe(m, identity) == nil {
			m.UnfinishedWipes = append(m.UnfinishedWipes, &pb.UnfinishedWipe{Identity: identity, Found: found})
		}
	})
}

func UnmarkUnfinished(ctx context.Context, j *job.Job, identity *pb.DiskIdentity) error {
	machine, err := query.Lookup(ctx, query.NoCopy(j), resources.NewMachine, j.ID)
	if disk.UnfinishedWipe(machine, identity) == nil {
		return err
	}

	return job.Change(ctx, j, resources.NewMachine, j.ID, func(m *pb.MachineSpec) {
		m.UnfinishedWipes = slices.DeleteFunc(m.UnfinishedWipes, func(w *pb.UnfinishedWipe) bool { return disk.SameButForSize(w.Identity, identity) })
	})
}
