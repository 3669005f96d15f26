package teardown

import (
	"slices"
	"strconv"
	"time"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/policy"
)

// The steps of a teardown. A hook's is HookPrefix and its name.
const (
	StepFreeze   = "freeze"
	StepApproval = "approval"
	StepHolds    = "holds"
	StepTurn     = "turn"
	StepCordon   = "cordon"
	StepDrain    = "drain"
	StepStorage  = "storage"
	StepDetach   = "detach"
	StepEtcd     = "etcd"
	StepPowerOn  = "power-on"
	StepRelease  = "release"
	StepWipe     = "wipe"
	StepReset    = "reset"
	StepNode     = "node"
	StepUncordon = "uncordon"
	StepAbandon  = "abandon"
	HookPrefix   = "hook-"
)

// StepKind says what stands behind a stage.
type StepKind int

// The kinds of stage.
const (
	// KindGate waits for an operator, or for another teardown.
	KindGate StepKind = iota
	// KindFreeze makes the plan final.
	KindFreeze
	KindHook
	KindStorage
	KindNode
	// KindMachines is the release, wipe and reset of the plan's machines.
	KindMachines
)

// Step is one rung of a teardown. Each begins when the one before has ended.
type Step struct {
	Name string
	Kind StepKind
}

// Skippable tells whether an operator can give up on the stage. None that guards a disk or etcd is.
func (s Step) Skippable() bool {
	return s.Kind == KindHook || s.Kind == KindStorage || (s.Kind == KindNode && s.Name != StepEtcd)
}

// Teardown is a teardown under way, with what operators have asked of it.
type Teardown struct {
	*pb.TeardownSpec

	Request *pb.TeardownRequestSpec
	ID      string
}

// MachineTeardownID names the teardown of a machine that leaves. Each of its memberships has another.
func MachineTeardownID(node *omni.MachineSetNode) string {
	return omni.ClusterOf(node) + "-" + node.Metadata().ID() + "-" + strconv.FormatInt(node.Metadata().Created().UnixMilli(), 36)
}

// Amendment returns the latest amendment that meets a test, or nil.
func (t Teardown) Amendment(test func(*pb.Amendment) bool) *pb.Amendment {
	for _, amendment := range slices.Backward(t.Request.GetAmendments()) {
		if test(amendment) {
			return amendment
		}
	}

	return nil
}

func (t Teardown) lastPauseOrResume() *pb.Amendment {
	return t.Amendment(func(a *pb.Amendment) bool { return a.Pause || a.Resume })
}

// Paused tells whether nothing more is to be destroyed for now.
func (t Teardown) Paused() bool { return t.lastPauseOrResume().GetPause() }

// Deadline returns when a step that began at some time has had its timeout. A resumed one gets all of it anew.
func (t Teardown) Deadline(began time.Time, timeout time.Duration) time.Time {
	if resumed := t.lastPauseOrResume().GetAt().AsTime(); resumed.After(began) {
		began = resumed
	}

	return began.Add(timeout)
}

// SkippedBy names who gave up on a step, or nobody.
func (t Teardown) SkippedBy(step string) string {
	return t.Amendment(func(a *pb.Amendment) bool { return a.Skip == step }).GetBy()
}

// Approved tells whether the machine may leave.
func (t Teardown) Approved() bool {
	return !t.Plan.NeedsApproval || t.Amendment((*pb.Amendment).GetApprove) != nil
}

// Holding lists the holds that have not been released.
func (t Teardown) Holding() []string {
	return slices.DeleteFunc(slices.Clone(t.Plan.Holds), func(hold string) bool {
		return t.Amendment(func(a *pb.Amendment) bool { return a.Release == hold }) != nil
	})
}

// Storage returns the storage policy as it was amended.
func (t Teardown) Storage() *pb.StoragePolicy {
	return policy.Amend(t.Plan.Storage, t.Request.GetAmendments()...)
}

// TakesTurns tells whether the machine may have to wait for others to have left.
func (t Teardown) TakesTurns() bool {
	return t.Plan.Machine != "" && (t.holdsState() || t.Plan.Machines[0].MaxLeaving > 0)
}

func (t Teardown) holdsState() bool {
	return t.Plan.Machines[0].ControlPlane || Destroys(t.Plan.Machines[0])
}

// Ahead names a leaving machine that this one has to wait for, or none. Control planes and machines with disks to lose
// go one at a time, and no more of a set go at once than its delete strategy says.
func (t Teardown) Ahead(leaving []Teardown) string {
	own, sameSet := t.Plan.Machines[0], uint32(0)

	for _, other := range leaving {
		if !other.Started || other.Cancelled {
			continue
		}

		if other.Plan.Machines[0].Set == own.Set {
			sameSet++
		}

		if (t.holdsState() && other.holdsState()) || (own.MaxLeaving > 0 && sameSet >= own.MaxLeaving) {
			return other.Plan.Machine
		}
	}

	return ""
}

// StepID names the resource of a step that is a teardown's own.
func (t Teardown) StepID(step string) string { return t.ID + "." + step }

// Steps lists the teardown's stages in order.
func (t Teardown) Steps() []Step {
	if t.Cancelled {
		return []Step{{StepUncordon, KindNode}}
	}

	var stages []Step

	add := func(wanted bool, more ...Step) {
		if wanted {
			stages = append(stages, more...)
		}
	}

	hooks := func(when string) {
		for _, hook := range t.Plan.Hooks {
			add(hook.When == when, Step{HookPrefix + hook.Name, KindHook})
		}
	}

	freeze, storage, machines := Step{StepFreeze, KindFreeze}, Step{StepStorage, KindStorage}, Step{Kind: KindMachines}

	add(t.Plan.NeedsApproval, Step{StepApproval, KindGate})
	add(len(t.Plan.Holds) > 0, Step{StepHolds, KindGate})

	if t.Plan.Machine == "" {
		hooks(policy.WhenCluster)

		return append(stages, storage, Step{StepDrain, KindNode}, machines)
	}

	add(t.TakesTurns(), Step{StepTurn, KindGate})

	if !t.Plan.Machines[0].Joined {
		return append(stages, freeze, machines)
	}

	// The machine can be put back until the first thing is deleted that does not come back by itself.
	deletes := t.Plan.Storage.Volumes != pb.VolumePolicy_VOLUME_POLICY_KEEP

	add(true, Step{StepCordon, KindNode})
	hooks(policy.WhenBeforeDrain)
	add(true, Step{StepDrain, KindNode})
	add(deletes, freeze)
	add(true, storage, Step{StepDetach, KindNode})
	hooks(policy.WhenBeforeWipe)
	add(!deletes, freeze)
	add(t.Plan.Machines[0].ControlPlane, Step{StepEtcd, KindNode})

	return append(stages, machines, Step{StepNode, KindNode})
}

// Status returns the resource behind a stage, or nil if it has none or has not begun.
func (t Teardown) Status(stage Step, chain Chain) *pb.Step {
	switch stage.Kind {
	case KindHook:
		return chain.Hooks[t.StepID(stage.Name)].GetStep()
	case KindNode:
		return chain.Nodes[t.StepID(stage.Name)].GetStep()
	case KindStorage:
		return chain.Storage[t.ID].GetStep()
	default:
		return nil
	}
}

// Passed tells whether a stage has ended.
func (t Teardown) Passed(stage Step, chain Chain) bool {
	switch {
	case stage.Name == StepApproval:
		return t.Approved()
	case stage.Name == StepHolds:
		return len(t.Holding()) == 0
	case stage.Name == StepTurn:
		return t.Started
	case stage.Kind == KindFreeze:
		return t.Frozen
	case stage.Kind == KindMachines:
		return !slices.ContainsFunc(t.Plan.Machines, func(m *pb.MachinePlan) bool { return !chain.IsDone(m) })
	default:
		return Finished(t.Status(stage, chain))
	}
}

// Current returns the first stage that has not ended.
func (t Teardown) Current(chain Chain) (Step, bool) {
	for _, stage := range t.Steps() {
		if !t.Passed(stage, chain) {
			return stage, true
		}
	}

	return Step{}, false
}
