package clusterspec

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/encryption"
	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
	"cleanslate.dev/cleanslate/internal/domain/policy"
)

// StartKeys gives a new cluster instance the server's keys, unless it asks for those from its machines' UUIDs.
func StartKeys(incarnation *pb.IncarnationSpec, cluster *omni.Cluster, kmsURL string) {
	incarnation.KmsOnly = cluster.TypedSpec().Value.Features.GetDiskEncryption()

	FollowKeys(incarnation, cluster, kmsURL, time.Time{})
}

// WantsKMS tells whether a cluster's volumes are to have the server's keys.
func WantsKMS(incarnation *pb.IncarnationSpec, cluster *omni.Cluster) bool {
	declared, _ := policy.EncryptionKey(cluster) // admission has checked it

	return incarnation.KmsUrl != "" || (cluster.TypedSpec().Value.Features.GetDiskEncryption() && !incarnation.Imported &&
		(declared == policy.KeyKMS || (declared == "" && incarnation.KmsOnly)))
}

// AwaitsKMS tells whether a cluster is to change over to the server's keys, and its members' configurations do not say so yet.
func AwaitsKMS(incarnation *pb.IncarnationSpec, cluster *omni.Cluster) bool {
	return incarnation != nil && incarnation.KmsUrl == "" && !incarnation.KmsOnly && WantsKMS(incarnation, cluster)
}

// FollowKeys brings a cluster instance in line with its annotation and the server's URL. One that has had that never goes back.
func FollowKeys(incarnation *pb.IncarnationSpec, cluster *omni.Cluster, kmsURL string, now time.Time) {
	switch {
	case !WantsKMS(incarnation, cluster):
		incarnation.KmsOnly = false
	case kmsURL == "":
	// Until its bootstrap, a cluster that has waited for the URL has no volume.
	case incarnation.KmsUrl == "" && (!incarnation.KmsOnly || incarnation.BootstrapRequested):
		incarnation.KmsUrl, incarnation.KmsSince = kmsURL, timestamppb.New(now)
	default:
		incarnation.KmsUrl = kmsURL
	}
}

// joinedWithKMS tells whether the machine's first configuration had the server's key.
func (m *Member) joinedWithKMS() bool {
	since := m.Incarnation.GetKmsSince()

	return m.Incarnation.GetKmsUrl() != "" && (since == nil || m.Node.Metadata().Created().After(since.AsTime()))
}

// Keys returns what is to open the machine's system volumes.
func (m *Member) Keys(machine *pb.MachineSpec) machineconfig.Keys {
	keys := machineconfig.Keys{KMS: m.Incarnation.GetKmsUrl(), KMSOnly: m.Incarnation.GetKmsOnly() || m.joinedWithKMS()}

	if keys.KMS != "" && !keys.KMSOnly {
		var volumes []*pb.OpenVolume

		if machine.GetLastMembership().GetIncarnation() == m.Incarnation.Id {
			volumes = machine.Volumes
		}

		keys.NodeID = encryption.NeedNodeID(volumes)
	}

	return keys
}

// ownedVolumesKMS is empty for a machine whose volumes may have been made without encryption.
func (m *Member) ownedVolumesKMS() string {
	if !m.joinedWithKMS() {
		return ""
	}

	return m.Incarnation.KmsUrl
}
