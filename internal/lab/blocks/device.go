package blocks

import (
	"maps"
	"slices"

	"github.com/siderolabs/go-blockdevice/v2/blkid"
	"github.com/siderolabs/go-blockdevice/v2/partitioning"
	"github.com/siderolabs/talos/pkg/machinery/constants"

	"cleanslate.dev/cleanslate/internal/lab/drive"
)

// device is a disk or one of its partitions, as last probed.
type device struct {
	name      string
	disk      *disk
	region    drive.Region
	format    blkid.ProbeResult
	partition *blkid.NestedResult // nil for a whole disk
}

func devPath(name string) string { return "/dev/" + name }

func (d *disk) whole() device {
	whole := device{name: d.Name, disk: d, region: d.Drive.Whole()}
	if d.info != nil {
		whole.format = d.info.ProbeResult
	}

	return whole
}

func (d *disk) devices() []device {
	devices := []device{d.whole()}
	if d.info == nil {
		return devices
	}

	for _, part := range d.info.Parts {
		devices = append(devices, device{
			name:      partitioning.DevName(d.Name, part.PartitionIndex),
			disk:      d,
			region:    d.Drive.Whole().Slice(part.PartitionOffset, part.PartitionSize),
			format:    part.ProbeResult,
			partition: &part.NestedResult,
		})
	}

	for _, number := range slices.Sorted(maps.Keys(d.mbr)) {
		devices = append(devices, device{
			name: partitioning.DevName(d.Name, number), disk: d, region: d.mbr[number], partition: &blkid.NestedResult{PartitionIndex: number},
		})
	}

	return devices
}

func (d device) label() string {
	if d.partition == nil || d.partition.PartitionLabel == nil {
		return ""
	}

	return *d.partition.PartitionLabel
}

// overlaps reports whether two devices share bytes through the same path.
func (d device) overlaps(other device) bool {
	return d.disk == other.disk && (d.name == other.name || d.partition == nil || other.partition == nil)
}

func (l *Layer) devices() []device {
	var devices []device
	for _, d := range l.disks {
		devices = append(devices, d.devices()...)
	}

	return devices
}

func (l *Layer) find(match func(device) bool) (device, bool) {
	devices := l.devices()
	if i := slices.IndexFunc(devices, match); i >= 0 {
		return devices[i], true
	}

	return device{}, false
}

func (l *Layer) named(name string) (device, bool) {
	return l.find(func(d device) bool { return d.name == name })
}

func (l *Layer) labelled(label string) (device, bool) {
	return l.find(func(d device) bool { return d.label() == label })
}

// systemDisk is the disk of the first META partition, so a stale install on a data disk can win.
func (l *Layer) systemDisk() *disk {
	meta, _ := l.labelled(constants.MetaPartitionLabel)

	return meta.disk
}

// claimed reports whether an exclusive open of the device would fail.
func (l *Layer) claimed(d device) bool {
	_, held := l.find(func(other device) bool { return d.overlaps(other) && l.wiping[other.name] })

	for _, m := range l.mappers {
		held = held || slices.ContainsFunc(m.members, d.overlaps)
	}

	return held || l.mounted(d)
}
