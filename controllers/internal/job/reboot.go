package job

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/service/connect"
)

// Reboot is a call that was to end a boot: a reboot, a reset, or a configuration that needs a reboot.
type Reboot struct {
	// FromBoot is empty if no such call was made.
	FromBoot string
	Sent     time.Time
	Timeout  time.Duration
	// Forcing stores that the reboot is about to be forced. It may be nil.
	Forcing func() error
}

// DialAfter is Dial for a machine that may be on its way down. One that hangs there, as it does with DRBD on ZFS, gets a
// forced reboot once the timeout has passed. A reset erases nothing for as long as the API answers, so none is cut in half.
func DialAfter(ctx context.Context, j *Job, machine string, reboot Reboot) (*talos.Node, talos.Status, error) {
	node, status, err := Dial(ctx, j, machine)
	if err == nil || reboot.FromBoot == "" || (status.Stage != talos.StageRebooting && status.Stage != talos.StageResetting) {
		return node, status, err
	}

	if j.Since(reboot.Sent) < reboot.Timeout {
		return nil, status, wait.MachineStopping.About(status.Stage).Try(wait.Advise("its reboot is forced if this takes " + reboot.Timeout.String()))
	}

	if forceErr := force(ctx, j, machine, reboot); forceErr != nil {
		return nil, status, forceErr
	}

	return nil, status, err
}

func force(ctx context.Context, j *Job, machine string, reboot Reboot) error {
	if err := AwaitTrusted(ctx, j, machine); err != nil {
		return err
	}

	node, err := connect.Dial(ctx, j, machine)
	if err != nil {
		return err
	}
	defer node.Close()

	// Another boot may have only just begun to stop.
	if boot, err := node.BootID(ctx); err != nil || boot != reboot.FromBoot {
		return err
	}

	if reboot.Forcing != nil {
		if err = reboot.Forcing(); err != nil {
			return err
		}
	}

	j.Log().Warn("forcing a reboot that hangs", zap.String("machine", machine), zap.Duration("timeout", reboot.Timeout))

	if err = node.ForceReboot(ctx); errors.Is(err, talos.ErrCannotForce) {
		return wait.RebootHangs.Because(err)
	}

	return err
}
