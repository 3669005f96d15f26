package job

import (
	"context"
	"errors"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// Blocker returns the wait that a run has ended with, as it is stored, or nil.
func (j *Job) Blocker(old *pb.Blocker, err error) *pb.Blocker {
	if err == nil || errors.Is(err, ErrAgain) {
		return nil
	}

	return wait.Of(err).Blocker(old, j.Now())
}

// AwaitTrusted holds all that would change a machine which a backup may be wrong about, or which the watcher has found in dispute.
func AwaitTrusted(ctx context.Context, j *Job, id string) error {
	machine, err := query.Lookup(ctx, query.NoCopy(j), resources.NewMachine, id)
	if machine.GetDispute() != nil {
		return awaitTakeOver(connect.NewDisputeError(ctx, j, id, machine.Dispute))
	}

	if machine.GetRestored() {
		return wait.MachineRestored.About(id)
	}

	return err
}

// awaitTakeOver turns a dispute into a wait, and passes any other error on.
func awaitTakeOver(err error) error {
	if disputed, ok := errors.AsType[*connect.DisputeError](err); ok {
		return disputed.Wait()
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
		err = wait.MachineBusy.About(status.Stage)
	}

	if err != nil {
		node.Close()

		return nil, status, err
	}

	return node, status, nil
}
