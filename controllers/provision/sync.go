package provision

import (
	"context"
	"time"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// A sync is many writes, and between two of them the declarations say what nobody meant: a renumbered patch exists
// twice, and a wide entry lacks the narrow one that overrides it. Our own sync says when it is over. For any other
// client's, a pause spares machines most of the steps between. It does not show that the sync is whole, and so permits no wipe.
const pauseOfSync = time.Second

// changeable returns a cluster and its incarnation, or nil unless it lives and no sync is writing its declarations.
func changeable(ctx context.Context, j *job.Job) (*omni.Cluster, *pb.IncarnationSpec, error) {
	r := query.NoCopy(j)

	cluster, err := query.Find[*omni.Cluster](ctx, r, j.ID)
	if cluster == nil {
		return nil, nil, err
	}

	incarnation, err := query.Lookup(ctx, r, resources.NewIncarnation, j.ID)
	if incarnation == nil {
		return nil, nil, err
	}

	if deleting, err := query.DeletionRequested(ctx, r, cluster); deleting || err != nil {
		return nil, nil, err
	}

	if sync, err := query.Lookup(ctx, r, resources.NewTemplateSync, j.ID); sync.GetOpen() || err != nil {
		return nil, nil, err
	}

	return cluster, incarnation, nil
}

// changeableSince also returns nil if a sync has begun or ended since, for what was read meanwhile may be half of it.
// The sync's end starts another run.
func changeableSince(ctx context.Context, j *job.Job, sync query.SyncState) (*omni.Cluster, *pb.IncarnationSpec, error) {
	cluster, incarnation, err := changeable(ctx, j)
	if cluster == nil {
		return nil, nil, err
	}

	if current, err := sync.IsCurrent(ctx, query.NoCopy(j)); !current {
		return nil, nil, err
	}

	return cluster, incarnation, nil
}

// awaitSync returns once no sync is known to be under way, with what our sync recorded of a machine's declarations, if it wrote them.
func awaitSync(ctx context.Context, j *job.Job, declared *clusterspec.Member) (*pb.TemplateSyncSpec_Machine, error) {
	sync, err := query.Lookup(ctx, query.NoCopy(j), resources.NewTemplateSync, omni.ClusterOf(declared.Node))

	switch synced := sync.GetMachines()[j.ID]; {
	case err != nil:
		return nil, err
	case synced.GetDeclarations() == declared.Declarations() && !sync.Open:
		return synced, nil
	case sync.GetOpen(), declared.Age(j.Now()) < pauseOfSync:
		return nil, wait.SyncUnderWay
	default:
		return nil, nil
	}
}
