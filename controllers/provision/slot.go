package provision

import (
	"context"
	"maps"
	"slices"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/rollout"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/state/query"
)

func controlPlanesOf(ctx context.Context, r query.Reader, cluster string) ([]*omni.MachineSetNode, error) {
	return query.List[*omni.MachineSetNode](ctx, r, state.WithLabelQuery(resource.LabelEqual(omni.LabelCluster, cluster), resource.LabelExists(omni.LabelControlPlane)))
}

// takeSlot stores a machine's claim to a rollout slot, if its set has one free.
func (d *delivery) takeSlot(ctx context.Context, change rollout.Change, claim func(*pb.MachineConfigSpec)) error {
	d.slots.Lock()
	defer d.slots.Unlock()

	if err := d.awaitSlot(ctx, change); err != nil {
		return err
	}

	return d.change(ctx, claim)
}

func endUpdate(s *pb.MachineConfigSpec) { s.RebootsFrom, s.Updating, s.WasReady = "", false, false }

// releaseSlot ends what a locked member has begun. It forgets a failed upgrade, so that unlocking it tries again.
func (d *delivery) releaseSlot(ctx context.Context) error {
	return d.change(ctx, func(s *pb.MachineConfigSpec) {
		if d.status.Ready {
			endUpdate(s)
		}

		if d.status.Ready || rollout.Failed(s.Upgrade) {
			s.Upgrade = nil
		}
	})
}

// awaitSlot returns nil if the machine could take a rollout slot now.
func (d *delivery) awaitSlot(ctx context.Context, change rollout.Change) error {
	candidate := rollout.Candidate{
		Config: d.spec, Set: d.declared.Set.Metadata().ID(), Change: change, ControlPlane: d.inputs.ControlPlane,
		Limit: rollout.Limit(d.declared.Set.TypedSpec().Value, d.inputs.ControlPlane, change),
	}
	if candidate.Limit == rollout.Unlimited {
		return nil
	}

	peers, err := d.peers(ctx, change)
	if err != nil {
		return err
	}

	if ahead := rollout.FreeSlot(candidate, peers); ahead != "" {
		return wait.RolloutSlot.About(ahead)
	}

	return nil
}

// peers reads the other machines that can hold a change up: those with a rollout slot and, for an upgrade, the control planes.
func (d *delivery) peers(ctx context.Context, change rollout.Change) ([]rollout.Peer, error) {
	cluster := omni.ClusterOf(d.declared.Node)

	configs, err := query.Specs(ctx, d, resources.NewMachineConfig, query.InCluster(cluster))

	var controlPlanes []*omni.MachineSetNode

	if err == nil && change == rollout.Upgrade {
		controlPlanes, err = controlPlanesOf(ctx, d, cluster)
	}

	if err != nil {
		return nil, err
	}

	var peers []rollout.Peer

	isControlPlane := object.ByID(controlPlanes)

	for _, id := range slices.Sorted(maps.Keys(configs)) {
		if id == d.ID || (!rollout.Concerns(configs[id]) && isControlPlane[id] == nil) {
			continue
		}

		member, err := query.LoadMember(ctx, d, id)
		if state.IsNotFoundError(err) {
			continue
		} else if err != nil {
			return nil, err
		}

		// The peers of a cluster whose deletion has just begun make way, but not for this.
		if object.IsTearingDown(member.Cluster) {
			return nil, job.ErrAgain
		}

		peer := rollout.Peer{
			Config: configs[id], ID: id, Set: member.Set.Metadata().ID(),
			ControlPlane: omni.IsControlPlane(member.Node), Locked: member.Locked(), Leaving: object.IsTearingDown(member.Node),
		}

		if isControlPlane[id] != nil {
			s, err := loadSubject(ctx, d, member, d.incarnation)
			if err != nil {
				return nil, err
			}

			peer.Current = clusterspec.UpToDate(s.inputs, s.machine, peer.Config)
		}

		peers = append(peers, peer)
	}

	return peers, nil
}
