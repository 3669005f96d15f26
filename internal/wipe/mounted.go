//go:build linux

package wipe

import (
	"context"
	"errors"
	"slices"

	"cleanslate.dev/cleanslate/internal/wipe/fault"
)

// systemPartitions are the only ones that are wiped while mounted. Talos cannot unmount them and still run a program.
var systemPartitions = []string{"STATE", "EPHEMERAL", "ETCD", "KUBELET", "CRI", "LOG"}

// prepareMounted is prepare for the system partitions of a Talos machine that is about to be reset. It ends with their
// file systems shut down, so that nothing but this run writes to them.
func (r *run) prepareMounted(ctx context.Context) error {
	if err := r.all(func(j *job) error { return r.admitMounted(ctx, j) }); err != nil {
		return err
	}

	r.survey(ctx)
	r.announce()

	if len(r.live()) == 0 {
		return nil
	}

	if err := r.Confirm(ctx, r.plans()); err != nil {
		return err
	}

	if err := r.all(func(j *job) error { return j.device.Block.ShutDownFileSystems() }); err != nil {
		return err
	}

	// Until now the file systems could write.
	r.survey(ctx)

	return nil
}

func (r *run) admitMounted(ctx context.Context, j *job) error {
	block := j.device.Block

	// Beneath a root folder a partition is a file of its own, which no kernel has mounted.
	if !r.Host.Confined() {
		name, err := block.PartitionName()
		if err != nil {
			return err
		}

		if !slices.Contains(systemPartitions, name) {
			return errors.New("--mounted takes only the system partitions of Talos, such as STATE and EPHEMERAL")
		}
	}

	if err := j.device.MayWrite(); err != nil {
		return err
	}

	if err := r.locks.Take(ctx, j.device, true); err != nil {
		return err
	}

	// Without a use that can be seen, and so be stopped, it has to be free.
	if len(block.MountPoints()) == 0 && !block.IsEncrypted() {
		return j.device.Claim(ctx)
	}

	if len(block.Holders()) > 0 && !block.IsEncrypted() {
		return fault.Busy("something other than dm-crypt is stacked on it")
	}

	return j.device.ClaimShared(ctx)
}
