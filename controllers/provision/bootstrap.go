package provision

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc/codes"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/service/etcdbackup"
	"cleanslate.dev/cleanslate/internal/service/memberconfig"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// instance is one run for a cluster that lives.
type instance struct {
	*job.Job

	backups *etcdbackup.Vault
	cluster *omni.Cluster
	spec    *pb.IncarnationSpec
	members []*clusterspec.Member
	// sync is from before the members were read.
	sync query.SyncState
}

// change stores a change, which the rest of the run sees too.
func (c *instance) change(ctx context.Context, change func(*pb.IncarnationSpec)) error {
	change(c.spec)

	return job.Change(ctx, c.Job, resources.NewIncarnation, c.ID, change)
}

func (c *instance) reconcile(ctx context.Context) (err error) {
	// Workers matter only until the cluster is up, and has been cleared of the Nodes of a backup.
	load := query.Members
	if restore := c.spec.EtcdRestore; c.spec.CameUp && (restore == nil || restore.NodesCleared) {
		load = query.ControlPlaneMembers
	}

	if c.sync, err = query.LoadSyncState(ctx, query.NoCopy(c), c.ID); err != nil {
		return err
	}

	if c.members, err = load(ctx, query.NoCopy(c), c.cluster); err != nil {
		return err
	}

	if err = c.change(ctx, c.followVersions); err != nil {
		return err
	}

	if err = c.noteCameUp(ctx); err != nil {
		return err
	}

	controlPlanes, err := memberconfig.ControlPlanes(ctx, query.NoCopy(c), c.members)
	if err != nil {
		return err
	}

	if !c.spec.CameUp || !c.spec.Bootstrapped {
		return c.bootstrap(ctx, controlPlanes)
	}

	return errors.Join(c.moveEndpoint(ctx, controlPlanes), c.clearRestoredNodes(ctx))
}

// followVersions notes the versions that need no rollout: there is no Kubernetes yet, or it is not ours to upgrade.
func (c *instance) followVersions(s *pb.IncarnationSpec) {
	declared := c.cluster.TypedSpec().Value

	if !s.CameUp || s.Imported || s.KubernetesVersion == "" {
		s.KubernetesVersion = declared.KubernetesVersion
	}

	if !s.Imported {
		s.InitialTalosVersion = machineconfig.Older(s.InitialTalosVersion, declared.TalosVersion)
	}
}

func (c *instance) noteCameUp(ctx context.Context) error {
	for _, member := range c.members {
		if c.spec.CameUp || !c.spec.BootstrapRequested {
			return nil
		}

		var (
			s   memberconfig.Subject
			err error
		)

		if s.Machine, err = query.Lookup(ctx, query.NoCopy(c), resources.NewMachine, member.ID()); err != nil {
			return err
		}

		if s.Spec, err = query.Lookup(ctx, query.NoCopy(c), resources.NewMachineConfig, member.ID()); err != nil {
			return err
		}

		if s.Spec.GetApplied() != "" && s.Ready() {
			return c.change(ctx, func(s *pb.IncarnationSpec) { s.CameUp = true })
		}
	}

	return nil
}

func (c *instance) bootstrap(ctx context.Context, controlPlanes []memberconfig.Subject) error {
	first, found := firstControlPlane(controlPlanes, c.spec)
	if !found {
		return wait.NoControlPlane
	}

	// No machine gets a configuration until there is an endpoint, so until then the secrets can change.
	if err := c.prepareRestore(ctx, first.Declared.Set); err != nil {
		return err
	}

	endpoint, err := first.Endpoint()
	if err != nil {
		return err
	}

	// Talos would let a second machine found a second etcd, so the choice is stored before the call, for good.
	requested := c.spec.BootstrapRequested || first.Spec.GetApplied() != ""

	err = c.change(ctx, func(s *pb.IncarnationSpec) {
		if s.BootstrapMachine, s.BootstrapRequested = first.Declared.ID(), requested; !s.CameUp {
			s.Endpoint = endpoint
		}
	})
	if err != nil || !requested || c.spec.Bootstrapped {
		return err
	}

	node, _, err := job.Dial(ctx, c.Job, first.Declared.ID())
	if err != nil {
		return err
	}

	defer node.Close()

	if err = c.uploadSnapshot(ctx, node); err != nil {
		return err
	}

	if err = node.Bootstrap(ctx, c.spec.EtcdRestore != nil); err != nil && talos.Code(err) != codes.AlreadyExists {
		return err
	}

	return c.change(ctx, func(s *pb.IncarnationSpec) { s.Bootstrapped = true })
}

// firstControlPlane returns the one that was chosen for the bootstrap, and else the oldest. None takes the place of
// one whose bootstrap may or may not have happened.
func firstControlPlane(oldestFirst []memberconfig.Subject, incarnation *pb.IncarnationSpec) (memberconfig.Subject, bool) {
	i := slices.IndexFunc(oldestFirst, func(s memberconfig.Subject) bool {
		return s.Declared.ID() == incarnation.BootstrapMachine && incarnation.BootstrapRequested
	})
	if i < 0 && incarnation.BootstrapRequested == incarnation.Bootstrapped {
		i = slices.IndexFunc(oldestFirst, func(s memberconfig.Subject) bool { return !s.Leaving() })
	}

	if i < 0 {
		return memberconfig.Subject{}, false
	}

	return oldestFirst[i], true
}
