package blocks

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"cleanslate.dev/cleanslate/internal/lab/drive"
	"cleanslate.dev/cleanslate/internal/lab/lvm"
)

// DataMarker starts every line of the data that the lab writes into logical volumes.
const DataMarker = "cleanslate-lab volume data: "

// mapper is a device that stands for all of a volume group, for an md array or for a multipath map. It lasts until the machine goes down
// or a program takes it down, whatever happens to the metadata, because Talos has no way to deactivate one.
type mapper struct {
	name    string
	group   string // the volume group's UUID, if its metadata can be read
	members []device
	mounts  int
}

func (m *mapper) regions() []drive.Region {
	regions := make([]drive.Region, 0, len(m.members))
	for _, member := range m.members {
		regions = append(regions, member.region.Slice(drive.MiB, member.region.Size))
	}

	return regions
}

func (m *mapper) size() uint64 {
	var size uint64
	for _, region := range m.regions() {
		size += region.Size
	}

	return size
}

// holder returns the mapper that lies on the device or, for a disk, on one of its partitions.
func (l *Layer) holder(d device) *mapper {
	for _, m := range l.mappers {
		for _, member := range m.members {
			if member.name == d.name || member.disk.Name == d.name {
				return m
			}
		}
	}

	return nil
}

func (l *Layer) activate(members ...device) *mapper {
	if m := l.holder(members[0]); m != nil {
		return m
	}

	m := &mapper{name: fmt.Sprintf("dm-%d", l.activated), members: members}
	l.activated++
	l.mappers, l.dirty = append(l.mappers, m), true

	if group, _, err := lvm.Read(members[0].region); err == nil {
		m.group = group.ID
	}

	return m
}

// activateGroups activates each complete group. A label without readable metadata counts as a group of one.
func (l *Layer) activateGroups() {
	for _, d := range l.devices() {
		if d.format.Name != "lvm2-pv" || d.disk.Spec.SameAs != "" {
			continue
		}

		if group, _, err := lvm.Read(d.region); err != nil {
			l.activate(d)
		} else if members, complete := l.members(group); complete && len(group.Volumes) > 0 {
			l.activate(members...)
		}
	}
}

// members finds a group's devices, in the order of its metadata.
func (l *Layer) members(group *lvm.Group) (members []device, complete bool) {
	members = make([]device, len(group.Members))

	for _, d := range l.devices() {
		other, i, err := lvm.Read(d.region)
		if err == nil && other.ID == group.ID && i < len(members) && d.disk.Spec.SameAs == "" {
			members[i] = d
		}
	}

	return members, !slices.ContainsFunc(members, func(d device) bool { return d.disk == nil })
}

// CreateGroup writes a volume group onto whole disks, fills its pool volume with data and activates it.
func (l *Layer) CreateGroup(ctx context.Context, name string, disks ...string) error {
	l.mu.Lock()
	defer l.mu.Unlock()

	if l.stopped {
		return ErrStopped
	}

	members, err := l.free(disks)
	if err != nil {
		return err
	}

	if _, err = l.createGroup(name, members...); err != nil {
		return err
	}

	return l.publish(ctx)
}

func (l *Layer) createGroup(name string, members ...device) (*lvm.Group, error) {
	sizes := make([]uint64, len(members))
	for i, member := range members {
		sizes[i] = member.region.Size
	}

	group, err := lvm.NewGroup(name, sizes...)
	if err != nil {
		return nil, err
	}

	for _, member := range members {
		if err = member.region.ZeroEnds(); err != nil {
			return nil, err
		}
	}

	if err = l.fill(group.Volumes[0], members); err != nil {
		return nil, err
	}

	return group, l.commit(group, members)
}

// commit writes a group's metadata to all its members, and leaves it active.
func (l *Layer) commit(group *lvm.Group, members []device) error {
	group.Sequence++

	for i, member := range members {
		if err := group.Write(i, member.region); err != nil {
			return fmt.Errorf("write LVM metadata to %s: %w", member.name, err)
		}

		member.disk.probe()
	}

	l.activate(members...)
	l.dirty = true

	return nil
}

// fill writes to the middle of each segment, where no wipe of the ends of a disk or a volume reaches.
func (l *Layer) fill(volume lvm.Volume, members []device) error {
	const size = 64 << 10

	line := []byte(DataMarker + volume.Name + "\n")
	data := bytes.Repeat(line, size/len(line)+1)[:size]

	for _, segment := range volume.Segments {
		member := members[segment.Member]
		region := segment.On(member.region)

		if err := region.Write(region.Size/2, data); err != nil {
			return err
		}

		l.count(member, size)
	}

	return nil
}

// free returns the devices of these names, if nothing holds them.
func (l *Layer) free(disks []string) ([]device, error) {
	members := make([]device, len(disks))

	for i, diskName := range disks {
		d, found := l.named(diskName)
		if !found || !d.disk.writable() || l.claimed(d) || slices.Contains(disks[:i], diskName) {
			return nil, fmt.Errorf("disk %q is missing, read-only, in use or named twice", diskName)
		}

		members[i] = d
	}

	return members, nil
}

// Stack puts a device of this name, such as md127, on some disks. It writes nothing.
func (l *Layer) Stack(ctx context.Context, name string, disks ...string) error {
	l.mu.Lock()
	defer l.mu.Unlock()

	members, err := l.free(disks)
	if err != nil {
		return err
	}

	m := l.activate(members...)
	m.name = cmp.Or(name, m.name)

	return l.publish(ctx)
}
