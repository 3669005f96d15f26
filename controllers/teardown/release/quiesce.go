package release

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/siderolabs/gen/xslices"
	"github.com/siderolabs/talos/pkg/machinery/config"

	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
	"cleanslate.dev/cleanslate/internal/domain/wait"
)

// The static pods of a control plane, which run on and use no data disk.
var controlPlanePods = []string{"kube-system/kube-apiserver-", "kube-system/kube-controller-manager-", "kube-system/kube-scheduler-"}

// quiesce gives a machine a configuration that runs no pod and mounts no data disk, and waits for it to act.
func (r *release) quiesce(ctx context.Context) error {
	var err error

	if r.boot, err = r.node.BootID(ctx); err != nil {
		return err
	}

	if step.IsPending(r.spec.Reboot, r.boot, r.Now()) {
		return wait.MachineRebooting
	}

	live, err := r.node.Config(ctx)
	if err != nil {
		return err
	}

	if !machineconfig.IsQuiet(live) {
		if err := r.stopWorkloads(ctx, live); err != nil {
			return err
		}
	}

	// No pod outlives a reboot, and under this configuration none starts.
	if r.rebooted() {
		return nil
	}

	pods, err := r.node.Pods(ctx)
	if err != nil {
		return r.outwait(ctx, wait.PodsUnknown.Because(err))
	}

	pods = slices.DeleteFunc(pods, func(pod string) bool {
		return slices.ContainsFunc(controlPlanePods, func(prefix string) bool { return strings.HasPrefix(pod, prefix) })
	})
	if len(pods) > 0 {
		if err = r.noteGrace(ctx, pods); err != nil {
			return err
		}

		return r.outwait(ctx, wait.PodsStopping.About(slices.Min(pods)))
	}

	return nil
}

// stopWorkloads returns nil if the machine has its new configuration at once, to the letter. Otherwise the next run reads what it has.
func (r *release) stopWorkloads(ctx context.Context, live config.Provider) error {
	idle, err := machineconfig.Quiesce(live)
	if err != nil {
		return err
	}

	text, err := machineconfig.Encode(idle)
	if err != nil {
		return err
	}

	// Whatever runs now gets its own time, from when the machine is seen to have this configuration.
	if err = r.storeStopping(ctx, nil); err != nil {
		return err
	}

	if err = r.node.Apply(ctx, text); err != nil {
		return err
	}

	if now, err := r.node.ConfigText(ctx); err != nil || !bytes.Equal(now, text) {
		return wait.WorkloadsStopping
	}

	return nil
}

// giveUp returns the last resort for each of the machine's disks.
func (r *release) giveUp() []*wait.Remedy {
	return xslices.Map(slices.Sorted(maps.Keys(r.spec.Disks)), wait.GiveUpDisk)
}
