package binding

import (
	"fmt"
	"slices"
	"strings"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/policy"
)

// leftToPeer begins the reason for which an entry passes over a disk that another machine of its cluster owns.
const leftToPeer = "it is owned and wiped through "

// Peer is another machine that sees or owns one of a machine's disks, as far as the evidence goes.
type Peer struct {
	// Drive is the disk as the other machine last showed it. If that only owns it, it is the bound identity alone.
	Drive   *disk.Drive
	Machine string
	// Cluster is the one that it belongs to, if any.
	Cluster string
	// OwnedDisk is the ID under which it owns the disk, if it does and the disk is not written off.
	OwnedDisk string
	Evidence  disk.Evidence
	// Leaving is set while it is being taken out of its cluster.
	Leaving      bool
	ControlPlane bool
}

func (p Peer) String() string {
	if p.Cluster == "" {
		return fmt.Sprintf("machine %s, whose disk has %s", p.Machine, p.Evidence)
	}

	return fmt.Sprintf("machine %s of cluster %s, whose disk has %s", p.Machine, p.Cluster, p.Evidence)
}

// Peers has the peers of a machine's drives, by kernel name.
type Peers map[string][]Peer

// isSurely tells whether a wipe through the peer can be relied on to reach the drive. Clones and replicas have equal content,
// and a WWID that several names share may be that of every enclosure of the model.
func (p Peer) isSurely(drive *disk.Drive) bool {
	return p.Evidence == disk.SameWWID && !drive.MayBeSeveral() && !drive.HoldsOtherThan(p.Drive)
}

// Owner returns the peer that keeps a machine of this cluster from owning the drive, or nil. Within one cluster a doubt keeps
// nothing: a second wipe does no harm, and a missing one does.
func (ps Peers) Owner(drive *disk.Drive, cluster string) *Peer {
	peers := ps[drive.Name()]

	i := slices.IndexFunc(peers, func(p Peer) bool {
		return p.OwnedDisk != "" && (p.isSurely(drive) || p.Cluster == "" || p.Cluster != cluster)
	})
	if i < 0 {
		return nil
	}

	return &peers[i]
}

// OwnedError is the refusal of a disk that this peer owns.
func (p Peer) OwnedError(drive *disk.Drive) error {
	return fmt.Errorf("%s is already owned, as %s, by %s", drive, p.OwnedDisk, p)
}

// IsExclusive tells whether somebody has said that no other machine uses an owned disk.
func IsExclusive(owned *pb.OwnedDiskSpec) bool {
	return owned.GetExclusiveByEntry() || owned.GetExclusiveBy() != ""
}

// leaveToPeer tells whether another machine owns the drive. The entry passes over a disk that its cluster wipes anyway, and is
// refused any other.
func (b *binder) leaveToPeer(entry *policy.Entry, bound *pb.BoundEntry, drive *disk.Drive) bool {
	owner := b.Peers.Owner(drive, b.Cluster)

	switch {
	case owner == nil || entry.Exclusive:
		return false
	case owner.Cluster == b.Cluster && !owner.Leaving:
		bound.PassedOver = append(bound.PassedOver, &pb.BoundEntry_PassedOver{
			Identity: drive.Identity, Reason: leftToPeer + owner.String(),
		})
	default:
		bound.Refused = append(bound.Refused, drive.Identity)
		b.fail(entry, owner.OwnedError(drive), forOwnedElsewhere()...)
	}

	return true
}

func wasLeftToPeer(passed *pb.BoundEntry_PassedOver) bool {
	return strings.HasPrefix(passed.Reason, leftToPeer)
}

// takeBack returns the disks that an entry has left to other machines before it became exclusive.
func takeBack(bound *pb.BoundEntry) []*pb.DiskIdentity {
	var identities []*pb.DiskIdentity

	for _, passed := range bound.PassedOver {
		if wasLeftToPeer(passed) {
			identities = append(identities, passed.Identity)
		}
	}

	bound.PassedOver = slices.DeleteFunc(bound.PassedOver, wasLeftToPeer)

	return identities
}

// LeftToPeer tells whether an entry selected the drive, and left it to another machine of the cluster.
func (s State) LeftToPeer(drive *disk.Drive) bool {
	return slices.ContainsFunc(s.Entries, func(bound *pb.BoundEntry) bool {
		return slices.ContainsFunc(bound.PassedOver, func(passed *pb.BoundEntry_PassedOver) bool { return wasLeftToPeer(passed) && drive.Is(passed.Identity) })
	})
}
