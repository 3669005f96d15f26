package provision

import (
	"context"
	"time"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/rollout"
	"cleanslate.dev/cleanslate/internal/domain/wait"
)

const (
	// A configuration that has had no effect this long after it was sent never arrived.
	flightTime = 30 * time.Second
	// A machine that is not back from an upgrade after this long is left to the teardown, which can give up on it.
	upgradeTime = 15 * time.Minute
)

// awaitLanding keeps a teardown from starting on a machine that is about to change beneath it.
func awaitLanding(ctx context.Context, j *job.Job, spec *pb.MachineConfigSpec) error {
	if upgrade := spec.GetUpgrade(); upgrade != nil && !rollout.Failed(upgrade) && j.Since(upgrade.Sent.AsTime()) < upgradeTime && !upgradeLanded(ctx, j, upgrade) {
		return wait.UpgradeUnfinished.About(j.ID).Try(
			wait.Advise("the teardown starts anyway at " + upgrade.Sent.AsTime().Add(upgradeTime).Format(time.RFC3339)))
	}

	if !spec.GetInFlight() || j.Since(spec.Sent.AsTime()) > flightTime {
		return nil
	}

	// The machine would be taken for unconfigured while its configuration is on the way.
	node, _, err := job.Dial(ctx, j, j.ID)
	if err != nil {
		return err
	}

	defer node.Close()

	if !node.Configured {
		return wait.ConfigPending
	}

	return nil
}

// upgradeLanded tells whether the machine is seen with its upgrade behind it. Until then Talos would accept a reset
// and drop it, and a control plane's Kubernetes would seem to be gone.
func upgradeLanded(ctx context.Context, j *job.Job, upgrade *pb.TalosUpgrade) bool {
	node, status, err := job.Dial(ctx, j, j.ID)
	if err != nil {
		return false
	}

	defer node.Close()

	if !node.Configured {
		return true
	}

	running, err := node.Installation(ctx)
	if err != nil {
		return false
	}

	outcome, err := judge(ctx, node, status, running, upgrade, j.Now())

	return err == nil && outcome != rollout.Pending && outcome != rollout.Starting
}
