package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/mark"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/state/query"
)

var errLeavingMaintenance = errors.New("it is leaving maintenance mode")

// DisputeError is a machine that answers, and is not what the state takes it for.
type DisputeError struct {
	Dispute  *pb.Dispute
	Machine  string
	Remedies []*wait.Remedy
}

func (e *DisputeError) Error() string {
	return fmt.Sprintf("machine %s is left alone: %s", e.Machine, e.Dispute.Found)
}

// Wait returns the dispute as a wait.
func (e *DisputeError) Wait() *wait.Error {
	return wait.MachineDisputed.About(e.Machine).Because(errors.New(e.Dispute.Found)).Try(e.Remedies...)
}

// NewDisputeError adds the remedies that a machine has in its present place.
func NewDisputeError(ctx context.Context, r query.Reader, id string, dispute *pb.Dispute) error {
	node, err := query.Find[*omni.MachineSetNode](ctx, query.NoCopy(r), id)
	if err != nil {
		return err
	}

	member, err := query.Find[*omni.ClusterMachine](ctx, query.NoCopy(r), id)
	if err != nil {
		return err
	}

	debt, err := query.Lookup(ctx, query.NoCopy(r), resources.NewDebt, id)
	if err != nil {
		return err
	}

	machine, err := query.Lookup(ctx, query.NoCopy(r), resources.NewMachine, id)
	if err != nil {
		return err
	}

	e := &DisputeError{Dispute: dispute, Machine: id, Remedies: []*wait.Remedy{wait.TakeOver("")}}

	switch {
	case machine.GetDispute() == nil: // the others are refused until the watcher has found the dispute too
	case debt.GetOwed():
		e.Remedies = append(e.Remedies, wait.WriteOffMachine(id))
	case member != nil && node != nil && object.IsTearingDown(node):
		e.Remedies = append(e.Remedies, wait.Abandon(omni.ClusterOf(member), id))
	case member != nil:
		e.Remedies = wait.ForDisputedMember("")
	}

	return e
}

// Expect reads what the state has on a machine. Its MachineSpec must not be changed.
func Expect(ctx context.Context, r query.Reader, id string) (mark.Expectation, error) {
	r = query.NoCopy(r)

	machine, err := query.Lookup(ctx, r, resources.NewMachine, id)
	if err != nil {
		return mark.Expectation{}, err
	}

	member, err := query.Find[*omni.ClusterMachine](ctx, r, id)
	if err != nil {
		return mark.Expectation{}, err
	}

	node, err := query.Find[*omni.MachineSetNode](ctx, r, id)
	if err != nil {
		return mark.Expectation{}, err
	}

	binding, err := query.Lookup(ctx, r, resources.NewDiskBinding, id)
	if err != nil {
		return mark.Expectation{}, err
	}

	debt, err := query.Lookup(ctx, r, resources.NewDebt, id)
	if err != nil {
		return mark.Expectation{}, err
	}

	expected := mark.Expectation{Machine: machine, Membership: mark.Membership{Incarnation: debt.GetIncarnation()}}

	// From its first write on, a WipeRequest is for the machine as it was then.
	if request, err := query.OpenRequest(ctx, r, id); err != nil {
		return mark.Expectation{}, err
	} else if request != nil && !request.Started {
		expected.Incarnation = cmp.Or(expected.Incarnation, request.Id)
	}

	if member != nil {
		expected.Membership = mark.Membership{
			Incarnation: resources.IncarnationOf(member), Joined: member.Metadata().Created().UnixMilli(),
			Joining: binding.GetPhase() != pb.BindingPhase_BINDING_PHASE_READY && !object.HasLabel(member, resources.LabelImported),
			Leaving: node != nil && object.IsTearingDown(node),
		}
	}

	return expected, nil
}

// Finding is a machine held against the state.
type Finding struct {
	Expected mark.Expectation
	Seen     mark.Evidence
	// Dispute is nil if the two agree.
	Dispute *pb.Dispute
}

// Accept makes a machine's claim expect what was seen. It does not, and says so, if the claim has changed since it was read.
func (f Finding) Accept(m *pb.MachineSpec) bool {
	if !proto.Equal(m.Claim, f.Expected.Machine.GetClaim()) {
		return false
	}

	m.Claim = f.Expected.Accept(f.Seen)

	return true
}

// Examine holds a machine against the state. It reads the machine's disks unless it is given them.
func Examine(ctx context.Context, r query.Reader, node *talos.Node, disks []*pb.Disk) (Finding, error) {
	return examine(ctx, r, node, disks, true)
}

// verify fails unless a machine is what the state takes it for.
func verify(ctx context.Context, r query.Reader, node *talos.Node) error {
	found, err := examine(ctx, r, node, nil, false)
	if node.CheckedDisks = found.Seen.Disks; err != nil || found.Dispute == nil {
		return err
	}

	return NewDisputeError(ctx, r, node.UUID, found.Dispute)
}

// examine spares itself the disks where the mark is proof enough, unless they are wanted.
func examine(ctx context.Context, r query.Reader, node *talos.Node, disks []*pb.Disk, wantDisks bool) (Finding, error) {
	expected, err := Expect(ctx, r, node.UUID)
	if err != nil {
		return Finding{}, err
	}

	values, err := node.Meta(ctx)
	if err != nil {
		return Finding{}, &UnreachableError{Machine: node.UUID, Err: err}
	}

	seen := mark.Evidence{Mark: mark.Find(values), Disks: disks, Configured: node.Configured}

	if disks == nil && (wantDisks || !node.Configured || !expected.Proves(seen.Mark)) {
		if seen.Disks, err = node.Disks(ctx); err != nil {
			return Finding{}, &UnreachableError{Machine: node.UUID, Err: err}
		}
	}

	found := Finding{Expected: expected, Seen: seen, Dispute: expected.Judge(seen)}
	if found.Dispute == nil {
		return found, nil
	}

	// This server may have marked the machine between the two reads.
	now, err := query.Lookup(ctx, query.NoCopy(r), resources.NewMachine, node.UUID)
	if err == nil && !proto.Equal(now.GetClaim(), expected.Machine.GetClaim()) {
		return examine(ctx, r, node, nil, wantDisks)
	}

	if err != nil {
		return Finding{}, err
	}

	return found, checkMode(ctx, node)
}

// checkMode fails for a connection that has outlived maintenance mode, and may show the STATE of a configuration just sent.
func checkMode(ctx context.Context, node *talos.Node) error {
	if node.Configured {
		return nil
	}

	status, err := node.Status(ctx)
	if err == nil && status.Stage != talos.StageMaintenance {
		err = errLeavingMaintenance
	}

	if err != nil {
		return &UnreachableError{Machine: node.UUID, Err: err}
	}

	return nil
}
