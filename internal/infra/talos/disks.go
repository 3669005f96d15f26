package talos

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"

	"github.com/cosi-project/runtime/pkg/controller/generic"
	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/disk"
)

// udev links each logical volume under the UUID of its group followed by its own.
var lvmLink = regexp.MustCompile(`/dm-uuid-LVM-([A-Za-z0-9]{32})`)

// discovery is Talos's view of a machine's block devices, by kernel name.
type discovery struct {
	disks   map[string]*block.Disk
	devices map[string]*block.Device
	probes  map[string]*block.DiscoveredVolume
	system  map[string]*block.SystemDisk
	volumes map[string]*block.VolumeStatus
}

// Disks reads the machine's disks, with what is on them and what holds them.
func (n *Node) Disks(ctx context.Context) ([]*pb.Disk, error) {
	d, err := n.discover(ctx)
	if err != nil {
		return nil, err
	}

	return d.all(), nil
}

// DisksAndVolumes also returns the volumes that Talos has open on them.
func (n *Node) DisksAndVolumes(ctx context.Context) ([]*pb.Disk, []*pb.OpenVolume, error) {
	d, err := n.discover(ctx)
	if err != nil {
		return nil, nil, err
	}

	disks := d.all()

	return disks, d.open(disk.Group(disks)), nil
}

func (n *Node) discover(ctx context.Context) (*discovery, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()

	var d discovery

	for _, read := range []func() error{
		func() error { return listAll(ctx, n, &d.disks) },
		func() error { return listAll(ctx, n, &d.devices) },
		func() error { return listAll(ctx, n, &d.probes) },
		func() error { return listAll(ctx, n, &d.system) },
		func() error { return listAll(ctx, n, &d.volumes) },
	} {
		if err := read(); err != nil {
			return nil, failed("listing disks", err)
		}
	}

	return &d, nil
}

func (d *discovery) all() []*pb.Disk {
	disks := make([]*pb.Disk, 0, len(d.disks))

	for name := range d.disks {
		disks = append(disks, d.disk(name))
	}

	slices.SortFunc(disks, func(a, b *pb.Disk) int { return cmp.Compare(a.Name, b.Name) })

	return disks
}

func (d *discovery) open(drives disk.Drives) []*pb.OpenVolume {
	var open []*pb.OpenVolume

	for _, drive := range append(drives.Hardware().Partitions(), drives.Hardware()...) {
		for _, id := range d.volumesOn(drive.Name()) {
			spec := d.volumes[id].TypedSpec()
			if id == constants.MetaPartitionLabel || spec.Phase != block.VolumePhaseReady {
				continue
			}

			volume := &pb.OpenVolume{Name: id, Identity: drive.Identity, Keys: spec.ConfiguredEncryptionKeys, KeysFailed: len(spec.EncryptionFailedSyncs) > 0}

			// An older Talos does not name them.
			if spec.EncryptionProvider != block.EncryptionProviderNone && len(volume.Keys) == 0 {
				volume.Keys = []string{"unknown"}
			}

			open = append(open, volume)
		}
	}

	return open
}

func listAll[R generic.ResourceWithRD](ctx context.Context, n *Node, into *map[string]R) error {
	items, err := safe.StateListAll[R](ctx, n.client.COSI)
	if err != nil {
		return err
	}

	*into = make(map[string]R, items.Len())

	for item := range items.All() {
		(*into)[item.Metadata().ID()] = item
	}

	return nil
}

func (d *discovery) disk(name string) *pb.Disk {
	spec := d.disks[name].TypedSpec()
	system, installed := d.system[block.SystemDiskID]

	disk := &pb.Disk{
		Name: name, Size: spec.Size, PrettySize: spec.PrettySize, SectorSize: uint64(spec.SectorSize), IoSize: uint64(spec.IOSize),
		Wwid: spec.WWID, Serial: spec.Serial, Uuid: spec.UUID, Model: spec.Model, Modalias: spec.Modalias,
		BusPath: spec.BusPath, SubSystem: spec.SubSystem, Transport: spec.Transport,
		Readonly: spec.Readonly, Cdrom: spec.CDROM, Rotational: spec.Rotational,
		Symlinks: spec.Symlinks, SecondaryDisks: spec.SecondaryDisks,
		System:     installed && system.TypedSpec().DiskID == name,
		Content:    d.content(name),
		Partitions: d.partitions(name),
		Holders:    d.above(name),
		Volumes:    d.volumesOn(name),
	}

	if device, ok := d.devices[name]; ok {
		disk.Generation = uint64(device.TypedSpec().Generation)
	}

	for _, partition := range disk.Partitions {
		disk.Holders = append(disk.Holders, partition.Holders...)
		disk.Volumes = append(disk.Volumes, partition.Volumes...)
	}

	for _, holder := range disk.Holders {
		disk.Volumes = append(disk.Volumes, d.volumesOn(holder)...)
		disk.VolumeGroups = append(disk.VolumeGroups, d.groupsOf(holder)...)
	}

	disk.Holders, disk.Volumes, disk.VolumeGroups = set(disk.Holders), set(disk.Volumes), set(disk.VolumeGroups)

	return disk
}

func (d *discovery) content(name string) *pb.Content {
	probe, ok := d.probes[name]
	if !ok {
		return nil
	}

	return &pb.Content{Format: probe.TypedSpec().Name, Uuid: probe.TypedSpec().UUID, Label: probe.TypedSpec().Label}
}

// children has the partitions that the kernel knows and those that the probe found, as either can lag.
func (d *discovery) children(parent string) []string {
	var names []string

	for name, device := range d.devices {
		if device.TypedSpec().Parent == parent {
			names = append(names, name)
		}
	}

	for name, probe := range d.probes {
		if probe.TypedSpec().Parent == parent {
			names = append(names, name)
		}
	}

	return set(names)
}

func (d *discovery) partitions(parent string) []*pb.Partition {
	var partitions []*pb.Partition

	for _, name := range d.children(parent) {
		partition := &pb.Partition{Name: name, Content: d.content(name), Holders: d.above(name), Volumes: d.volumesOn(name)}

		if device, ok := d.devices[name]; ok {
			partition.Label, partition.Generation = device.TypedSpec().PartitionName, uint64(device.TypedSpec().Generation)
		}

		if probe, ok := d.probes[name]; ok {
			spec := probe.TypedSpec()
			partition.Label = cmp.Or(spec.PartitionLabel, partition.Label)
			partition.Uuid, partition.Offset, partition.Size = spec.PartitionUUID, spec.Offset, spec.Size
		}

		partitions = append(partitions, partition)
	}

	return partitions
}

// above climbs through BlockDevices, since the inner devices of a thin pool are not Disks.
func (d *discovery) above(bottom string) []string {
	var holders []string

	for queue := []string{bottom}; len(queue) > 0; queue = queue[1:] {
		for name, device := range d.devices {
			if slices.Contains(device.TypedSpec().Secondaries, queue[0]) && !slices.Contains(holders, name) {
				holders = append(holders, name)
				queue = append(append(queue, name), d.children(name)...)
			}
		}
	}

	return set(holders)
}

func (d *discovery) volumesOn(name string) []string {
	var ids []string

	for id, volume := range d.volumes {
		if spec := volume.TypedSpec(); spec.Location != "" && path.Base(spec.Location) == name && spec.Phase != block.VolumePhaseClosed {
			ids = append(ids, id)
		}
	}

	return set(ids)
}

func (d *discovery) groupsOf(holder string) []string {
	var groups []string

	if disk, ok := d.disks[holder]; ok {
		for _, link := range disk.TypedSpec().Symlinks {
			if match := lvmLink.FindStringSubmatch(link); match != nil {
				groups = append(groups, match[1])
			}
		}
	}

	return groups
}

func set(items []string) []string {
	slices.Sort(items)

	return slices.Compact(items)
}
