package admission

import (
	"github.com/blang/semver/v4"
	"github.com/cosi-project/runtime/pkg/resource"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
)

// CheckPatchVersion refuses a patch with documents or keys that the cluster's Talos does not know. Any other resource
// passes.
func CheckPatchVersion(cluster *omni.Cluster, res resource.Resource) error {
	patch, isPatch := res.(*omni.ConfigPatch)
	version := cluster.TypedSpec().Value.TalosVersion

	if _, err := semver.Parse(version); err != nil || !isPatch {
		return nil //nolint:nilerr // a wrong version is the cluster's error
	}

	return machineconfig.CheckPatchVersion(patch.TypedSpec().Value.Data, version)
}
