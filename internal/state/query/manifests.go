package query

import (
	"context"
	"fmt"
	"slices"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/internal/domain/object"
)

// Manifests reads a cluster's manifests in their order, with a digest of them that is empty if there are none.
func Manifests(ctx context.Context, r Reader, cluster string) ([]*omni.KubernetesManifestGroup, string, error) {
	groups, err := List[*omni.KubernetesManifestGroup](ctx, r, InCluster(cluster))
	if groups = slices.DeleteFunc(groups, func(g *omni.KubernetesManifestGroup) bool { return object.IsTearingDown(g) }); len(groups) == 0 {
		return nil, "", err
	}

	var text []byte

	for _, group := range groups {
		text = fmt.Appendf(text, "%q %d %s ", group.Metadata().ID(), group.TypedSpec().Value.Mode, group.Metadata().Updated().UTC())
	}

	return groups, object.Digest(text), err
}
