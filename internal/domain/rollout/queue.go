package rollout

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/siderolabs/gen/xslices"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/wait"
)

// Queue has a cluster's members in the order in which they get slots. Finding the next takes no look at those behind it.
type Queue struct {
	members map[string]*Member
	// waiting have asked for a slot, or may yet. ahead are those that can hold another up. Both are sorted by place.
	waiting, ahead []*Member
}

// NewQueue takes all members of a cluster.
func NewQueue(members []Member) *Queue {
	q := &Queue{members: make(map[string]*Member, len(members))}

	for i := range members {
		q.members[members[i].ID()] = &members[i]
	}

	order := slices.SortedFunc(maps.Values(q.members), byPlace)
	q.waiting, q.ahead = xslices.Filter(order, waits), xslices.Filter(order, holdsUp)

	return q
}

// A machine in mid-change queues again when an upgrade is declared. It has not been seen healthy, so nobody goes past it.
func byPlace(a, b *Member) int {
	return cmp.Or(cmp.Compare(min(b.Config.GetRoll().GetChanges(), 1), min(a.Config.GetRoll().GetChanges(), 1)), Compare(a.Member, b.Member))
}

func waits(m *Member) bool { return (IsQueued(m.Config) && !m.Aside()) || m.MayYetQueue() }

func holdsUp(m *Member) bool { return m.busy() || m.Drains || omni.IsControlPlane(m.Node) }

// Member returns one as it was last put, or nil.
func (q *Queue) Member(id string) *Member { return q.members[id] }

// IsEmpty tells whether no machine waits for a slot, or may yet.
func (q *Queue) IsEmpty() bool { return len(q.waiting) == 0 }

// Put replaces a member that the queue has.
func (q *Queue) Put(m Member) {
	old := q.members[m.ID()]
	q.members[m.ID()] = &m
	q.waiting, q.ahead = replace(q.waiting, old, &m, waits), replace(q.ahead, old, &m, holdsUp)
}

func replace(sorted []*Member, old, m *Member, belongs func(*Member) bool) []*Member {
	if i, found := slices.BinarySearchFunc(sorted, old, byPlace); found {
		sorted = slices.Delete(sorted, i, i+1)
	}

	if i, _ := slices.BinarySearchFunc(sorted, m, byPlace); belongs(m) {
		sorted = slices.Insert(sorted, i, m)
	}

	return sorted
}

// Waits returns, for each queued machine, what it waits for, which is nil if it may have a slot now.
func (q *Queue) Waits(pause *pb.RolloutPause) map[string]*wait.Error {
	all := map[string]*wait.Error{}

	for m, obstacle := range q.turns(pause) {
		all[m.ID()] = obstacle
	}

	return all
}

// Next returns the machines that may have a slot now.
func (q *Queue) Next(pause *pb.RolloutPause) (next []Member) {
	for m, obstacle := range q.turns(pause) {
		if obstacle == nil {
			next = append(next, *m)
		} else if m.Reachable {
			break
		}
	}

	return next
}

// turns goes through the queued machines. Once one that answers has to wait, so do all behind it.
func (q *Queue) turns(pause *pb.RolloutPause) iter.Seq2[*Member, *wait.Error] {
	return func(yield func(*Member, *wait.Error) bool) {
		var behind *wait.Error

		busy := xslices.Filter(q.ahead, (*Member).busy)

		for _, m := range q.waiting {
			obstacle := behind

			switch {
			case !IsQueued(m.Config):
				behind = cmp.Or(behind, after(m))

				continue
			case !m.Reachable:
				obstacle = wait.MachineUnreachable.About(m.ID())
			case behind == nil:
				if obstacle = q.obstacle(m, busy, pause); obstacle == nil {
					busy = append(busy, m)
				}

				behind = obstacle
			}

			if !yield(m, obstacle) {
				return
			}
		}
	}
}

func after(m *Member) *wait.Error {
	if m.Config.GetUpgrade().GetRolledBack() {
		return wait.RolloutSlot.About("upgrades to go on: that of machine " + m.ID() + " was rolled back")
	}

	return wait.RolloutSlot.About("its turn, after machine " + m.ID())
}

// obstacle lets one set be changed at a time.
func (q *Queue) obstacle(m *Member, busy []*Member, pause *pb.RolloutPause) *wait.Error {
	if pause != nil {
		return Paused(omni.ClusterOf(m.Node), pause)
	}

	roll := m.Config.Roll
	if limit := Limit(m.Set, roll.Upgrades); len(busy) > 0 && (clusterspec.SetOf(busy[0].Node) != m.Set.Metadata().ID() || (limit != Unlimited && len(busy) >= limit)) {
		return after(busy[0])
	}

	for _, other := range q.ahead {
		switch {
		case roll.Reboots && other.Drains && roll.Cordoned == nil && !clusterspec.Joining(m.Config):
			return wait.RolloutSlot.About("machine " + other.ID() + " to leave before another reboots")
		case roll.Upgrades && !m.wasChanged() && !omni.IsControlPlane(m.Node) && omni.IsControlPlane(other.Node) && other.Outdated() && !other.Aside():
			return wait.RolloutSlot.About("control plane " + other.ID() + " to be upgraded first")
		}
	}

	return nil
}
