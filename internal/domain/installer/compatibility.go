package installer

import (
	"fmt"

	"github.com/blang/semver/v4"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/compatibility"
)

// release returns a version as Talos's tables take it, and whether they have it. A later one is left to check itself.
func release(version semver.Version) (*compatibility.TalosVersion, bool) {
	parsed, err := compatibility.ParseTalosVersion(&machine.VersionInfo{Tag: version.String()})

	return parsed, err == nil && parsed.UpgradeableFrom(parsed) == nil
}

// CheckStep refuses a change of version that the installer would refuse, after the machine has been drained.
func CheckStep(from, to semver.Version) error {
	host, _ := release(from)

	switch target, known := release(to); {
	case known && host != nil && target.UpgradeableFrom(host) != nil:
		return fmt.Errorf("the installer of Talos v%s does not run on v%s", to, from)
	case !known && (to.Major > from.Major || to.Minor > from.Minor+1):
		return fmt.Errorf("the installer of Talos v%s is not known to run on v%s", to, from)
	}

	return nil
}

// Supports tells whether a Talos accepts a version of Kubernetes in its configuration.
func Supports(talos, kubernetes semver.Version) bool {
	target, known := release(talos)
	parsed, err := compatibility.ParseKubernetesVersion(kubernetes.String())

	return !known || (err == nil && parsed.SupportedWith(target) == nil)
}
