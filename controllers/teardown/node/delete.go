package node

import (
	"context"

	"cleanslate.dev/cleanslate/internal/domain/teardown"
)

func init() { register(teardown.StepNode, inKubernetes(unlessItMayRun(deleteNode))) }

func deleteNode(ctx context.Context, s nodeStep) (*teardown.Outcome, error) {
	return s.onNodes(ctx, "deleted", s.Kube.DeleteNodes)
}
