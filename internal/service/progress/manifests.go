package progress

import (
	"context"
	"strings"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// StepManifests is the applying of a cluster's Kubernetes manifests.
const StepManifests = "manifests"

func manifestTasks(ctx context.Context, r query.Reader, cluster string) ([]*pb.Task, error) {
	_, wanted, err := query.Manifests(ctx, r, cluster)
	if err != nil {
		return nil, err
	}

	sync, err := query.Lookup(ctx, r, resources.NewManifestSync, cluster)
	if err != nil {
		return nil, err
	}

	if wanted == "" && sync == nil {
		return nil, nil
	}

	t := task(StepManifests, "", sync != nil, sync.GetApplied() == wanted, sync.GetBlocker())

	if left := sync.GetLeft(); len(left) > 0 {
		t.Detail = "no longer declared, and left because they can hold data: " + strings.Join(left, ", ")
	}

	return []*pb.Task{t}, nil
}
