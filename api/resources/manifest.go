package resources

import (
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/meta"
	"github.com/cosi-project/runtime/pkg/resource/typed"

	"cleanslate.dev/cleanslate/api/internal/kind"
	"cleanslate.dev/cleanslate/api/pb"
)

// ManifestSyncType is the resource type of ManifestSync.
const ManifestSyncType = "ManifestSyncs.cleanslate.dev"

// ManifestSync says how far a cluster's Kubernetes manifests have come.
type ManifestSync = typed.Resource[Spec[pb.ManifestSyncSpec, *pb.ManifestSyncSpec], manifestSyncKind]

// NewManifestSync returns an empty ManifestSync.
func NewManifestSync(id resource.ID) *ManifestSync {
	return build[pb.ManifestSyncSpec, manifestSyncKind](id)
}

type manifestSyncKind struct{}

func (manifestSyncKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(ManifestSyncType, DefaultNamespace, kind.Column("Waits-For", ".blocker.waitsFor"))
}
