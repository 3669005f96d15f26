package progress

import (
	"cmp"
	context "context"
	"strings"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// StepManifests is the applying of a cluster's Kubernetes manifests.
const StepManifests = "manifests"

func manifestTasks(ctx context.Context, r query.Reader, cluster string) ([]*pb.Task, error) {
	_, wanted, wantedErr := query.Manifests(ctx, r, cluster)
	sync, syncErr := query.Lookup(ctx, r, resources.NewManifestSync, cluster)

	if err := cmp.Or(wantedErr, syncErr); err != nil || (wanted == "" && sync == nil) {
		return nil, err
	}

	t := task(StepManifests, "", sync != nil, sync.GetApplied() == wanted, sync.GetBlocker())

	if left := sync.GetLeft(); len(left) > 0 {
		t.Detail = "no longer declared, and left because they can hold data: " + strings.Join(left, ", ")
	}

	return []*pb.Task{t}, nil
}
