package mark

import (
	"fmt"
	"slices"
	"strings"

	"github.com/siderolabs/gen/xslices"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/disk"
)

// Membership is what ties a machine to a cluster. It is zero for a free machine.
type Membership struct {
	Incarnation string
	// Joined is in Unix milliseconds, and zero if only a debt is left of the membership.
	Joined int64
	// Joining is set until its disks have been made ready.
	Joining bool
	// Leaving is set while it is being taken out of its cluster.
	Leaving bool
}

// Expectation is what the state has on a machine.
type Expectation struct {
	// Machine is nil for one that is not registered.
	Machine *pb.MachineSpec
	Membership
}

// Evidence is what a machine shows over one connection.
type Evidence struct {
	Mark  *pb.Mark
	Disks []*pb.Disk
	// Configured is set if it answers with the credentials of the cluster that it is taken to be in.
	Configured bool
}

// ClaimOf returns a copy of a machine's claim. A state from before there were marks expects none, and the STATE that it last saw.
func ClaimOf(machine *pb.MachineSpec) *pb.Claim {
	if machine.GetClaim() == nil {
		return &pb.Claim{States: stateIDs(machine.GetDisks())}
	}

	return proto.CloneOf(machine.Claim)
}

// Proves tells whether a mark settles the matter for a configured machine, whatever its disks are.
func (e Expectation) Proves(found *pb.Mark) bool { return found != nil && e.expects(found) }

func (e Expectation) expects(found *pb.Mark) bool {
	claim := e.Machine.GetClaim()

	if found == nil {
		return claim.GetMark() == nil
	}

	// A state from before the mark was written is right about a membership that still lasts, unless it has wipes to do.
	lasts := found.Phase == Held && e.Joined != 0 && !e.Joining && !e.Leaving && found.Incarnation == e.Incarnation && found.Joined == e.Joined

	return lasts || proto.Equal(found, claim.GetMark()) || proto.Equal(found, claim.GetNext())
}

// Judge returns why nothing may be done to the machine that shows this, or nil.
func (e Expectation) Judge(seen Evidence) *pb.Dispute {
	claim := ClaimOf(e.Machine)
	known := func(s state) bool { return slices.Contains(claim.States, s.id) }

	// Disks that were copied, as when a virtual machine moves, have new serials and the old content.
	if !e.Proves(seen.Mark) && !slices.ContainsFunc(statesOn(seen.Disks), known) && !sharesDisk(e.Machine.GetDisks(), seen.Disks) {
		return &pb.Dispute{OtherHardware: true, Found: "another computer seems to have its UUID: what answers has none of its disks (" +
			strings.Join(xslices.Map(ownDisks(e.Machine.GetDisks()), disk.Describe), "; ") + ")"}
	}

	var found []string

	if fault := e.judgeMark(claim, seen); fault != "" {
		found = append(found, fault)
	}

	for _, s := range statesOn(seen.Disks) {
		if !seen.Configured && (!known(s) || e.Machine.GetForgotten()) {
			found = append(found, fmt.Sprintf("the disk with %s has the STATE partition of another cluster or installation", disk.Describe(s.disk)))
		}
	}

	if len(found) == 0 {
		return nil
	}

	return &pb.Dispute{Found: strings.Join(slices.Compact(found), ", and ")}
}

func (e Expectation) judgeMark(claim *pb.Claim, seen Evidence) string {
	free := e.Incarnation == ""

	switch {
	case e.expects(seen.Mark), seen.Mark == nil && (free || seen.Configured), free && seen.Mark.Phase == Released:
		return ""
	case seen.Mark == nil:
		return "its mark is gone, so its system disk was erased or replaced"
	case seen.Mark.Holder == claim.Holder && seen.Mark.Counter > claim.Counter:
		return "it has " + describe(seen.Mark, claim.Holder) + ", which is newer than this copy of the state"
	default:
		return "it has " + describe(seen.Mark, claim.Holder)
	}
}

// Accept returns the claim that expects what a machine shows.
func (e Expectation) Accept(seen Evidence) *pb.Claim {
	claim := ClaimOf(e.Machine)

	// A mark that is being written may yet arrive.
	if !proto.Equal(seen.Mark, claim.Mark) {
		claim.Next = nil
	}

	claim.Mark, claim.Counter = seen.Mark, max(claim.Counter, seen.Mark.GetCounter())

	// Early in a boot, a machine may not show its STATE yet.
	if states := stateIDs(seen.Disks); len(states) > 0 {
		claim.States = states
	}

	if system := disk.Group(seen.Disks).System(); seen.Configured && system != nil {
		claim.SystemDisk = disk.IdentityOf(system.Paths[0])
	} else if e.Incarnation == "" {
		claim.SystemDisk = nil
	}

	return claim
}

// Due returns the mark that puts a member in a phase, or nil if it has that one. A member is held only once it has joined.
func (e Expectation) Due(phase pb.MarkPhase) *pb.Mark {
	claim := ClaimOf(e.Machine)
	due := &pb.Mark{Holder: claim.Holder, Phase: phase, Incarnation: e.Incarnation, Joined: e.Joined}

	if phase == Held && e.Joining {
		due.Phase = Joining
	}

	if e.Joined == 0 && claim.Mark.GetIncarnation() == e.Incarnation {
		due.Joined = claim.Mark.GetJoined()
	}

	if due.Counter = claim.Next.GetCounter(); proto.Equal(due, claim.Next) {
		return due
	}

	if due.Counter = claim.Mark.GetCounter(); claim.Next == nil && proto.Equal(due, claim.Mark) {
		return nil
	}

	due.Counter = max(claim.Counter, claim.Next.GetCounter()) + 1

	return due
}

// IsReleased tells whether this membership has been released, or is about to be.
func (e Expectation) IsReleased() bool {
	return slices.ContainsFunc([]*pb.Mark{e.Machine.GetClaim().GetMark(), e.Machine.GetClaim().GetNext()}, func(m *pb.Mark) bool {
		return m.GetPhase() == Released && m.Incarnation == e.Incarnation && (e.Joined == 0 || m.Joined == e.Joined)
	})
}

// Renew has a member's mark written again with a higher counter, so that a state in which it is still leaving is seen to be old.
func Renew(claim *pb.Claim) {
	if claim.GetMark() == nil || claim.Next != nil {
		return
	}

	claim.Next = proto.CloneOf(claim.Mark)
	claim.Next.Counter = claim.Counter + 1
}
