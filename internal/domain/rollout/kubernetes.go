package rollout

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/blang/semver/v4"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
	"cleanslate.dev/cleanslate/internal/domain/object"
)

// A kubelet may be this many minor versions behind the API server.
const kubeletSkew = 3

// CheckKubernetesChange refuses a kubernetes.version that a cluster cannot go to from where it is. It has each member's images by UUID.
func CheckKubernetesChange(incarnation *pb.IncarnationSpec, version string, members map[string]machineconfig.Images) error {
	reached, reachedErr := semver.Parse(incarnation.KubernetesVersion)
	to, toErr := semver.Parse(version)

	switch upgrade := incarnation.KubernetesUpgrade; {
	case reachedErr != nil || toErr != nil:
		return errors.New("the server has yet to note which Kubernetes the cluster runs; try again")
	case upgrade.GetTo() == version, to.EQ(reached) && upgrade.GetReleased() <= 1:
		return nil
	case upgrade.GetReleased() > 0:
		return fmt.Errorf("the upgrade to Kubernetes v%s is under way, and can be put back only until all API servers have it; "+
			"set kubernetes.version to v%[1]s, and let it finish", upgrade.To)
	case to.LT(reached):
		return fmt.Errorf("kubernetes.version v%s would downgrade the cluster from v%s, which is never done; put it back", to, reached)
	}

	for _, id := range slices.Sorted(maps.Keys(members)) {
		server, serverErr := semver.Parse(members[id].Version(machineconfig.APIServer))
		kubelet, kubeletErr := semver.Parse(members[id].Version(machineconfig.Kubelet))

		switch {
		case serverErr == nil && (to.Major != server.Major || to.Minor > server.Minor+1):
			return fmt.Errorf("kubernetes.version v%s skips a minor version, since the API server of machine %s runs v%s; go to v%d.%d first", to, id, server, server.Major, server.Minor+1)
		case kubeletErr == nil && to.Minor > kubelet.Minor+kubeletSkew:
			return fmt.Errorf("kubernetes.version v%s would leave the kubelet of machine %s, v%s, more than %d minor versions behind; upgrade that first", to, id, kubelet, kubeletSkew)
		}
	}

	return nil
}

// Behind returns a machine that an upgrade has to wait for before its next component, or nil. It waits for every control plane,
// even one that is leaving, but not for a worker that is locked or does not answer. That gets its kubelet later.
// Of the workers it returns the one whose turn is last, which stays behind for longest.
func Behind(members []Member) (last *clusterspec.Member) {
	for _, m := range members {
		if omni.IsControlPlane(m.Node) && (!m.Current || !m.Reachable || object.IsTearingDown(m.Node)) {
			return m.Member
		}

		if m.Outdated() && m.Reachable && !m.Aside() && (last == nil || Compare(last, m.Member) < 0) {
			last = m.Member
		}
	}

	return last
}
