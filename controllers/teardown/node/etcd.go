package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/rollout"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/state/query"
)

func init() { register(teardown.StepEtcd, leaveEtcd) }

// remainingMembers is etcd as the other control planes have it.
type remainingMembers struct {
	members []rollout.EtcdMember
	// healthy has the IDs of those that answered, and have a leader and a vote.
	healthy []uint64
	// answered has the IDs of all that answered.
	answered []uint64
	// healthyMachine is one of the machines whose member is healthy.
	healthyMachine string
}

// leaveEtcd takes a control plane out of etcd if quorum survives that, and ends when another member has seen it go.
func leaveEtcd(ctx context.Context, j *job.Job, res *resources.NodeStep) (*teardown.Outcome, error) {
	machine, self := resources.MachineOf(res), object.Spec(res).EtcdMember

	others, err := askRemaining(ctx, j, omni.ClusterOf(res), machine)

	switch {
	case err != nil:
		return nil, err
	case others.members == nil:
		return withoutEtcd(ctx, j, res, others)
	case self != 0 && !others.has(self) && object.Spec(res).ThroughSurvivor:
		return teardown.Done(fmt.Sprintf("member %x was removed through another control plane, and %d remain", self, len(others.members))), nil
	case self != 0 && !others.has(self):
		return teardown.Done(fmt.Sprintf("member %x has left, and %d remain", self, len(others.members))), nil
	case !slices.ContainsFunc(others.members, func(m rollout.EtcdMember) bool { return !slices.Contains(others.answered, m.ID) }):
		return teardown.Done("it is no member of etcd"), nil
	}

	seen, err := query.Lookup(ctx, j, resources.NewMachine, machine)
	if err != nil {
		return nil, err
	}

	debt, err := query.Lookup(ctx, j, resources.NewDebt, machine)
	if err != nil {
		return nil, err
	}

	if debt != nil || power.IsOff(seen) || seen.Mode == pb.MachineMode_MACHINE_MODE_MAINTENANCE {
		return removeMember(ctx, j, others, seen.EtcdMember)
	}

	node, _, err := job.Dial(ctx, j, machine)
	if err != nil {
		return nil, err
	}

	defer node.Close()

	status, err := node.EtcdStatus(ctx)
	if err != nil {
		return nil, wait.EtcdBroken.Because(err)
	}

	if err = others.checkQuorum(status.ID); err != nil {
		return nil, err
	}

	if err = job.Change(ctx, j, resources.NewNodeStep, j.ID, func(s *pb.NodeStepSpec) { s.EtcdMember = status.ID }); err != nil {
		return nil, err
	}

	if err := node.LeaveEtcd(ctx, status); err != nil {
		return nil, err
	}

	return nil, wait.EtcdLeaving
}

// withoutEtcd waits for a working etcd, unless the machine has never had one to leave.
func withoutEtcd(ctx context.Context, j *job.Job, res *resources.NodeStep, others remainingMembers) (*teardown.Outcome, error) {
	machine := resources.MachineOf(res)

	incarnation, err := query.Lookup(ctx, j, resources.NewIncarnation, omni.ClusterOf(res))
	if err != nil {
		return nil, err
	}

	seen, err := query.Lookup(ctx, j, resources.NewMachine, machine)
	if err != nil {
		return nil, err
	}

	// The machine that was bootstrapped stays, since no other would found etcd in its place.
	if incarnation.GetCameUp() || incarnation.GetBootstrapMachine() == machine || seen.GetEtcdMember() != 0 || len(others.answered) > 0 {
		return nil, wait.EtcdPeers
	}

	return teardown.Done("Kubernetes was never seen to come up, nor the machine to join etcd"), nil
}

// removeMember takes out the member of a machine that cannot leave by itself. It goes by the ID that the machine gave
// while it ran, so it never takes another member that happens to be down.
func removeMember(ctx context.Context, j *job.Job, others remainingMembers, id uint64) (*teardown.Outcome, error) {
	switch {
	case id == 0:
		return nil, wait.EtcdMemberUnknown
	case !others.has(id):
		return teardown.Done("it is no member of etcd"), nil
	}

	if err := others.checkQuorum(id); err != nil {
		return nil, err
	}

	err := job.Change(ctx, j, resources.NewNodeStep, j.ID, func(s *pb.NodeStepSpec) { s.EtcdMember, s.ThroughSurvivor = id, true })
	if err != nil {
		return nil, err
	}

	other, err := connect.Dial(ctx, j, others.healthyMachine)
	if err != nil {
		return nil, wait.EtcdPeers.Because(err)
	}

	defer other.Close()

	if err := other.RemoveEtcdMember(ctx, id); err != nil {
		return nil, err
	}

	return nil, wait.EtcdLeaving
}

func (s remainingMembers) has(id uint64) bool {
	return slices.ContainsFunc(s.members, func(m rollout.EtcdMember) bool { return m.ID == id })
}

func (s remainingMembers) checkQuorum(leaver uint64) error {
	voters, healthy := 0, 0

	for _, member := range s.members {
		if member.ID != leaver && !member.Learner {
			voters++

			if slices.Contains(s.healthy, member.ID) {
				healthy++
			}
		}
	}

	if 2*healthy <= voters {
		return wait.EtcdQuorum.About(strconv.Itoa(voters), strconv.Itoa(healthy))
	}

	return nil
}

func askRemaining(ctx context.Context, j *job.Job, cluster, leaver string) (remainingMembers, error) {
	var s remainingMembers

	members, err := query.List[*omni.ClusterMachine](ctx, j, query.InCluster(cluster))

	for _, member := range members {
		if !omni.IsControlPlane(member) || member.Metadata().ID() == leaver {
			continue
		}

		node, dialErr := connect.Dial(ctx, j, member.Metadata().ID())
		if dialErr != nil {
			if _, unreachable := errors.AsType[*connect.UnreachableError](dialErr); !unreachable {
				return s, dialErr
			}

			continue
		}

		s.ask(ctx, node)
		node.Close()
	}

	return s, err
}

// ask counts a machine whose etcd does not answer as neither healthy nor accounted for.
func (s *remainingMembers) ask(ctx context.Context, node *talos.Node) {
	status, err := node.EtcdStatus(ctx)
	if err != nil {
		return
	}

	if s.answered = append(s.answered, status.ID); !status.Healthy {
		return
	}

	if members, err := node.EtcdMembers(ctx); err == nil {
		s.members, s.healthy, s.healthyMachine = members, append(s.healthy, status.ID), node.UUID
	}
}
