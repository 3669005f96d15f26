// Package provision turns declared clusters into running ones.
package provision

import (
	"context"
	"errors"

	"github.com/cosi-project/runtime/pkg/resource"
	"go.uber.org/zap"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/service/etcdbackup"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// NewIncarnation returns the controller that gives each cluster instance its secrets, its endpoint and its one
// bootstrap.
func NewIncarnation(backups *etcdbackup.Vault, kmsURL string) *job.Controller {
	return job.New(job.Spec{
		Name: "Incarnation",
		Keys: []resource.Type{omni.ClusterType, resources.TemplateSyncType},
		Triggers: job.On(job.ItsCluster,
			omni.MachineSetType, omni.MachineSetNodeType, omni.ConfigPatchType, resources.MachineType, resources.MachineConfigType, resources.DebtType),
		Outputs:       []resource.Type{resources.IncarnationType, resources.ClusterSecretType},
		Run:           func(ctx context.Context, j *job.Job) error { return reconcileIncarnation(ctx, j, backups, kmsURL) },
		Background:    sweepSecrets,
		ClusterScoped: true,
	})
}

func reconcileIncarnation(ctx context.Context, j *job.Job, backups *etcdbackup.Vault, kmsURL string) error {
	cluster, err := query.Find[*omni.Cluster](ctx, j, j.ID)
	if err != nil {
		return err
	}

	if err := dropSecrets(ctx, j); err != nil {
		return err
	}

	if cluster == nil {
		return nil
	}

	if object.IsTearingDown(cluster) && !cluster.Metadata().Finalizers().Has(object.ChainFinalizer) {
		return deleteIncarnation(ctx, j, cluster)
	}

	incarnation, err := query.Lookup(ctx, j, resources.NewIncarnation, j.ID)

	switch {
	case err != nil:
		return err
	case incarnation == nil:
		if err := createIncarnation(ctx, j, cluster, kmsURL); err != nil {
			return err
		}

		return job.ErrAgainAtOnce
	case !object.IsTearingDown(cluster):
		err = (&instance{Job: j, backups: backups, cluster: cluster, spec: incarnation}).reconcile(ctx)
	}

	if err := job.Change(ctx, j, resources.NewIncarnation, j.ID, func(s *pb.IncarnationSpec) {
		waitsFor := err

		if clusterspec.FollowKeys(s, cluster, kmsURL, j.Now()); err == nil && clusterspec.AwaitsKMS(s, cluster) {
			waitsFor = wait.KeysNotServed
		}

		s.Blocker = j.Blocker(s.Blocker, waitsFor)
	}); err != nil {
		return err
	}

	return err
}

// createIncarnation stores the secrets before the incarnation, so that whoever finds the one has the other.
func createIncarnation(ctx context.Context, j *job.Job, cluster *omni.Cluster, kmsURL string) error {
	secrets, err := machineconfig.NewSecrets(cluster.TypedSpec().Value.TalosVersion)
	if err != nil {
		return err
	}

	incarnation, secret, err := connect.NewIncarnation(j.ID, secrets, j.Now())
	if err != nil {
		return err
	}

	clusterspec.StartKeys(object.Spec(incarnation), cluster, kmsURL)

	if err = j.Ensure(ctx, secret); err != nil {
		return err
	}

	return j.Ensure(ctx, incarnation)
}

func deleteIncarnation(ctx context.Context, j *job.Job, cluster *omni.Cluster) error {
	if err := job.Remove(ctx, j, resources.NewIncarnation(j.ID)); err != nil {
		return err
	}

	if err := dropSecrets(ctx, j); err != nil {
		return err
	}

	return j.RemoveFinalizer(ctx, cluster.Metadata(), object.IncarnationFinalizer)
}

// dropSecrets removes those of earlier cluster instances of a name, unless a debt needs them.
func dropSecrets(ctx context.Context, j *job.Job) error {
	secrets, err := query.List[*resources.ClusterSecret](ctx, j, query.InCluster(j.ID))

	for _, secret := range secrets {
		err = errors.Join(err, dropUnneeded(ctx, j, secret))
	}

	return err
}

// sweepSecrets removes what a crash has left of clusters that are gone, and so have no key whose run would.
func sweepSecrets(ctx context.Context, j *job.Job) {
	secrets, err := query.List[*resources.ClusterSecret](ctx, j)

	for _, secret := range secrets {
		cluster, findErr := query.Find[*omni.Cluster](ctx, j, omni.ClusterOf(secret))
		// One without a cluster is a WipeRequest's.
		if err = errors.Join(err, findErr); findErr == nil && cluster == nil && omni.ClusterOf(secret) != "" {
			err = errors.Join(err, dropUnneeded(ctx, j, secret))
		}
	}

	if err != nil && ctx.Err() == nil {
		j.Log().Warn("old secrets stay until the next start", zap.Error(err))
	}
}

// dropUnneeded reads the incarnation after the secrets, since an import writes them in the other order.
func dropUnneeded(ctx context.Context, j *job.Job, secret *resources.ClusterSecret) error {
	incarnation, err := query.Lookup(ctx, j, resources.NewIncarnation, omni.ClusterOf(secret))
	if err != nil {
		return err
	}

	debts, err := query.Specs(ctx, j, resources.NewDebt, query.InCluster(omni.ClusterOf(secret)))
	if err != nil {
		return err
	}

	needed := incarnation.GetId() == secret.Metadata().ID()

	for _, debt := range debts {
		needed = needed || debt.Incarnation == secret.Metadata().ID()
	}

	if needed {
		return nil
	}

	return job.Remove(ctx, j, secret)
}
