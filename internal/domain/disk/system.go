package disk

import (
	"slices"

	"github.com/siderolabs/gen/xslices"
	"github.com/siderolabs/talos/pkg/machinery/constants"

	"cleanslate.dev/cleanslate/api/pb"
)

var (
	// Each machine has these two. Talos 1.14 can give the others partitions of their own, which are else folders in EPHEMERAL.
	usualVolumes = []string{constants.StatePartitionLabel, constants.EphemeralPartitionLabel}
	// SystemVolumes are those in which Talos keeps a cluster's data.
	SystemVolumes = append(slices.Clone(usualVolumes), "ETCD", "KUBELET", "CRI", "LOG")

	// Only these labels tell by themselves. Other software also calls a partition LOG.
	systemPartitions = append(slices.Clone(usualVolumes), constants.MetaPartitionLabel)
)

// IsSystem tells whether Talos lives on the drive, by any of its paths. Talos's own word is not enough: it
// names one disk, and a stale install on another can win.
func (d *Drive) IsSystem() bool {
	return slices.ContainsFunc(d.Paths, func(path *pb.Disk) bool {
		return path.System || overlap(path.Volumes, SystemVolumes) || overlap(path.Volumes, systemPartitions)
	}) ||
		slices.ContainsFunc(systemPartitions, d.HasPartition)
}

// ToReset lists the system volumes that a reset has to name. Talos refuses one that it has not located.
func (ds Drives) ToReset() []string {
	return xslices.Filter(SystemVolumes, func(id string) bool {
		return slices.Contains(usualVolumes, id) || slices.ContainsFunc(ds, func(d *Drive) bool { return slices.Contains(d.Volumes(), id) })
	})
}

// SystemPartitions returns the system volumes that Talos has open, and those of some others that lie on the system disk. STATE
// is last, since a machine that has lost it takes no more orders after a reboot.
func (ds Drives) SystemPartitions(others ...string) Drives {
	var onSystemDisk Drives
	if system := ds.System(); system != nil {
		onSystemDisk = Drives{system}.Partitions()
	}

	partitions := xslices.Filter(ds.Partitions(), func(p *Drive) bool {
		label := p.Identity.PartitionLabel

		return (slices.Contains(SystemVolumes, label) && slices.Contains(p.Volumes(), label)) ||
			(slices.Contains(others, label) && slices.ContainsFunc(onSystemDisk, func(own *Drive) bool { return own.Name() == p.Name() }))
	})

	slices.SortFunc(partitions, func(a, b *Drive) int {
		return slices.Index(SystemVolumes, b.Identity.PartitionLabel) - slices.Index(SystemVolumes, a.Identity.PartitionLabel)
	})

	return partitions
}

// SystemVolumeUUIDs returns the UUID of the file system, or of the LUKS header, of each system volume that Talos has open.
func (ds Drives) SystemVolumeUUIDs() map[string]string {
	uuids := map[string]string{}
	for _, partition := range ds.SystemPartitions() {
		uuids[partition.Identity.PartitionLabel] = partition.Paths[0].Content.GetUuid()
	}

	return uuids
}

// Erased tells whether the volumes that SystemVolumeUUIDs once returned are seen to be gone.
func (ds Drives) Erased(volumes map[string]string) bool {
	if system := ds.System(); volumes[constants.StatePartitionLabel] == "" || system == nil || !system.HasGPT() {
		return false
	}

	// Partitions would leave out one that has not been probed yet.
	partitions := xslices.FlatMap(ds, func(d *Drive) []*pb.Partition { return d.Paths[0].Partitions })

	return !slices.ContainsFunc(partitions, func(p *pb.Partition) bool {
		before, asked := volumes[p.Label]

		return asked && (p.Content == nil || (p.Content.Format != "" && p.Content.Uuid == before))
	})
}
