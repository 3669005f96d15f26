package kube

import (
	"maps"
	"slices"

	"github.com/siderolabs/gen/xslices"
	corev1 "k8s.io/api/core/v1"
)

// isPinned tells whether a volume can be used on these Nodes only, by name. One that is tied to their zone is not,
// even if no other Node is there.
func isPinned(volume *corev1.PersistentVolume, nodes []*corev1.Node) bool {
	affinity := volume.Spec.NodeAffinity
	if affinity == nil || affinity.Required == nil || len(affinity.Required.NodeSelectorTerms) == 0 {
		return false
	}

	pins := func(r corev1.NodeSelectorRequirement) bool {
		return r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1 && slices.ContainsFunc(nodes, func(n *corev1.Node) bool {
			return r.Values[0] == n.Name || r.Values[0] == n.Labels[corev1.LabelHostname]
		})
	}

	return !slices.ContainsFunc(affinity.Required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return !slices.ContainsFunc(term.MatchExpressions, pins) && !slices.ContainsFunc(term.MatchFields, pins)
	})
}

// roaming counts, by driver, the volumes that can have data on any machine, as Ceph's and Longhorn's do.
func roaming(view View) map[string]int {
	counts := map[string]int{}

	for _, volume := range view.Volumes {
		if driver := describeVolume(volume).Driver; !isPinned(volume, view.Nodes) && !slices.Contains(outsideDrivers, driver) {
			counts[driver]++
		}
	}

	return counts
}

// stranded returns, by UID, the claims that cannot go without one of these machines: their volume is pinned to it, or a
// pod on it holds them and is not released by force.
func stranded(view View, givenUp map[string]bool) map[string]string {
	claims := map[string]string{}

	for _, machine := range slices.Sorted(maps.Keys(givenUp)) {
		nodes := NodesOf(view.Nodes, machine)
		held := usersByClaim(xslices.Filter(view.Pods, func(pod *corev1.Pod) bool { return isOn(pod, nodes) }))

		for _, volume := range view.Volumes {
			if volume.Spec.ClaimRef != nil && isPinned(volume, nodes) {
				claims[string(volume.Spec.ClaimRef.UID)] = machine
			}
		}

		for _, claim := range view.Claims {
			if !givenUp[machine] && held[nameOf(claim)] != nil {
				claims[string(claim.UID)] = machine
			}
		}
	}

	return claims
}
