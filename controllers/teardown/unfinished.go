package teardown

import (
	"context"
	"slices"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/fleet"
	"cleanslate.dev/cleanslate/internal/store"
)

// markUnfinished stores that only zeroing every byte can finish the wipe of a disk. The mark is on the Machine, so that it
// outlasts a rebind, a change of the entry and the cluster itself.
func markUnfinished(ctx context.Context, j *job.Job, identity *pb.DiskIdentity, found string) error {
	return job.Change(ctx, j, resources.NewMachine, j.ID, func(m *pb.MachineSpec) {
		if fleet.UnfinishedWipe(m, identity) == nil {
			m.UnfinishedWipes = append(m.UnfinishedWipes, &pb.UnfinishedWipe{Identity: identity, Found: found})
		}
	})
}

func unmarkUnfinished(ctx context.Context, j *job.Job, identity *pb.DiskIdentity) error {
	machine, err := fleet.Lookup(store.Shared(ctx), j, resources.NewMachine, j.ID)
	if fleet.UnfinishedWipe(machine, identity) == nil {
		return err
	}

	return job.Change(ctx, j, resources.NewMachine, j.ID, func(m *pb.MachineSpec) {
		m.UnfinishedWipes = slices.DeleteFunc(m.UnfinishedWipes, func(w *pb.UnfinishedWipe) bool { return fleet.SameButForSize(w.Identity, identity) })
	})
}

// mustZero tells whether a scan of a disk may no longer find all that it holds, and what it held if that is known. lesser is
// the mechanism that would be used otherwise, and that can take up its own work again.
func (w wiping) mustZero(ctx context.Context, chain fleet.Chain, id string, identity *pb.DiskIdentity, lesser pb.WipeMechanism) (bool, string, error) {
	machine, err := fleet.Lookup(store.Shared(ctx), w, resources.NewMachine, w.ID)
	if mark := fleet.UnfinishedWipe(machine, identity); mark != nil || err != nil {
		return true, mark.GetFound(), err
	}

	// An earlier release left no mark.
	found, unlabelled := chain.Releases[w.ID].GetUnlabelled()[id]
	wipe := chain.Wipes[id].Wipe

	return unlabelled || (wipe.Started != nil && wipe.Mechanism != lesser), found, nil
}
