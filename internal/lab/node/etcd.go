package node

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/siderolabs/gen/xslices"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"cleanslate.dev/cleanslate/internal/lab/controlplane"
)

// bootstrapDelay stands for the time that a machine takes to start its container runtime and set its clock.
const bootstrapDelay = 300 * time.Millisecond

// errNotInvited does not fail a boot. Like Talos, the machine tries again.
var errNotInvited = errors.New("etcd takes no new member")

// etcdMember is a machine's running member of etcd: a real one or, in a lab without Kubernetes, one in name.
type etcdMember interface {
	Up() bool
	Status(context.Context) (*machine.EtcdMemberStatus, error)
	Members(context.Context) ([]*machine.EtcdMember, error)
	Remove(ctx context.Context, id uint64) error
	HandOver(ctx context.Context, to uint64) error
	Snapshot(context.Context) (io.ReadCloser, error)
	Stop()
}

// membership is what a control plane keeps of its place in etcd, in its data directory.
type membership struct {
	// Cluster and Member are the IDs of a member in name.
	Cluster uint64 `json:"cluster"`
	Member  uint64 `json:"member"`
	// Name and Peers are what a real one was first started with.
	Name  string `json:"name"`
	Peers string `json:"peers"`
}

func (v view) etcdUp() bool { return v.etcd != nil && v.etcd.Up() }

func (v view) memberFile() string { return filepath.Join(v.dataDir, "member.json") }

func (v view) recoveryFile() string { return filepath.Join(v.dataDir, "etcd.snapshot") }

func (v view) place() controlplane.Place {
	return controlplane.Place{Dir: filepath.Join(v.dataDir, "kubernetes"), LogDir: filepath.Join(v.boot.node.options.Dir, "logs"), Logger: v.boot.log}
}

func (v view) etcdOptions(m membership) controlplane.EtcdOptions {
	return controlplane.EtcdOptions{Place: v.place(), Cluster: v.config.Cluster(), Name: cmp.Or(m.Name, v.hostname), Host: v.address.Addr(), Peers: m.Peers}
}

func (b *boot) convergeEtcd(ctx context.Context, cfg *configuration) error {
	b.etcdData.Lock()
	defer b.etcdData.Unlock()

	if v := b.view(); v.etcdHost != v.address.Addr() {
		b.stopEtcd()
	}

	v := b.view()
	if !cfg.controlPlane() || v.dataDir == "" || v.etcd != nil || v.etcdLeft || v.sequence != "" || b.node.options.NoImages {
		return nil
	}

	data, err := os.ReadFile(v.memberFile())
	if errors.Is(err, os.ErrNotExist) {
		return b.joinEtcd(ctx, cfg)
	} else if err != nil {
		return err
	}

	var stored membership
	if err = json.Unmarshal(data, &stored); err != nil {
		return fmt.Errorf("read %s: %w", v.memberFile(), err)
	}

	return b.startEtcd(stored)
}

func (b *boot) joinEtcd(ctx context.Context, cfg *configuration) (err error) {
	peer, found := b.node.network.findPeer(cfg, view.etcdUp)
	if !found {
		return nil
	}

	own := membership{Name: b.view().hostname}

	switch other := peer.etcd.(type) {
	case *controlplane.Etcd:
		own.Peers, err = other.Invite(ctx, b.view().etcdOptions(own))
	case *nominalMember:
		own.Cluster, own.Member, err = other.cluster, rand.Uint64()|1, other.invite()
	}

	if err != nil {
		return fmt.Errorf("%w: %w", errNotInvited, err)
	}

	return b.startEtcd(own)
}

// startEtcd needs b.etcdData held.
func (b *boot) startEtcd(m membership) error {
	v, w := b.view(), b.node.network

	data, err := json.Marshal(m)
	if err == nil {
		err = os.WriteFile(v.memberFile(), data, 0o600)
	}

	if err != nil {
		return err
	}

	var started etcdMember

	if w.programs == nil {
		started, err = w.startNominal(v, m)
	} else {
		started, err = v.etcdOptions(m).Start(b.ctx, w.programs["etcd"])
	}

	if err == nil {
		b.update(func(now *view) { now.etcd, now.etcdHost = started, v.address.Addr() })
	}

	return err
}

func (b *boot) stopEtcd() {
	if running := b.view().etcd; running != nil {
		b.update(func(v *view) { v.etcd = nil })
		running.Stop()
	}
}

// etcdFor returns the member that a call of the API is for.
func (b *boot) etcdFor(call string) (etcdMember, error) {
	v := b.view()
	if err := v.requireControlPlane(call); err != nil {
		return nil, err
	}

	if v.etcd == nil {
		return nil, fmt.Errorf("%s: etcd is not running", call)
	}

	return v.etcd, nil
}

// otherMembers returns a member's own status, and the rest of its cluster.
func otherMembers(ctx context.Context, etcd etcdMember) (*machine.EtcdMemberStatus, []*machine.EtcdMember, error) {
	own, err := etcd.Status(ctx)
	if err != nil {
		return nil, nil, err
	}

	members, err := etcd.Members(ctx)

	return own, slices.DeleteFunc(members, func(m *machine.EtcdMember) bool { return m.Id == own.MemberId }), err
}

func (b *boot) leaveEtcd(ctx context.Context) error {
	b.etcdData.Lock()
	defer b.etcdData.Unlock()

	etcd, err := b.etcdFor("etcd leave")
	if err != nil {
		return err
	}

	own, others, err := otherMembers(ctx, etcd)
	if err == nil && len(others) == 0 {
		err = errors.New("etcd does not remove its only member")
	}

	if err == nil {
		err = etcd.Remove(ctx, own.MemberId)
	}

	if err != nil {
		return fmt.Errorf("failed to leave etcd: %w", err)
	}

	v := b.view()
	b.update(func(v *view) { v.etcdLeft = true })
	b.stopEtcd()

	return errors.Join(os.Remove(v.memberFile()), v.etcdOptions(membership{}).Erase())
}

func (v view) requireControlPlane(what string) error {
	if !v.config.controlPlane() {
		return status.Errorf(codes.Unimplemented, "%s is only available on control plane nodes", what)
	}

	return nil
}

func (s machineService) Bootstrap(_ context.Context, req *machine.BootstrapRequest) (*machine.BootstrapResponse, error) {
	s.etcdData.Lock()
	defer s.etcdData.Unlock()

	v, reply := s.view(), &machine.BootstrapResponse{Messages: []*machine.Bootstrap{{}}}
	if v.dataDir == "" || v.down || time.Since(v.started) < bootstrapDelay {
		return nil, status.Error(codes.FailedPrecondition, "bootstrap is not available yet")
	}

	if err := v.requireControlPlane("bootstrap"); err != nil {
		return nil, err
	}

	// Talos answers before it has pulled etcd's image.
	if s.node.options.NoImages {
		s.update(func(v *view) { v.bootstrapped = true })

		return reply, nil
	}

	if _, err := os.Stat(v.memberFile()); err == nil {
		return nil, status.Error(codes.AlreadyExists, "etcd data directory is not empty")
	}

	own := membership{Cluster: rand.Uint64() | 1, Member: rand.Uint64() | 1, Name: v.hostname}

	// Talos answers before it reads the snapshot, too.
	if req.GetRecoverEtcd() {
		if err := s.recoverEtcd(own); err != nil {
			s.log.Warn("etcd cannot be recovered", zap.Error(err))

			return reply, nil
		}
	}

	return reply, s.startEtcd(own)
}

func (s machineService) EtcdMemberList(ctx context.Context, _ *machine.EtcdMemberListRequest) (*machine.EtcdMemberListResponse, error) {
	etcd, err := s.etcdFor("the member list")
	if err != nil {
		return nil, err
	}

	members, err := etcd.Members(ctx)

	return &machine.EtcdMemberListResponse{Messages: []*machine.EtcdMembers{{Members: members, LegacyMembers: xslices.Map(members, (*machine.EtcdMember).GetHostname)}}}, err
}

func (s machineService) EtcdStatus(ctx context.Context, _ *emptypb.Empty) (*machine.EtcdStatusResponse, error) {
	etcd, err := s.etcdFor("etcd status")
	if err != nil {
		return nil, err
	}

	own, err := etcd.Status(ctx)

	return &machine.EtcdStatusResponse{Messages: []*machine.EtcdStatus{{MemberStatus: own}}}, err
}

func (s machineService) EtcdForfeitLeadership(ctx context.Context, _ *machine.EtcdForfeitLeadershipRequest) (*machine.EtcdForfeitLeadershipResponse, error) {
	etcd, err := s.etcdFor("etcd forfeit leadership")
	if err != nil {
		return nil, err
	}

	own, others, err := otherMembers(ctx, etcd)

	switch {
	case err != nil:
	case len(others) == 0:
		err = errors.New("cannot forfeit leadership, only one member")
	case own.Leader == own.MemberId:
		err = etcd.HandOver(ctx, others[0].Id)
	}

	return &machine.EtcdForfeitLeadershipResponse{Messages: []*machine.EtcdForfeitLeadership{{}}}, err
}

func (s machineService) EtcdLeaveCluster(ctx context.Context, _ *machine.EtcdLeaveClusterRequest) (*machine.EtcdLeaveClusterResponse, error) {
	return &machine.EtcdLeaveClusterResponse{Messages: []*machine.EtcdLeaveCluster{{}}}, s.leaveEtcd(context.WithoutCancel(ctx))
}

func (s machineService) EtcdRemoveMemberByID(ctx context.Context, req *machine.EtcdRemoveMemberByIDRequest) (*machine.EtcdRemoveMemberByIDResponse, error) {
	etcd, err := s.etcdFor("etcd remove member")
	if err != nil {
		return nil, err
	}

	return &machine.EtcdRemoveMemberByIDResponse{Messages: []*machine.EtcdRemoveMemberByID{{}}}, etcd.Remove(ctx, req.MemberId)
}
