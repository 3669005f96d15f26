package node

import (
	"context"

	"cleanslate.dev/cleanslate/internal/domain/teardown"
)

func init() {
	register(teardown.StepCordon, inKubernetes(cordon))
	register(teardown.StepUncordon, inKubernetes(uncordon))
}

func cordon(ctx context.Context, s nodeStep) (*teardown.Outcome, error) {
	return s.onNodes(ctx, "cordoned", s.Kube.Cordon)
}

func uncordon(ctx context.Context, s nodeStep) (*teardown.Outcome, error) {
	return s.onNodes(ctx, "uncordoned", s.Kube.Uncordon)
}
