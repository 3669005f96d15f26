package provision

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/omnipb"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/kube"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// The objects of full manifests are looked at this often, and put back if they have changed.
const driftInterval = 10 * time.Second

// NewManifests returns the controller that applies a cluster's Kubernetes manifests. It does not wait for the cluster
// to be ready, since they may bring its CNI.
func NewManifests() *job.Controller {
	return job.New(job.Spec{
		Name:     "Manifests",
		Keys:     []resource.Type{omni.ClusterType, resources.IncarnationType, resources.TemplateSyncType},
		Triggers: job.On(job.ItsCluster, omni.KubernetesManifestGroupType),
		Outputs:  []resource.Type{resources.ManifestSyncType},
		Run:      keepManifests,
	})
}

// keepManifests makes passes until an input changes.
func keepManifests(ctx context.Context, j *job.Job) error {
	for versions := (kube.Versions{}); ctx.Err() == nil; {
		if again, err := syncManifests(ctx, j, versions); !again || err != nil {
			return err
		}

		select {
		case <-ctx.Done():
		case <-j.Changed:
			return job.ErrAgain
		case <-j.After(driftInterval):
		}
	}

	return nil
}

// syncManifests makes one pass, and tells whether there are objects to look at again.
func syncManifests(ctx context.Context, j *job.Job, versions kube.Versions) (bool, error) {
	if cluster, err := query.Find[*omni.Cluster](ctx, j, j.ID); err != nil {
		return false, err
	} else if cluster == nil || object.IsTearingDown(cluster) {
		return false, job.Remove(ctx, j, resources.NewManifestSync(j.ID))
	}

	sync, err := query.LoadSyncState(ctx, query.NoCopy(j), j.ID)
	if err != nil {
		return false, err
	}

	groups, wanted, err := query.Manifests(ctx, j, j.ID)
	if err != nil {
		return false, err
	}

	cluster, incarnation, err := changeableSince(ctx, j, sync)
	if cluster == nil || !incarnation.Bootstrapped {
		return false, err
	}

	spec, err := query.Lookup(ctx, j, resources.NewManifestSync, j.ID)
	if err != nil {
		return false, err
	}

	if spec = cmp.Or(spec, &pb.ManifestSyncSpec{}); spec.Applied == wanted && (len(spec.Objects) == 0 || clusterspec.IsLocked(cluster)) {
		return false, nil
	}

	client, err := connect.Kubernetes(ctx, j, j.ID, incarnation)
	if err != nil {
		return false, err
	}

	defer client.Close()

	if err = wait.ManifestFailed.If(applyManifests(ctx, client.Applier(versions), groups, spec)); err == nil {
		spec.Applied = wanted
	}

	res := resources.NewManifestSync(j.ID)
	res.Metadata().Labels().Set(omni.LabelCluster, j.ID)

	if err := job.Put(ctx, j, res, func(s *pb.ManifestSyncSpec) {
		s.Applied, s.Once, s.Objects, s.Left, s.Blocker = spec.Applied, spec.Once, spec.Objects, spec.Left, j.Blocker(s.Blocker, err)
	}); err != nil {
		return false, err
	}

	return len(spec.Objects) > 0, err
}

// applyManifests makes one pass, and notes in spec what it did. It deletes nothing unless all was applied.
func applyManifests(ctx context.Context, applier kube.Applier, groups []*omni.KubernetesManifestGroup, spec *pb.ManifestSyncSpec) error {
	var failure error

	// An object is known by its UID, which stays when it moves to another manifest or API version.
	declared := map[string]bool{}

	for _, group := range groups {
		// Its ID changes when one before it is removed.
		name, _ := group.Metadata().Annotations().Get(omni.AnnotationName)
		name = cmp.Or(name, group.Metadata().ID())

		once := group.TypedSpec().Value.Mode == omnipb.KubernetesManifestGroupSpec_MODE_ONE_TIME
		if once && slices.Contains(spec.Once, name) {
			continue
		}

		objects, parseErr := kube.ParseManifest(group.TypedSpec().Value.Data)
		applied, err := applier.Apply(ctx, objects)
		failure = errors.Join(failure, parseErr, err)

		for _, o := range applied {
			spec.Objects = slices.DeleteFunc(spec.Objects, func(old *pb.AppliedObject) bool { return old.Uid == o.Uid })
			spec.Left = slices.DeleteFunc(spec.Left, func(left string) bool { return left == kube.Describe(o) })

			if !once {
				spec.Objects, declared[o.Uid] = append(spec.Objects, o), true
			}
		}

		if once && parseErr == nil && err == nil {
			spec.Once = append(spec.Once, name)
		}
	}

	spec.Objects = slices.DeleteFunc(spec.Objects, func(o *pb.AppliedObject) bool {
		if failure != nil || declared[o.Uid] {
			return false
		}

		left, err := applier.Prune(ctx, o)
		if failure = err; left {
			spec.Left = append(spec.Left, kube.Describe(o))
		}

		return err == nil
	})

	return failure
}
