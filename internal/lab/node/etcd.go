package node

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
)

// bootstrapDelay stands for the time that a machine takes to start its container runtime and set its clock.
const bootstrapDelay = 300 * time.Millisecond

// etcdState is a control plane's etcd membership, kept in its data directory. Only the founder, the machine
// that was bootstrapped, runs a real etcd. The others are members in name.
type etcdState struct {
	Cluster uint64 `json:"cluster"`
	Member  uint64 `json:"member"`
	Founder bool   `json:"founder"`

	left bool
}

func (e etcdState) up() bool { return e.Member != 0 }

// member is an entry in an etcd cluster's list. It stays there when its machine goes away without leaving.
type member struct {
	cluster, id uint64
	hostname    string
	address     netip.Addr
}

func (v view) memberFile() string { return filepath.Join(v.dataDir, "member.json") }

func (b *boot) convergeEtcd(cfg *configuration) error {
	b.etcdData.Lock()
	defer b.etcdData.Unlock()

	v := b.view()
	if !cfg.controlPlane() || v.dataDir == "" || v.etcd.up() || v.etcd.left || v.sequence != "" || b.node.options.NoImages {
		return nil
	}

	data, err := os.ReadFile(v.memberFile())
	if err == nil {
		var stored etcdState
		if err = json.Unmarshal(data, &stored); err != nil {
			return fmt.Errorf("read %s: %w", v.memberFile(), err)
		}

		// etcd refuses to start with the data of a member that was removed.
		if b.node.network.wasRemoved(stored.Member) {
			return nil
		}

		return b.join(stored)
	}

	if !errors.Is(err, os.ErrNotExist) {
		return err
	}

	if peer, found := b.node.network.findPeer(cfg, func(p view) bool { return p.etcd.up() }); found {
		return b.join(etcdState{Cluster: peer.etcd.Cluster, Member: rand.Uint64() | 1})
	}

	return nil
}

func (b *boot) join(state etcdState) error {
	v, w := b.view(), b.node.network

	data, err := json.Marshal(state)
	if err != nil {
		return err
	}

	if err = os.WriteFile(v.memberFile(), data, 0o600); err != nil {
		return err
	}

	w.mu.Lock()
	w.members = append(slices.DeleteFunc(w.members, func(m member) bool { return m.id == state.Member }),
		member{cluster: state.Cluster, id: state.Member, hostname: v.hostname, address: v.address.Addr()})
	w.mu.Unlock()

	b.update(func(v *view) { v.etcd = state })

	return nil
}

// members lists the machine's etcd cluster, which takes a quorum.
func (b *boot) members() ([]member, error) {
	v, w := b.view(), b.node.network
	if !v.etcd.up() || v.config == nil {
		return nil, status.Error(codes.Unavailable, "etcd is not running")
	}

	w.mu.Lock()
	members := slices.DeleteFunc(slices.Clone(w.members), func(m member) bool { return m.cluster != v.etcd.Cluster })
	w.mu.Unlock()

	if up := slices.DeleteFunc(w.peers(v.config), func(p view) bool { return p.etcd.Cluster != v.etcd.Cluster }); 2*len(up) <= len(members) {
		return nil, status.Error(codes.Unavailable, "etcdserver: no leader")
	}

	return members, nil
}

func (b *boot) leaveEtcd(context.Context) error {
	b.etcdData.Lock()
	defer b.etcdData.Unlock()

	members, err := b.members()
	if err == nil && len(members) == 1 {
		err = errors.New("etcd does not remove its only member")
	}

	if err != nil {
		return fmt.Errorf("failed to leave etcd: %w", err)
	}

	v, w := b.view(), b.node.network

	w.mu.Lock()
	w.members = slices.DeleteFunc(w.members, func(m member) bool { return m.id == v.etcd.Member })
	w.mu.Unlock()

	b.update(func(v *view) { v.etcd = etcdState{left: true} })

	return os.Remove(v.memberFile())
}

func (w *Network) wasRemoved(id uint64) bool {
	w.mu.Lock()
	defer w.mu.Unlock()

	return slices.Contains(w.removed, id)
}

func (v view) requireControlPlane(what string) error {
	if !v.config.controlPlane() {
		return status.Errorf(codes.Unimplemented, "%s is only available on control plane nodes", what)
	}

	return nil
}

func (s machineService) Bootstrap(context.Context, *machine.BootstrapRequest) (*machine.BootstrapResponse, error) {
	s.etcdData.Lock()
	defer s.etcdData.Unlock()

	v := s.view()
	if v.dataDir == "" || time.Since(v.started) < bootstrapDelay {
		return nil, status.Error(codes.FailedPrecondition, "bootstrap is not available yet")
	}

	if err := v.requireControlPlane("bootstrap"); err != nil {
		return nil, err
	}

	// Talos answers before it has pulled etcd's image.
	if s.node.options.NoImages {
		s.update(func(v *view) { v.bootstrapped = true })

		return &machine.BootstrapResponse{Messages: []*machine.Bootstrap{{}}}, nil
	}

	if _, err := os.Stat(v.memberFile()); err == nil {
		return nil, status.Error(codes.AlreadyExists, "etcd data directory is not empty")
	}

	if err := s.join(etcdState{Cluster: rand.Uint64() | 1, Member: rand.Uint64() | 1, Founder: true}); err != nil {
		return nil, err
	}

	return &machine.BootstrapResponse{Messages: []*machine.Bootstrap{{}}}, nil
}

func (s machineService) EtcdMemberList(context.Context, *machine.EtcdMemberListRequest) (*machine.EtcdMemberListResponse, error) {
	if err := s.view().requireControlPlane("the member list"); err != nil {
		return nil, err
	}

	members, err := s.members()
	if err != nil {
		return nil, err
	}

	list := &machine.EtcdMembers{}

	for _, m := range members {
		list.LegacyMembers = append(list.LegacyMembers, m.hostname)
		list.Members = append(list.Members, &machine.EtcdMember{
			Id: m.id, Hostname: m.hostname,
			PeerUrls:   []string{"https://" + netip.AddrPortFrom(m.address, 2380).String()},
			ClientUrls: []string{"https://" + netip.AddrPortFrom(m.address, 2379).String()},
		})
	}

	return &machine.EtcdMemberListResponse{Messages: []*machine.EtcdMembers{list}}, nil
}

func (s machineService) EtcdStatus(context.Context, *emptypb.Empty) (*machine.EtcdStatusResponse, error) {
	v := s.view()
	if err := v.requireControlPlane("etcd status"); err != nil {
		return nil, err
	}

	if !v.etcd.up() {
		return nil, errors.New("failed to query etcd status: etcd is not running")
	}

	// The first member that is up stands for the leader.
	own := &machine.EtcdMemberStatus{MemberId: v.etcd.Member}

	if _, err := s.members(); err != nil {
		own.Errors = []string{"etcdserver: no leader"}
	} else if leader, found := s.node.network.findPeer(v.config, func(p view) bool { return p.etcd.Cluster == v.etcd.Cluster }); found {
		own.Leader = leader.etcd.Member
	}

	return &machine.EtcdStatusResponse{Messages: []*machine.EtcdStatus{{MemberStatus: own}}}, nil
}

func (s machineService) EtcdForfeitLeadership(context.Context, *machine.EtcdForfeitLeadershipRequest) (*machine.EtcdForfeitLeadershipResponse, error) {
	members, err := s.members()
	if err = cmp.Or(s.view().requireControlPlane("etcd forfeit leadership"), err); err == nil && len(members) == 1 {
		err = errors.New("cannot forfeit leadership, only one member")
	}

	return &machine.EtcdForfeitLeadershipResponse{Messages: []*machine.EtcdForfeitLeadership{{}}}, err
}

func (s machineService) EtcdLeaveCluster(ctx context.Context, _ *machine.EtcdLeaveClusterRequest) (*machine.EtcdLeaveClusterResponse, error) {
	if err := s.view().requireControlPlane("etcd leave"); err != nil {
		return nil, err
	}

	return &machine.EtcdLeaveClusterResponse{Messages: []*machine.EtcdLeaveCluster{{}}}, s.leaveEtcd(ctx)
}

func (s machineService) EtcdRemoveMemberByID(_ context.Context, req *machine.EtcdRemoveMemberByIDRequest) (*machine.EtcdRemoveMemberByIDResponse, error) {
	members, err := s.members()
	if err := s.view().requireControlPlane("etcd remove member"); err != nil {
		return nil, err
	}

	if err != nil {
		return nil, err
	}

	w, isIt := s.node.network, func(m member) bool { return m.id == req.MemberId }
	if !slices.ContainsFunc(members, isIt) {
		return nil, status.Error(codes.NotFound, "etcdserver: member not found")
	}

	w.mu.Lock()
	defer w.mu.Unlock()

	w.members, w.removed = slices.DeleteFunc(w.members, isIt), append(w.removed, req.MemberId)

	return &machine.EtcdRemoveMemberByIDResponse{Messages: []*machine.EtcdRemoveMemberByID{{}}}, nil
}
