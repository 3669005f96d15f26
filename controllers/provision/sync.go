package provision

import (
	context "context"
	"time"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/state/query"
	"cleanslate.dev/cleanslate/internal/state/store"
)

// A sync is many writes, and between two of them the declarations say what nobody meant: a renumbered patch exists
// twice, and a wide entry lacks the narrow one that overrides it. Our own sync says when it is over. For any other
// client's, a pause spares machines most of the steps between. It does not show that the sync is whole, and so permits no wipe.
const pauseOfSync = time.Second

var errSyncing = job.Wait("a sync to end", "if it was interrupted, run `cleanslate sync` again")

// awaitSync returns once no sync is known to be under way, with what our sync recorded of a machine's declarations, if it wrote them.
func awaitSync(ctx context.Context, j *job.Job, declared *clusterspec.Member) (*pb.TemplateSyncSpec_Machine, error) {
	sync, err := query.Lookup(store.Shared(ctx), j, resources.NewTemplateSync, omni.ClusterOf(declared.Node))

	switch synced := sync.GetMachines()[j.ID]; {
	case err != nil:
		return nil, err
	case synced.GetDeclarations() == declared.Declarations() && !sync.Open:
		return synced, nil
	case sync.GetOpen(), declared.Age() < pauseOfSync:
		return nil, errSyncing
	default:
		return nil, nil
	}
}
