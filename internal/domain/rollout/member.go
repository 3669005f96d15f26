// Package rollout decides when a member may take a change or an upgrade, and what became of an upgrade. It does no I/O.
package rollout

import (
	"slices"
	"strconv"
	"strings"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/omnipb"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/wait"
)

// Unlimited lets all machines of a set go at once.
const Unlimited = 0

// Limit returns how many machines of a set may be changing when one more starts, itself included.
func Limit(set *omni.MachineSet, upgrade bool) int {
	spec := set.TypedSpec().Value

	strategy, config := spec.GetUpdateStrategy(), spec.GetUpdateStrategyConfig()
	if upgrade {
		strategy, config = spec.GetUpgradeStrategy(), spec.GetUpgradeStrategyConfig()
	}

	switch {
	case omni.IsControlPlane(set):
		return 1
	case strategy == omnipb.MachineSetSpec_STRATEGY_ROLLING:
		return max(1, int(config.GetRolling().GetMaxParallelism()))
	case upgrade:
		return 1
	default:
		return Unlimited
	}
}

// Compare is the order of a rollout: the control planes, and then one set after the other, each by UUID.
func Compare(a, b *clusterspec.Member) int {
	key := func(m *clusterspec.Member) []string {
		return []string{strconv.FormatBool(!omni.IsControlPlane(m.Node)), m.Set.Metadata().ID(), m.ID()}
	}

	return slices.Compare(key(a), key(b))
}

// Member is a machine as a rollout sees it.
type Member struct {
	*clusterspec.Member

	Config *pb.MachineConfigSpec
	// Current is set if it runs what is declared, and Reachable if it answers with a configuration.
	Current, Reachable bool
	// Drains is set if it is being drained or wiped, in order to leave.
	Drains bool
}

// IsQueued tells whether a machine waits for a slot.
func IsQueued(config *pb.MachineConfigSpec) bool {
	return config.GetRoll() != nil && !config.Roll.Granted
}

// Aside tells whether a rollout goes on without the machine. That is how an operator gets past one that is stuck.
func (m Member) Aside() bool { return m.Locked() || object.IsTearingDown(m.Node) }

func (m Member) wasChanged() bool { return m.Config.GetRoll().GetChanges() > 0 }

// Outdated tells whether it has joined, and has yet to get what is declared.
func (m Member) Outdated() bool { return !m.Current && m.Config.GetApplied() != "" }

// MayYetQueue is true of a machine that has not been compared with a change.
func (m Member) MayYetQueue() bool {
	return m.Outdated() && m.Reachable && m.Config.Roll == nil && !m.Config.Blocker.GetNeedsOperator() && !m.Aside()
}

// busy is true of a machine that counts towards its set's limit.
func (m Member) busy() bool {
	return !m.Aside() && (m.Config.GetRoll().GetGranted() || (m.wasChanged() && !m.Reachable))
}

// Paused is the wait of all that a pause holds up.
func Paused(cluster string, pause *pb.RolloutPause) *wait.Error {
	return wait.RolloutPaused.About(pause.By).Try(wait.Run("", "cleanslate rollout resume "+wait.Quote(cluster)))
}

// Turns numbers the machines of a plan as a Queue will let them go. Its zero value is before the first.
type Turns struct {
	set         string
	turn, taken int
}

// Next returns the turn of the next machine, in the order of Compare.
func (t *Turns) Next(set *omni.MachineSet, upgrade bool) uint32 {
	if limit := Limit(set, upgrade); t.set != set.Metadata().ID() || (limit != Unlimited && t.taken >= limit) {
		t.set, t.turn, t.taken = set.Metadata().ID(), t.turn+1, 0
	}

	t.taken++

	return uint32(t.turn)
}

// StepName spells a step as `rollout skip` takes it.
func StepName(step pb.RollStep) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(step.String(), "ROLL_STEP_")), "_", "-")
}
