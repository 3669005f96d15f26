// Package teardown decides, without any I/O, what the teardown of a cluster or of one machine does next, and what it has left undone.
package teardown

import (
	"slices"
	"strconv"
	"time"

	"github.com/siderolabs/gen/xslices"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/policy"
)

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

// Retries counts how often an operator has asked for a hook to be run again.
func (t Teardown) Retries(step string) uint32 {
	return uint32(len(xslices.Filter(t.Request.GetAmendments(), func(a *pb.Amendment) bool { return a.Retry == step })))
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
