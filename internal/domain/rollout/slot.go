// Package rollout decides when a member may take a change or an upgrade, and what became of an upgrade. It does no I/O.
package rollout

import (
	"cleanslate.dev/cleanslate/api/omnipb"
	"cleanslate.dev/cleanslate/api/pb"
)

// Change is what a machine takes a rollout slot for.
type Change int

// The changes.
const (
	Update Change = iota
	Upgrade
)

// Unlimited lets all machines of a set go at once.
const Unlimited = 0

// Limit returns how many machines of a set may be changing when one more starts this change, itself included.
func Limit(set *omnipb.MachineSetSpec, controlPlane bool, change Change) int {
	strategy, config := set.GetUpdateStrategy(), set.GetUpdateStrategyConfig()
	if change == Upgrade {
		strategy, config = set.GetUpgradeStrategy(), set.GetUpgradeStrategyConfig()
	}

	switch {
	case controlPlane:
		return 1
	case strategy == omnipb.MachineSetSpec_STRATEGY_ROLLING:
		return max(1, int(config.GetRolling().GetMaxParallelism()))
	case change == Upgrade:
		return 1
	default:
		return Unlimited
	}
}

// Peer is another machine of the cluster.
type Peer struct {
	Config                                 *pb.MachineConfigSpec
	ID, Set                                string
	ControlPlane, Locked, Leaving, Current bool
}

// Candidate is a machine that asks for a rollout slot.
type Candidate struct {
	Config       *pb.MachineConfigSpec
	Set          string
	Change       Change
	Limit        int
	ControlPlane bool
}

// Concerns tells whether a worker in this state can keep any other machine waiting.
func Concerns(config *pb.MachineConfigSpec) bool {
	return config.GetUpdating() || config.GetRebootsFrom() != "" || config.GetUpgrade().GetHasTurn()
}

// hasSlot tells whether a machine keeps others from a change. One whose upgrade failed runs as it did before, so
// their configurations need not wait for it.
func hasSlot(config *pb.MachineConfigSpec, change Change) bool {
	upgrade := config.GetUpgrade()

	return config.GetUpdating() || config.GetRebootsFrom() != "" || (upgrade.GetHasTurn() && (change == Upgrade || !Failed(upgrade)))
}

// FreeSlot returns what a candidate waits for, or nothing if it may go. Current is read only of control planes.
func FreeSlot(c Candidate, peers []Peer) string {
	var ahead []string

	for _, peer := range peers {
		// Locking or removing a worker that is stuck lets the others go on.
		if !peer.ControlPlane && (peer.Locked || peer.Leaving) {
			continue
		}

		if wait := holdsUpgrades(c, peer); wait != "" && c.Change == Upgrade {
			return wait
		}

		// All control planes count as one set, since they have one etcd.
		if hasSlot(peer.Config, c.Change) && (peer.Set == c.Set || (peer.ControlPlane && c.ControlPlane)) {
			ahead = append(ahead, peer.ID)
		}
	}

	if c.Limit == Unlimited || len(ahead) < c.Limit || hasSlot(c.Config, c.Change) {
		return ""
	}

	return "its turn, after machine " + ahead[0]
}

func holdsUpgrades(c Candidate, peer Peer) string {
	switch {
	case peer.ControlPlane && peer.Leaving && c.ControlPlane:
		return "control plane " + peer.ID + " to leave before another is upgraded"
	case peer.Locked, peer.Leaving:
		return ""
	case peer.Config.GetUpgrade().GetRolledBack() && peer.Config.Upgrade.HasTurn:
		return "upgrades to go on: that of machine " + peer.ID + " was rolled back"
	case peer.ControlPlane && !c.ControlPlane && !peer.Current && peer.Config.GetApplied() != "":
		return "control plane " + peer.ID + " to be upgraded first"
	default:
		return ""
	}
}
