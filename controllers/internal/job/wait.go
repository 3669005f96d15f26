package job

import (
	context "context"
	"errors"
	"fmt"

	timestamppb "google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/state/query"
	"cleanslate.dev/cleanslate/internal/state/store"
)

// WayOutRetry is the way out of a failure that nothing more is known about.
const WayOutRetry = "it is tried again by itself; if it lasts, see `talosctl dmesg` on the machine and the server's log"

// WaitError is the end of a run that cannot go on yet.
type WaitError struct {
	WaitsFor, WayOut string
	// ForPerson is set if it takes a person to end the wait, so that there is no hurry to look again.
	ForPerson bool
	// forMachine is set if the wait ends with a change that the watcher sees.
	forMachine bool
	quotes     bool
}

func (e *WaitError) Error() string { return e.WaitsFor }

// Wait says what a run waits for, and what ends the wait.
func Wait(waitsFor, wayOut string) error { return &WaitError{WaitsFor: waitsFor, WayOut: wayOut} }

// AwaitMachine is a wait for a machine to answer, or to come to another stage.
func AwaitMachine(waitsFor, wayOut string) error {
	return &WaitError{WaitsFor: waitsFor, WayOut: wayOut, forMachine: true}
}

// Refused turns a refusal into a wait for its cause to be mended. No error stays none.
func Refused(err error, wayOut string) error {
	if err == nil {
		return nil
	}

	return &WaitError{WaitsFor: "this to be mended: " + err.Error(), WayOut: wayOut, ForPerson: true, quotes: true}
}

// Failed turns the failure of something declared into a wait for it to succeed.
func Failed(err error, wayOut string) error {
	return &WaitError{WaitsFor: "this to succeed: " + err.Error(), WayOut: wayOut, quotes: true}
}

// Blocker words how a run ended. A wait keeps its age for as long as its way out is the same.
func Blocker(old *pb.Blocker, err error) *pb.Blocker {
	if err == nil || errors.Is(err, ErrAgain) {
		return nil
	}

	blocker := &pb.Blocker{WaitsFor: "this to succeed: " + err.Error(), WayOut: WayOutRetry, Since: timestamppb.Now()}

	if w, ok := errors.AsType[*WaitError](err); ok {
		blocker.WaitsFor, blocker.WayOut = w.WaitsFor, w.WayOut
	} else if disputed, ok := errors.AsType[*connect.DisputeError](err); ok {
		blocker.WaitsFor, blocker.WayOut = disputed.WaitsFor(), disputed.WayOut
	} else if silent, ok := errors.AsType[*connect.UnreachableError](err); ok {
		blocker.WaitsFor, blocker.WayOut = fmt.Sprintf("machine %s to answer (%v)", silent.Machine, silent.Err), wait.WayOutUnreachable

		if silent.Power != nil {
			blocker.WaitsFor += "; its power is " + power.Describe(silent.Power)
		}
	}

	if old.GetWayOut() == blocker.WayOut {
		blocker.Since = old.Since
	}

	return blocker
}

// AwaitTrusted holds all that would change a machine which a backup may be wrong about, or which the watcher has found in dispute.
func AwaitTrusted(ctx context.Context, j *Job, id string) error {
	machine, err := query.Lookup(store.Shared(ctx), j, resources.NewMachine, id)
	if machine.GetDispute() != nil {
		return awaitTakeOver(connect.NewDisputeError(ctx, j, id, machine.Dispute))
	}

	if machine.GetRestored() {
		return Wait("your word on machine "+id+", which may have served another cluster since the backup", wait.WayOutRestored)
	}

	return err
}

// awaitTakeOver turns a dispute into a wait, and passes any other error on.
func awaitTakeOver(err error) error {
	if disputed, ok := errors.AsType[*connect.DisputeError](err); ok {
		return &WaitError{WaitsFor: disputed.WaitsFor(), WayOut: disputed.WayOut, ForPerson: true}
	}

	return err
}

// Dial connects to a machine, and waits while it installs, reboots or resets: Talos would accept a call then, and
// drop it.
func Dial(ctx context.Context, j *Job, machine string) (*talos.Node, talos.Status, error) {
	node, err := connect.Dial(ctx, j, machine)
	if err != nil {
		return nil, talos.Status{}, awaitTakeOver(err)
	}

	status, err := node.Status(ctx)
	if err == nil {
		err = AwaitTrusted(ctx, j, machine)
	}

	if err == nil && (!status.Settled() || node.Configured == (status.Stage == talos.StageMaintenance)) {
		err = AwaitMachine("the machine to settle: it is "+status.Stage, wait.WayOutUnreachable)
	}

	if err != nil {
		node.Close()

		return nil, status, err
	}

	return node, status, nil
}
