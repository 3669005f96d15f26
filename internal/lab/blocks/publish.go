package blocks

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"github.com/google/uuid"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"

	"cleanslate.dev/cleanslate/internal/lab/drive"
	"cleanslate.dev/cleanslate/internal/lab/resources"
)

// Talos runs from a read-only image on a loop device, and lists that among its disks.
const (
	loopName = "loop0"
	loopSize = 74 * drive.MiB
)

// Since this version Talos asks udev for the serial of an ATA disk.
var sinceATASerial = semver.Version{Major: 1, Minor: 11}

type inventory struct {
	disks      []*block.Disk
	devices    []*block.Device
	discovered []*block.DiscoveredVolume
}

func (l *Layer) publish(ctx context.Context) error {
	var all inventory

	all.addVirtual(loopName, 7, loopSize, "squashfs", nil)

	for i, d := range l.disks {
		all.disks = append(all.disks, d.resource(l.version))

		for _, dev := range d.devices() {
			all.addDevice(dev, i)
		}
	}

	for _, m := range l.mappers {
		spec := all.addVirtual(m.name, 253, m.size(), "", m.members)

		if m.group != "" {
			spec.Symlinks = []string{"/dev/disk/by-id/dm-uuid-LVM-" + m.group + m.group}
		}
	}

	var system []*block.SystemDisk

	if d := l.systemDisk(); d != nil {
		system = append(system, block.NewSystemDisk(block.NamespaceName, block.SystemDiskID))
		*system[0].TypedSpec() = block.SystemDiskSpec{DiskID: d.Name, DevPath: devPath(d.Name)}
	}

	volumes := make([]*block.VolumeStatus, 0, len(l.volumes))

	for id, spec := range l.volumes {
		volume := block.NewVolumeStatus(block.NamespaceName, id)
		*volume.TypedSpec() = spec

		if isSystemVolume(id) && l.version.Minor >= 12 {
			volume.Metadata().Labels().Set(block.SystemVolumeLabel, "")
		}

		volumes = append(volumes, volume)
	}

	return errors.Join(
		resources.Set(ctx, l.state, all.devices...),
		resources.Set(ctx, l.state, all.disks...),
		resources.Set(ctx, l.state, all.discovered...),
		resources.Set(ctx, l.state, system...),
		resources.Set(ctx, l.state, volumes...),
	)
}

func (d *disk) resource(version semver.Version) *block.Disk {
	r, sysfs := block.NewDisk(block.NamespaceName, d.Name), d.Spec.InSysfs()
	*r.TypedSpec() = block.DiskSpec{
		DevPath: devPath(d.Name), IOSize: drive.SectorSize, SectorSize: drive.SectorSize,
		Readonly: d.Spec.ReadOnly, CDROM: d.Spec.CDROM, Rotational: d.Spec.Rotational,
		Model: d.Spec.Model, Serial: sysfs.Serial, WWID: sysfs.WWID,
		BusPath: d.Spec.BusPath, SubSystem: "/sys/class/block", Transport: sysfs.Transport,
		Symlinks: d.symlinks(),
	}
	r.TypedSpec().SetSize(uint64(d.Spec.Size))

	switch {
	case d.Spec.Bus == drive.IDE && version.GE(sinceATASerial):
		r.TypedSpec().Serial = "LAB_DISK_" + d.Spec.Serial
	case d.Spec.Bus == drive.NVMeMultipath || d.Spec.Bus == drive.NVMeTCP:
		r.TypedSpec().BusPath = "/virtual/nvme-subsystem"
	}

	return r
}

// symlinks has the kinds of link that udev makes, though not its exact spelling for each bus.
func (d *disk) symlinks() []string {
	links := []string{"/dev/disk/by-path/" + strings.ReplaceAll(strings.Trim(d.Spec.BusPath, "/"), "/", "-")}

	switch d.Spec.Bus {
	case drive.NVMeMultipath:
		links = []string{"/dev/disk/by-path/pci-" + path.Base(d.Spec.BusPath) + "-nvme-1"}
	case drive.NVMeTCP:
		links = nil
	default:
	}

	if d.Spec.Serial != "" {
		id := strings.Join(strings.Fields(d.Spec.Model+" "+d.Spec.Serial), "_")
		links = append(links, fmt.Sprintf("/dev/disk/by-id/%s-%s", d.Spec.Transport, id))
	}

	if d.Spec.WWID != "" {
		links = append(links, "/dev/disk/by-id/wwn-"+d.Spec.WWID)
	}

	slices.Sort(links)

	return links
}

func (all *inventory) addDevice(d device, slot int) {
	dev := block.DeviceSpec{
		Type: block.DeviceTypeDisk, Major: 8, Minor: slot * 16, Generation: d.disk.generation,
		DevicePath: "/sys/devices" + d.disk.Spec.BusPath + "/block/" + d.disk.Name,
	}
	found := block.DiscoveredVolumeSpec{
		Name: d.format.Name, UUID: uuidText(d.format.UUID),
		BlockSize: d.format.BlockSize, FilesystemBlockSize: d.format.FilesystemBlockSize, ProbedSize: d.format.ProbedSize,
	}

	if d.format.Label != nil {
		found.Label = *d.format.Label
	}

	if p := d.partition; p != nil {
		dev.Type, dev.Parent = block.DeviceTypePartition, d.disk.Name
		dev.PartitionName, dev.PartitionNumber = d.label(), int(p.PartitionIndex)
		dev.Minor += dev.PartitionNumber
		dev.DevicePath += "/" + d.name

		found.Parent, found.ParentDevPath, found.Offset = d.disk.Name, devPath(d.disk.Name), p.PartitionOffset
		found.PartitionUUID, found.PartitionType = uuidText(p.PartitionUUID), uuidText(p.PartitionType)
		found.PartitionLabel, found.PartitionIndex = d.label(), p.PartitionIndex
	}

	all.addBlockDevice(d.name, dev)

	if d.disk.info != nil && (d.partition == nil || d.disk.mbr == nil) {
		all.addDiscovered(d.name, d.region.Size, dev, found)
	}
}

func (all *inventory) addVirtual(name string, major int, size uint64, format string, beneath []device) *block.DiskSpec {
	r := block.NewDisk(block.NamespaceName, name)
	spec := r.TypedSpec()
	*spec = block.DiskSpec{
		DevPath: devPath(name), IOSize: drive.SectorSize, SectorSize: drive.SectorSize,
		Readonly: name == loopName, BusPath: "/virtual", SubSystem: "/sys/class/block",
	}
	spec.SetSize(size)

	dev := block.DeviceSpec{Type: block.DeviceTypeDisk, Major: major, Generation: 1, DevicePath: "/sys/devices/virtual/block/" + name}

	for _, member := range beneath {
		dev.Secondaries = append(dev.Secondaries, member.name)

		if !slices.Contains(spec.SecondaryDisks, member.disk.Name) {
			spec.SecondaryDisks = append(spec.SecondaryDisks, member.disk.Name)
		}
	}

	all.disks = append(all.disks, r)
	all.addBlockDevice(name, dev)
	all.addDiscovered(name, size, dev, block.DiscoveredVolumeSpec{Name: format})

	return spec
}

func (all *inventory) addBlockDevice(name string, spec block.DeviceSpec) {
	r := block.NewDevice(block.NamespaceName, name)
	*r.TypedSpec() = spec
	all.devices = append(all.devices, r)
}

func (all *inventory) addDiscovered(name string, size uint64, dev block.DeviceSpec, spec block.DiscoveredVolumeSpec) {
	spec.DevPath, spec.Type, spec.DevicePath = devPath(name), dev.Type, dev.DevicePath
	spec.SectorSize, spec.IOSize = drive.SectorSize, drive.SectorSize
	spec.SetSize(size)

	r := block.NewDiscoveredVolume(block.NamespaceName, name)
	*r.TypedSpec() = spec
	all.discovered = append(all.discovered, r)
}

func uuidText(id *uuid.UUID) string {
	if id == nil {
		return ""
	}

	return id.String()
}
