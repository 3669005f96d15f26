package kube

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"cleanslate.dev/cleanslate/api/pb"
)

const (
	// A provisioner deletes a PersistentVolume when it has finished with it, and lets go of it at once.
	provisionerHaste = 10 * time.Second
	// One that has taken this long to get there may well have been helped along by hand.
	provisionerTime = 2 * time.Minute
	noteUnproven    = "nothing shows that a provisioner removes it, and not only its PersistentVolume"
	noteTooEarly    = "its PersistentVolume was deleted before its claim, so its provisioner may never remove it"
	noteByHand      = "its PersistentVolume was deleted by hand, and its provisioner was not seen to remove it"
)

// The drivers of cloud services, whose volumes cannot lie on a machine's own disks. Any other may: even an NFS
// or Ceph server often runs inside the cluster.
var outsideDrivers = []string{
	"ebs.csi.aws.com", "efs.csi.aws.com", "cinder.csi.openstack.org", "pd.csi.storage.gke.io",
	"disk.csi.azure.com", "file.csi.azure.com", "csi.hetzner.cloud",
}

func provisionerOf(volume *corev1.PersistentVolume) string {
	return volume.Annotations["pv.kubernetes.io/provisioned-by"]
}

func describeVolume(volume *corev1.PersistentVolume) *pb.Volume {
	v := &pb.Volume{
		Name: volume.Name, Uid: string(volume.UID), Fate: pb.VolumeFate_VOLUME_FATE_TO_DELETE,
		Size: uint64(max(0, volume.Spec.Capacity.Storage().Value())), Driver: provisionerOf(volume),
	}

	if claim := volume.Spec.ClaimRef; claim != nil {
		v.Claim = claim.Namespace + "/" + claim.Name
	}

	switch source := volume.Spec.PersistentVolumeSource; {
	case source.CSI != nil:
		v.Driver, v.Handle = source.CSI.Driver, source.CSI.VolumeHandle
	case source.Local != nil:
		v.Driver, v.Handle = cmp.Or(v.Driver, "local"), source.Local.Path
	case source.HostPath != nil:
		v.Driver, v.Handle = cmp.Or(v.Driver, "hostPath"), source.HostPath.Path
	case source.NFS != nil:
		v.Driver, v.Handle = cmp.Or(v.Driver, "nfs"), source.NFS.Server+":"+source.NFS.Path
	}

	return v
}

// wasDeletedByHand tells a PersistentVolume that somebody deleted from one that its provisioner is just removing.
func wasDeletedByHand(volume *corev1.PersistentVolume, now time.Time) bool {
	at := volume.DeletionTimestamp

	return at != nil && volume.Status.Phase != corev1.VolumeBound && now.Sub(at.Time) > provisionerHaste
}

// isHeld tells whether a provisioner keeps the PersistentVolume until it has removed the volume.
func isHeld(volume *corev1.PersistentVolume) bool {
	return slices.ContainsFunc(volume.Finalizers, func(f string) bool { return strings.HasPrefix(f, "external-provisioner.") })
}

// isStuck tells whether a provisioner has had its chance with a volume.
func isStuck(volume *corev1.PersistentVolume, now time.Time) bool {
	since := volume.Status.LastPhaseTransitionTime

	return volume.Status.Phase == corev1.VolumeFailed || (volume.Status.Phase == corev1.VolumeReleased && since != nil && now.Sub(since.Time) > provisionerTime)
}

const notToBeDeleted = "volumes are not to be deleted"

func deletes(policy pb.VolumePolicy) bool {
	return policy == pb.VolumePolicy_VOLUME_POLICY_DELETE || policy == pb.VolumePolicy_VOLUME_POLICY_DELETE_RETAINED
}

func whyLeft(volume *corev1.PersistentVolume, policy pb.VolumePolicy) string {
	switch {
	case !deletes(policy):
		return notToBeDeleted
	case volume.Spec.ClaimRef == nil || volume.Spec.ClaimRef.UID == "":
		return "no claim was ever bound to it"
	case provisionerOf(volume) == "":
		return "no provisioner made it, so none removes it"
	case volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete && policy == pb.VolumePolicy_VOLUME_POLICY_DELETE:
		return "its reclaim policy is " + string(volume.Spec.PersistentVolumeReclaimPolicy)
	case volume.DeletionTimestamp != nil && !isHeld(volume) && volume.Status.Phase == corev1.VolumeBound:
		return noteTooEarly
	default:
		return ""
	}
}

func field(object *unstructured.Unstructured, path ...string) string {
	text, _, _ := unstructured.NestedString(object.Object, path...) // a field of another type counts as absent

	return text
}

func describeContent(content *unstructured.Unstructured, policy pb.VolumePolicy) *pb.Volume {
	size, _, _ := unstructured.NestedInt64(content.Object, "status", "restoreSize")

	v := &pb.Volume{
		Name: content.GetName(), Uid: string(content.GetUID()), Snapshot: true, Fate: pb.VolumeFate_VOLUME_FATE_TO_DELETE, Size: uint64(max(0, size)),
		Claim:  field(content, "spec", "volumeSnapshotRef", "namespace") + "/" + field(content, "spec", "volumeSnapshotRef", "name"),
		Driver: field(content, "spec", "driver"),
		Handle: cmp.Or(field(content, "status", "snapshotHandle"), field(content, "spec", "source", "snapshotHandle")),
	}

	switch {
	case !deletes(policy):
		Leave(v, notToBeDeleted)
	case isRetained(content) && policy == pb.VolumePolicy_VOLUME_POLICY_DELETE:
		Leave(v, "its deletion policy is Retain")
	}

	return v
}

func isRetained(content *unstructured.Unstructured) bool {
	return field(content, "spec", "deletionPolicy") != "Delete"
}

// Leave marks a volume as one that is not deleted.
func Leave(v *pb.Volume, reason string) {
	v.Fate, v.Note = pb.VolumeFate_VOLUME_FATE_MAY_BE_LOST, reason

	if slices.Contains(outsideDrivers, v.Driver) {
		v.Fate = pb.VolumeFate_VOLUME_FATE_KEPT
	}
}

// Tally updates a list of volumes from those that exist. One that was to be deleted and has gone counts as deleted,
// unless a note casts doubt on that, and one that was found to be past its provisioner's reach stays left.
func Tally(known, existing []*pb.Volume) []*pb.Volume {
	tally := make(map[string]*pb.Volume, len(existing))

	for _, v := range existing {
		tally[v.Uid] = v
	}

	for _, v := range known {
		switch _, exists := tally[v.Uid]; {
		case exists && v.Note != noteTooEarly:
			continue
		case v.Fate != pb.VolumeFate_VOLUME_FATE_TO_DELETE:
		case v.Note != "":
			Leave(v, v.Note)
		default:
			v.Fate = pb.VolumeFate_VOLUME_FATE_DELETED
		}

		tally[v.Uid] = v
	}

	return slices.SortedFunc(maps.Values(tally), func(a, b *pb.Volume) int { return cmp.Or(cmp.Compare(a.Claim, b.Claim), cmp.Compare(a.Uid, b.Uid)) })
}
