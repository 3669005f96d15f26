package wipe

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/teardown/internal/target"
	"cleanslate.dev/cleanslate/internal/domain/binding"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/infra/wipeagent"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// A serial that more machines than this report is one that a hypervisor gives to all of them.
const maxSameSerial = 8

// checkSameSerial holds the wipe of a disk whose serial and content a member that stays in its cluster sees too. Hypervisors repeat
// serials, and Talos does not know every format, so it takes the wipe agent on both machines to tell.
func (w *agentWipe) checkSameSerial(ctx context.Context, node *talos.Node, id string, drive *disk.Drive) error {
	if binding.IsExclusive(w.chain.Owned[id]) || w.chain.Written(id) {
		return nil
	}

	others, err := query.SameSerial(ctx, w, w.ID, drive)
	if err != nil || len(others) > maxSameSerial {
		return err
	}

	var own []string

	for _, other := range slices.Sorted(maps.Keys(others)) {
		stays, err := w.staysMember(ctx, other)
		if err != nil {
			return err
		}

		if !stays {
			continue
		}

		if own == nil {
			if own, err = marksOf(ctx, w.agent, node, drive); len(own) == 0 {
				return err
			}
		}

		theirs, err := w.marksOn(ctx, other, others[other])
		if err != nil {
			return target.UsedElsewhere(id).Because(fmt.Errorf("%s may be in use by machine %s, which reports the same serial and cannot be asked what its disk holds (%s)", drive, other, err.Error()))
		}

		if slices.Equal(own, theirs) {
			return target.UsedElsewhere(id).Because(fmt.Errorf("%s may be in use by machine %s, which sees the same serial and content", drive, other))
		}
	}

	return nil
}

// staysMember tells whether a machine may run workloads, and is not being torn down.
func (w *agentWipe) staysMember(ctx context.Context, machine string) (bool, error) {
	expected, err := connect.Expect(ctx, w, machine)

	return expected.Joined != 0 && !expected.Joining && !expected.Leaving, err
}

func (w *agentWipe) marksOn(ctx context.Context, machine string, identity *pb.DiskIdentity) ([]string, error) {
	spec, err := query.Lookup(ctx, w, resources.NewMachine, machine)
	if err != nil {
		return nil, err
	}

	agent, err := w.agents.For(spec.GetTalosVersion(), spec.GetArch(), spec.GetAgent())
	if err != nil {
		return nil, err
	}

	node, _, err := job.Dial(ctx, w.Job, machine)
	if err != nil {
		return nil, err
	}

	defer node.Close()

	disks, err := node.Disks(ctx)
	if err != nil {
		return nil, err
	}

	drive, err := disk.Group(disks).Find(identity)
	if err != nil {
		return nil, err
	}

	return marksOf(ctx, agent, node, drive)
}

func marksOf(ctx context.Context, agent *wipeagent.Agent, node *talos.Node, drive *disk.Drive) ([]string, error) {
	marks, err := agent.Marks(ctx, node, disk.Drives{drive})

	return marks[drive.Name()], err
}
