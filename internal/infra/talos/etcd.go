package talos

import (
	"context"
	"time"

	"github.com/siderolabs/gen/xslices"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"

	"cleanslate.dev/cleanslate/internal/domain/rollout"
)

// Talos itself tries to leave an unhealthy etcd for five minutes.
const leaveTimeout = 6 * time.Minute

// EtcdStatus is what a control plane's own etcd says of itself.
type EtcdStatus struct {
	ID uint64
	// Healthy is set if it votes, knows a leader and reports no error.
	Healthy, Leader bool
}

// EtcdStatus asks the machine's own etcd.
func (n *Node) EtcdStatus(ctx context.Context) (EtcdStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()

	reply, err := n.client.EtcdStatus(ctx)
	if err == nil && (len(reply.GetMessages()) == 0 || reply.Messages[0].GetMemberStatus().GetMemberId() == 0) {
		err = errNoReply
	}

	if err != nil {
		return EtcdStatus{}, failed("reading etcd's status", err)
	}

	s := reply.Messages[0].MemberStatus

	return EtcdStatus{ID: s.MemberId, Healthy: s.Leader != 0 && !s.IsLearner && len(s.Errors) == 0, Leader: s.Leader == s.MemberId}, nil
}

// EtcdMembers lists etcd's members, as the machine's own has them.
func (n *Node) EtcdMembers(ctx context.Context) ([]rollout.EtcdMember, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()

	reply, err := n.client.EtcdMemberList(ctx, &machine.EtcdMemberListRequest{QueryLocal: true})
	members := xslices.FlatMap(reply.GetMessages(), (*machine.EtcdMembers).GetMembers)

	return xslices.Map(members, func(m *machine.EtcdMember) rollout.EtcdMember {
		return rollout.EtcdMember{ID: m.Id, Learner: m.IsLearner}
	}), failed("listing etcd's members", err)
}

// LeaveEtcd removes the machine from etcd, and deletes its etcd data. A leader hands over first, which spares the
// others an election.
func (n *Node) LeaveEtcd(ctx context.Context, status EtcdStatus) error {
	ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
	defer cancel()

	if status.Leader {
		if _, err := n.client.EtcdForfeitLeadership(ctx, &machine.EtcdForfeitLeadershipRequest{}); err != nil {
			return failed("handing over etcd's leadership", err)
		}
	}

	return failed("leaving etcd", n.client.EtcdLeaveCluster(ctx, &machine.EtcdLeaveClusterRequest{}))
}

// RemoveEtcdMember removes another member from etcd.
func (n *Node) RemoveEtcdMember(ctx context.Context, id uint64) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()

	return failed("removing a member of etcd", n.client.EtcdRemoveMemberByID(ctx, &machine.EtcdRemoveMemberByIDRequest{MemberId: id}))
}
