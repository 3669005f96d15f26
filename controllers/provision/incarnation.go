// Package provision turns declared clusters into running ones.
package provision

import (
	"cmp"
	"context"

	"github.com/cosi-project/runtime/pkg/resource"
	"go.uber.org/zap"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/fleet"
	"cleanslate.dev/cleanslate/internal/machineconfig"
)

// NewIncarnation returns the controller that gives each life of a cluster its secrets, its endpoint and its one
// bootstrap.
func NewIncarnation() *job.Controller {
	return job.New(job.Spec{
		Name: "Incarnation",
		Keys: []resource.Type{omni.ClusterType},
		Triggers: job.On(job.ItsCluster,
			omni.MachineSetType, omni.MachineSetNodeType, omni.ConfigPatchType, resources.MachineType, resources.MachineConfigType, resources.DebtType),
		Reads:      fleet.DialReads,
		Outputs:    []resource.Type{resources.IncarnationType, resources.ClusterSecretType},
		Run:        incarnate,
		Background: sweepSecrets,
		Wide:       true,
	})
}

func incarnate(ctx context.Context, j *job.Job) error {
	cluster, err := fleet.Find[*omni.Cluster](ctx, j, j.ID)
	if err = cmp.Or(err, dropSecrets(ctx, j)); err != nil || cluster == nil {
		return err
	}

	if fleet.Leaving(cluster) && !cluster.Metadata().Finalizers().Has(fleet.ChainFinalizer) {
		return bury(ctx, j, cluster)
	}

	incarnation, err := fleet.Lookup(ctx, j, resources.NewIncarnation, j.ID)

	switch {
	case err != nil:
		return err
	case incarnation == nil:
		return cmp.Or(conceive(ctx, j, cluster), job.ErrNoRest)
	case !fleet.Leaving(cluster):
		err = bootstrap(ctx, j, cluster, incarnation)
	}

	return cmp.Or(job.Change(ctx, j, resources.NewIncarnation, j.ID, func(s *pb.IncarnationSpec) { s.Blocker = job.Blocker(s.Blocker, err) }), err)
}

// conceive stores the secrets before the incarnation, so that whoever finds the one has the other.
func conceive(ctx context.Context, j *job.Job, cluster *omni.Cluster) error {
	secrets, err := machineconfig.NewSecrets(cluster.TypedSpec().Value.TalosVersion)
	if err != nil {
		return err
	}

	incarnation, secret, err := fleet.NewLife(j.ID, secrets)
	if err != nil {
		return err
	}

	if err = j.Ensure(ctx, secret); err != nil {
		return err
	}

	return j.Ensure(ctx, incarnation)
}

func bury(ctx context.Context, j *job.Job, cluster *omni.Cluster) error {
	if err := cmp.Or(job.Remove(ctx, j, resources.NewIncarnation(j.ID)), dropSecrets(ctx, j)); err != nil {
		return err
	}

	return j.RemoveFinalizer(ctx, cluster.Metadata(), fleet.IncarnationFinalizer)
}

// dropSecrets removes those of a cluster's earlier lives, unless a debt needs them.
func dropSecrets(ctx context.Context, j *job.Job) error {
	secrets, err := fleet.List[*resources.ClusterSecret](ctx, j, fleet.InCluster(j.ID))

	for _, secret := range secrets {
		err = cmp.Or(err, dropUnneeded(ctx, j, secret))
	}

	return err
}

// sweepSecrets removes what a crash has left of clusters that are gone, and so have no key whose run would.
func sweepSecrets(ctx context.Context, j *job.Job) {
	secrets, err := fleet.List[*resources.ClusterSecret](ctx, j)

	for _, secret := range secrets {
		cluster, clusterErr := fleet.Find[*omni.Cluster](ctx, j, omni.ClusterOf(secret))
		if err = cmp.Or(err, clusterErr); err == nil && cluster == nil {
			err = dropUnneeded(ctx, j, secret)
		}
	}

	if err != nil && ctx.Err() == nil {
		j.Log.Warn("old secrets stay until the next start", zap.Error(err))
	}
}

// dropUnneeded reads the incarnation after the secrets, since an import writes them in the other order.
func dropUnneeded(ctx context.Context, j *job.Job, secret *resources.ClusterSecret) error {
	incarnation, incarnationErr := fleet.Lookup(ctx, j, resources.NewIncarnation, omni.ClusterOf(secret))
	debts, debtsErr := fleet.Specs(ctx, j, resources.NewDebt, fleet.InCluster(omni.ClusterOf(secret)))
	needed := incarnation.GetId() == secret.Metadata().ID()

	for _, debt := range debts {
		needed = needed || debt.Incarnation == secret.Metadata().ID()
	}

	if err := cmp.Or(incarnationErr, debtsErr); err != nil || needed {
		return err
	}

	return job.Remove(ctx, j, secret)
}
