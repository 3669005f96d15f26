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

// admitMounted is admit for a Talos machine that is about to be reset or retired. A whole disk that Talos itself does
// not use gets the usual guards.
func (r *run) admitMounted(ctx context.Context, j *job) error {
	block := j.device.Block

	// Beneath a root folder a partition is a file of its own, which no kernel has mounted.
	if block.IsPartition() || !slices.Contains(r.Host.Disks(), block) {
		j.systemPartition = true

		return r.admitSystemPartition(ctx, j)
	}

	inUse, err := systemPartitionsInUse(block)
	if err != nil {
		return err
	}

	if len(inUse) == 0 {
		return r.admit(ctx, j)
	}

	return r.admitSystemDisk(ctx, j, inUse)
}

func (r *run) admitSystemPartition(ctx context.Context, j *job) error {
	block := j.device.Block

	if !r.Host.Confined() {
		name, err := block.PartitionName()
		if err != nil {
			return err
		}

		if !slices.Contains(systemPartitions, name) {
			return errors.New("--mounted takes only Talos's system disk, or its system partitions such as STATE and EPHEMERAL")
		}
	}

	if err := j.device.MayWrite(); err != nil {
		return err
	}

	if err := r.locks.Take(ctx, j.device, true); err != nil {
		return err
	}

	j.mounted = append(j.mounted, block)

	// Without a use that can be seen, and so be stopped, it has to be free.
	if len(block.MountPoints()) == 0 && !block.IsEncrypted() {
		return j.device.Claim(ctx)
	}

	if len(block.Holders()) > 0 && !block.IsEncrypted() {
		return fault.Busy("something other than dm-crypt is stacked on it")
	}

	return j.device.ClaimShared(ctx)
}

// shutDown stops the file systems on the job's device, so that nothing but this run writes to it.
func (j *job) shutDown(ctx context.Context) error {
	for _, block := range j.mounted {
		if err := block.ShutDownFileSystems(ctx); err != nil {
			return err
		}
	}

	return nil
}
