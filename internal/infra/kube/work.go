package kube

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"cleanslate.dev/cleanslate/api/pb"
)

// Rules say which volumes go.
type Rules struct {
	Now    time.Time
	System *System
	// Machine limits it to the volumes that are pinned to that machine's Node alone.
	Machine string
	Policy  pb.VolumePolicy
	// GivenUp has the machines that are not waited for, and tells for each whether its pods are released by force.
	GivenUp map[string]bool
}

// Work is what has to happen next for the volumes to go. No volume is ever deleted directly: its provisioner would
// not hear of it, and the data would stay.
type Work struct {
	// Assessed is every volume and snapshot in question, with its fate.
	Assessed []*pb.Volume
	// Consumers and Claims are those of the first rank that is not through, and the others come later.
	Consumers, LaterConsumers []*corev1.Pod
	Claims, LaterClaims       []*corev1.PersistentVolumeClaim
	// Volumes are those of that rank and earlier ones that their provisioner has yet to remove.
	Volumes             []*corev1.PersistentVolume
	Snapshots, Contents []*unstructured.Unstructured
	// Needed are the pods of the storage system that must outlast this rank.
	Needed []*corev1.Pod
}

func claimsOf(spec *corev1.PodSpec, namespace, pod string) []string {
	var names []string

	for _, volume := range spec.Volumes {
		switch {
		case volume.PersistentVolumeClaim != nil:
			names = append(names, namespace+"/"+volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil:
			names = append(names, namespace+"/"+pod+"-"+volume.Name)
		}
	}

	return names
}

func usersByClaim(pods []*corev1.Pod) map[string][]*corev1.Pod {
	users := map[string][]*corev1.Pod{}

	for _, pod := range pods {
		for _, claim := range claimsOf(&pod.Spec, pod.Namespace, pod.Name) {
			users[claim] = append(users[claim], pod)
		}
	}

	return users
}

// Plan sorts out what is left.
func Plan(view View, rules Rules) Work {
	rules.System.learn(view)

	p := planner{Rules: rules, users: usersByClaim(view.Pods), ranks: map[string]rank{}, circular: map[string]bool{}, nodes: NodesOf(view.Nodes, rules.Machine)}
	volumes := slices.DeleteFunc(slices.Clone(view.Volumes), func(v *corev1.PersistentVolume) bool { return p.Machine != "" && !isPinned(v, p.nodes) })

	p.stranded = stranded(view, rules.GivenUp)
	claims := p.rankClaims(view.Claims, volumes)
	toDelete := p.assess(volumes, rules.System.served(view.Pods))

	if p.Machine == "" {
		p.planSnapshots(view)
	}

	now := rankDriver
	if len(p.Snapshots)+len(p.Contents) > 0 {
		now = rankOrdinary
	}

	for _, claim := range claims {
		now = min(now, p.ranks[string(claim.UID)])
	}

	// A volume whose claim is gone has no rank any more, and so holds up all later ones.
	for _, volume := range toDelete {
		now = min(now, p.ranks[string(volume.Spec.ClaimRef.UID)])
	}

	p.Volumes = slices.DeleteFunc(toDelete, func(v *corev1.PersistentVolume) bool { return p.ranks[string(v.Spec.ClaimRef.UID)] > now })
	p.pickConsumers(view.Pods, claims, now)

	return p.Work
}

type planner struct {
	Rules
	Work

	users map[string][]*corev1.Pod
	// ranks and circular are by the claim's UID.
	ranks    map[string]rank
	circular map[string]bool
	// stranded is by the claim's UID too, and has the machine to blame.
	stranded map[string]string
	nodes    []*corev1.Node
}

// rankClaims returns the claims that are to be deleted.
func (p *planner) rankClaims(all []*corev1.PersistentVolumeClaim, volumes []*corev1.PersistentVolume) []*corev1.PersistentVolumeClaim {
	var claims []*corev1.PersistentVolumeClaim

	drivers := make(map[string]string, len(volumes))
	for _, volume := range volumes {
		drivers[volume.Name] = provisionerOf(volume)
	}

	for _, claim := range all {
		driver, inScope := drivers[claim.Spec.VolumeName]
		if !deletes(p.Policy) || (p.Machine != "" && !inScope) || p.stranded[string(claim.UID)] != "" {
			continue
		}

		r, circular := p.System.place(claim, driver, p.users[nameOf(claim)])
		if p.ranks[string(claim.UID)], p.circular[string(claim.UID)] = r, circular; !circular {
			claims = append(claims, claim)
		}
	}

	return claims
}

// assess returns the volumes that are to be removed.
func (p *planner) assess(volumes []*corev1.PersistentVolume, served map[string]bool) []*corev1.PersistentVolume {
	var toDelete []*corev1.PersistentVolume

	for _, volume := range volumes {
		v := describeVolume(volume)
		if wasDeletedByHand(volume, p.Now) {
			v.Note = noteByHand
		}

		p.Assessed = append(p.Assessed, v)

		switch reason := whyLeft(volume, p.Policy); {
		case reason != "":
			Leave(v, reason)
		case p.stranded[string(volume.Spec.ClaimRef.UID)] != "":
			Leave(v, "it needs machine "+p.stranded[string(volume.Spec.ClaimRef.UID)]+", which is abandoned or gone")
		case p.circular[string(volume.Spec.ClaimRef.UID)]:
			Leave(v, "its own provisioner uses it")
		case !isHeld(volume) && (!served[provisionerOf(volume)] || isStuck(volume, p.Now)):
			v.Note = noteUnproven

			fallthrough
		default:
			toDelete = append(toDelete, volume)
		}
	}

	return toDelete
}

func (p *planner) planSnapshots(view View) {
	for _, content := range view.Contents {
		v := describeContent(content, p.Policy)

		if p.Assessed = append(p.Assessed, v); v.Fate == pb.VolumeFate_VOLUME_FATE_TO_DELETE {
			p.Contents = append(p.Contents, content)
		}
	}

	if deletes(p.Policy) {
		p.Snapshots = view.Snapshots
	}
}

func (p *planner) pickConsumers(pods []*corev1.Pod, claims []*corev1.PersistentVolumeClaim, now rank) {
	due := map[*corev1.Pod]bool{}

	for _, claim := range claims {
		isDue := p.ranks[string(claim.UID)] <= now
		if isDue {
			p.Claims = append(p.Claims, claim)
		} else {
			p.LaterClaims = append(p.LaterClaims, claim)
		}

		for _, pod := range p.users[nameOf(claim)] {
			due[pod] = due[pod] || isDue
		}
	}

	for _, pod := range pods {
		isDue, consumes := due[pod]

		switch r := p.System.rankOf(pod); {
		case isDue && (p.Machine == "" || isOn(pod, p.nodes)):
			p.Consumers = append(p.Consumers, pod)

			continue
		case r == rankDriver, r == rankSystem && now < rankSystem:
			p.Needed = append(p.Needed, pod)
		}

		if consumes && p.Machine == "" {
			p.LaterConsumers = append(p.LaterConsumers, pod)
		}
	}
}

// WaitsFor words the first thing that is left, or nothing if all is done.
func (w Work) WaitsFor() string {
	switch {
	case len(w.Consumers) > 0:
		return "pods that use claims to stop: " + some(w.Consumers)
	case len(w.Snapshots) > 0:
		return "snapshots to go: " + some(w.Snapshots)
	case len(w.Claims) > 0:
		return "claims to go: " + some(w.Claims)
	case len(w.Contents) > 0:
		return "the driver to remove snapshots: " + some(w.Contents)
	case len(w.Volumes) > 0:
		return "the provisioner to remove volumes: " + some(w.Volumes)
	default:
		return ""
	}
}
