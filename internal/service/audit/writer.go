package audit

import (
	"context"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
)

// LastWriter names the key whose call last wrote a resource, alone or in a sync of its cluster. It is empty if the
// audit log no longer reaches back so far.
func LastWriter(ctx context.Context, st state.CoreState, res resource.Resource) (string, error) {
	entries, err := safe.StateListAll[*resources.AuditEntry](ctx, st)

	var writer string

	for entry := range entries.All() {
		spec := entry.TypedSpec().Value
		synced := spec.Call == callName(pb.CleanslateService_SyncTemplate_FullMethodName) && spec.Subject == "cluster="+omni.ClusterOf(res)

		if (synced || spec.Subject == resourceName(res.Metadata().Type(), res.Metadata().ID())) &&
			spec.Outcome != pb.CallOutcome_CALL_OUTCOME_REFUSED && !entry.Metadata().Created().After(res.Metadata().Updated()) {
			writer = spec.By
		}
	}

	return writer, err
}
