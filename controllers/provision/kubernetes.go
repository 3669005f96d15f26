package provision

import (
	"cmp"
	"context"
	"slices"

	"github.com/blang/semver/v4"
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/gen/xslices"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
	"cleanslate.dev/cleanslate/internal/domain/rollout"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/kube"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/service/memberconfig"
)

// NewKubernetesUpgrade returns the controller that takes a cluster to a raised kubernetes.version. It releases one component after
// the other, and the rollout brings each to the machines.
func NewKubernetesUpgrade() *job.Controller {
	var behind job.Memory[string]

	return job.New(job.Spec{
		Name:          "KubernetesUpgrade",
		Keys:          []resource.Type{omni.ClusterType, resources.IncarnationType, resources.TemplateSyncType},
		Triggers:      job.On(job.ItsCluster, omni.MachineSetNodeType, omni.ConfigPatchType, resources.MachineType, resources.MachineConfigType),
		Outputs:       []resource.Type{resources.IncarnationType},
		Run:           func(ctx context.Context, j *job.Job) error { return upgradeKubernetes(ctx, j, &behind) },
		ClusterScoped: true,
	})
}

// kubernetesUpgrade is one run for one cluster.
type kubernetesUpgrade struct {
	*job.Job

	cluster     *omni.Cluster
	incarnation *pb.IncarnationSpec
	subjects    []memberconfig.Subject
	to          string
	// behind is the machine that the upgrade waits for, if it does for one.
	behind *job.Memory[string]
}

func upgradeKubernetes(ctx context.Context, j *job.Job, behind *job.Memory[string]) error {
	cluster, incarnation, err := changeable(ctx, j)
	if cluster == nil || (!clusterspec.UpgradesKubernetes(cluster, incarnation) && incarnation.KubernetesUpgrade == nil) {
		return err
	}

	u := kubernetesUpgrade{Job: j, cluster: cluster, incarnation: incarnation, to: cluster.TypedSpec().Value.KubernetesVersion, behind: behind}
	ended := u.advance(ctx)

	if err = u.change(ctx, func(s *pb.IncarnationSpec) { s.KubernetesBlocker = j.Blocker(s.KubernetesBlocker, ended) }); err != nil {
		return err
	}

	return ended
}

func (u kubernetesUpgrade) change(ctx context.Context, change func(*pb.IncarnationSpec)) error {
	return job.Change(ctx, u.Job, resources.NewIncarnation, u.ID, change)
}

func (u kubernetesUpgrade) advance(ctx context.Context) error {
	upgrade, raised := u.incarnation.KubernetesUpgrade, clusterspec.UpgradesKubernetes(u.cluster, u.incarnation)

	switch {
	case !raised && upgrade.Released == 0:
		return u.change(ctx, func(s *pb.IncarnationSpec) { s.KubernetesUpgrade = nil })
	case raised && upgrade.GetTo() != u.to:
		return u.change(ctx, func(s *pb.IncarnationSpec) { s.KubernetesUpgrade = &pb.KubernetesUpgrade{To: u.to} })
	case u.incarnation.RolloutPause != nil:
		return rollout.Paused(u.ID, u.incarnation.RolloutPause)
	}

	// Only a look at all members lets the upgrade go on, but one that is still behind is reason enough to wait.
	if last := u.behind.Take(u.Job); last != nil {
		members, err := loadWithControlPlanes(ctx, u.Job, u.cluster, *last)
		if err = cmp.Or(err, u.await(members)); err != nil {
			return err
		}
	}

	subjects, members, err := loadRollout(ctx, u.Job, u.cluster)
	if err = cmp.Or(err, u.await(members)); err != nil {
		return err
	}

	switch u.subjects = subjects; {
	case !raised: // it was put back, and so is every API server
		return u.change(ctx, func(s *pb.IncarnationSpec) { s.KubernetesUpgrade = nil })
	case upgrade.Released == 0:
		return u.begin(ctx)
	case int(upgrade.Released) < len(machineconfig.Components):
		return u.release(ctx, false)
	default:
		return u.finish(ctx)
	}
}

// await returns nil if none of some members is behind.
func (u kubernetesUpgrade) await(members []rollout.Member) error {
	machine := rollout.Behind(members)
	if machine == nil {
		return nil
	}

	if u.behind.Keep(u.Job, new(machine.ID())); omni.IsControlPlane(machine.Node) {
		return wait.KubernetesMembers.About(machine.ID())
	}

	// It names no worker, because each change of the incarnation's blocker starts a run for every member.
	return wait.KubernetesWorkers
}

func (u kubernetesUpgrade) release(ctx context.Context, begunByHand bool) error {
	// The template may have been put back while this run checked it.
	if cluster, _, err := changeable(ctx, u.Job); cluster == nil || cluster.TypedSpec().Value.KubernetesVersion != u.to {
		return err
	}

	u.Log().Info("upgrading Kubernetes", zap.String("to", u.to), zap.String("component", machineconfig.Components[u.incarnation.KubernetesUpgrade.Released]))

	return u.change(ctx, func(s *pb.IncarnationSpec) {
		s.KubernetesUpgrade.Released, s.KubernetesUpgrade.BegunByHand = u.incarnation.KubernetesUpgrade.Released+1, s.KubernetesUpgrade.BegunByHand || begunByHand
	})
}

// onControlPlane connects to one that is ready, and to Kubernetes unless the cluster has no Node.
func (u kubernetesUpgrade) onControlPlane(ctx context.Context, do func(memberconfig.Subject, *talos.Node, *kube.Cluster) error) error {
	i := slices.IndexFunc(u.subjects, func(s memberconfig.Subject) bool { return s.Inputs.ControlPlane && s.Ready() && !s.Leaving() })
	if i < 0 {
		return wait.KubernetesMembers.About(u.incarnation.BootstrapMachine)
	}

	node, _, err := job.Dial(ctx, u.Job, u.subjects[i].Declared.ID())
	if err != nil {
		return err
	}

	defer node.Close()

	if !connect.HasNodes(ctx, u, xslices.Map(u.subjects, func(s memberconfig.Subject) *clusterspec.Member { return s.Declared })) {
		return do(u.subjects[i], node, nil)
	}

	cluster, err := connect.Kubernetes(ctx, u, u.ID, u.incarnation)
	if err != nil {
		return err
	}

	defer cluster.Close()

	return do(u.subjects[i], node, cluster)
}

// begin makes the checks that a sync through omnictl has not had, and finds out whether the version exists.
func (u kubernetesUpgrade) begin(ctx context.Context) error {
	refused, begunByHand := wait.KubernetesRefused.About(u.to), false

	for _, s := range u.subjects {
		if !s.Inputs.ControlPlane || s.Leaving() {
			continue
		}

		cfg, err := machineconfig.Preview(s.Inputs)
		if err == nil {
			err = machineconfig.CheckNotPinned(cfg, u.to)
		}

		if err != nil {
			return refused.Because(err)
		}

		begunByHand = begunByHand || machineconfig.Images(s.Machine.KubernetesImages).Version(machineconfig.APIServer) == u.to
	}

	err := u.onControlPlane(ctx, func(s memberconfig.Subject, node *talos.Node, cluster *kube.Cluster) error {
		if err := u.pullAll(ctx, s, node); talos.Code(err) == codes.NotFound {
			return refused.Because(err)
		} else if err != nil || cluster == nil {
			return err
		}

		removed, err := cluster.RemovedAPIs(ctx, semver.MustParse(u.to).Minor)

		return cmp.Or(err, refused.If(removed.Err()))
	})
	if err != nil {
		return err
	}

	return u.release(ctx, begunByHand)
}

func (u kubernetesUpgrade) pullAll(ctx context.Context, s memberconfig.Subject, node *talos.Node) error {
	cfg, err := machineconfig.Preview(s.Inputs)
	if err != nil {
		return err
	}

	images := machineconfig.KubernetesImages(cfg)

	for _, component := range machineconfig.Components {
		if image := images[component]; image != "" && err == nil {
			err = node.Pull(ctx, component, image)
		}
	}

	return err
}

func (u kubernetesUpgrade) finish(ctx context.Context) error {
	err := u.onControlPlane(ctx, func(_ memberconfig.Subject, node *talos.Node, cluster *kube.Cluster) error {
		objects, err := node.BootstrapManifests(ctx)
		if err != nil || cluster == nil {
			return err
		}

		return wait.ManifestFailed.If(cluster.ApplyBootstrapManifests(ctx, objects))
	})
	if err != nil {
		return err
	}

	u.Log().Info("upgraded Kubernetes", zap.String("to", u.to))

	return u.change(ctx, func(s *pb.IncarnationSpec) { s.KubernetesVersion, s.KubernetesUpgrade = u.to, nil })
}
