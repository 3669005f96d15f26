package rollout

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/installer"
)

// An upgrade that has not begun this long after the call was dropped, or never arrived.
const startTime = 10 * time.Second

// Outcome is what became of an upgrade.
type Outcome int

// The outcomes.
const (
	// Pending may begin at any moment.
	Pending Outcome = iota
	// Refused was turned down a moment ago.
	Refused
	// Void did not happen, and may be asked for again.
	Void
	// Starting runs the new Talos, which falls back to the old one if it fails before it is ready.
	Starting
	// Done runs the new Talos.
	Done
	// RolledBack came back without it.
	RolledBack
)

// Observation is a configured machine on which no upgrade or reboot is under way.
type Observation struct {
	Now     time.Time
	Boot    string
	Running installer.Installation
	Ready   bool
}

// Judge tells what became of an upgrade. A machine without a rollout slot holds nobody up, and need not be ready.
func Judge(upgrade *pb.TalosUpgrade, seen Observation) Outcome {
	rebooted, arrived := seen.Boot != upgrade.FromBoot, seen.Running.Is(upgrade.Version, upgrade.Schematic)
	recent := seen.Now.Sub(upgrade.Sent.AsTime()) < startTime

	switch {
	case rebooted && arrived && (seen.Ready || !upgrade.HasTurn):
		return Done
	case rebooted && arrived:
		return Starting
	case upgrade.Refusal != "" && recent:
		return Refused
	case upgrade.Refusal != "":
		return Void
	case rebooted:
		return RolledBack
	case recent:
		return Pending
	default:
		return Void
	}
}

// Failed tells whether an upgrade has ended without effect.
func Failed(upgrade *pb.TalosUpgrade) bool {
	return upgrade.GetRolledBack() || upgrade.GetRefusal() != ""
}

// ErrTwoMembers is an etcd that loses its quorum with either member. Talos refuses the upgrade too.
var ErrTwoMembers = errors.New("it has two members, and would stop while either reboots")

// CheckEtcd refuses to take a member down unless all are healthy voters. An only member has no quorum to keep.
func CheckEtcd(members []EtcdMember, healthy []uint64) error {
	for _, member := range members {
		if member.Learner || !slices.Contains(healthy, member.ID) {
			return fmt.Errorf("its member %x is not a healthy voter", member.ID)
		}
	}

	switch len(members) {
	case 0:
		return errors.New("it lists no member")
	case 2:
		return ErrTwoMembers
	default:
		return nil
	}
}

// EtcdMember is an entry in etcd's list of members.
type EtcdMember struct {
	ID      uint64
	Learner bool
}
