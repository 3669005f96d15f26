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
