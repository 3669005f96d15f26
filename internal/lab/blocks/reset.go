package blocks

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"

	"cleanslate.dev/cleanslate/internal/lab/drive"
)

// Reset is the disk work of an accepted reset.
type Reset struct {
	layer       *Layer
	systemDisks []device
	volumes     []device
	userDisks   []device
}

// PlanReset makes the checks that precede Talos's reply. Whether a disk is in use is not among them.
func (l *Layer) PlanReset(req *machine.ResetRequest) (*Reset, error) {
	l.mu.Lock()
	defer l.mu.Unlock()

	reset, partitions := &Reset{layer: l}, req.GetSystemPartitionsToWipe()

	switch {
	case req.GetMode() == machine.ResetRequest_SYSTEM_DISK && len(req.GetUserDisksToWipe()) > 0:
		return nil, errors.New("mode SYSTEM_DISK takes no user disks")
	case req.GetMode() == machine.ResetRequest_USER_DISKS && len(partitions) > 0:
		return nil, errors.New("mode USER_DISKS takes no system partitions")
	}

	for _, path := range req.GetUserDisksToWipe() {
		if err := reset.addUserDisk(path); err != nil {
			return nil, err
		}
	}

	for _, partition := range partitions {
		d, found := l.volumeDevice(partition.GetLabel())
		if !found {
			return nil, fmt.Errorf("volume %q is unknown or not located", partition.GetLabel())
		}

		if partition.GetWipe() {
			reset.volumes = append(reset.volumes, d)
		}
	}

	if req.GetMode() != machine.ResetRequest_USER_DISKS && len(partitions) == 0 {
		for _, id := range []string{constants.MetaPartitionLabel, constants.StatePartitionLabel, constants.EphemeralPartitionLabel} {
			if d, found := l.volumeDevice(id); found {
				reset.systemDisks = append(reset.systemDisks, d.disk.whole())
			}
		}
	}

	return reset, nil
}

func (l *Layer) volumeDevice(id string) (device, bool) {
	return l.find(func(d device) bool { return devPath(d.name) == l.volumes[id].Location })
}

func (r *Reset) addUserDisk(path string) error {
	name, isPath := strings.CutPrefix(path, "/dev/")
	d, found := r.layer.named(name)

	if m := r.layer.mapperNamed(name); isPath && m != nil {
		for i, region := range m.regions() {
			r.userDisks = append(r.userDisks, device{name: name, disk: m.members[i].disk, region: region})
		}

		return nil
	}

	switch {
	case path == devPath(loopName), isPath && found && d.disk.Spec.ReadOnly:
		return fmt.Errorf("user disk %s is readonly", path)
	case !isPath || !found || d.partition != nil:
		return fmt.Errorf("user disk %s wasn't found", path)
	case d.disk == r.layer.systemDisk():
		return fmt.Errorf("user disk %s is the system disk", path)
	}

	r.userDisks = append(r.userDisks, d)

	return nil
}

// Run wipes the system's part and then the user disks, whatever holds them.
func (r *Reset) Run(ctx context.Context) error {
	var failed error

	for _, d := range r.systemDisks {
		if err := r.wipe(ctx, d); err != nil {
			return err
		}
	}

	for _, d := range r.volumes {
		failed = errors.Join(failed, r.wipeVolume(ctx, d))
	}

	if failed != nil {
		return failed
	}

	for _, d := range r.userDisks {
		if err := r.wipe(ctx, d); err != nil {
			return err
		}
	}

	return nil
}

func (r *Reset) wipeVolume(ctx context.Context, d device) error {
	if err := r.wipe(ctx, d); err != nil {
		return err
	}

	if d.partition == nil {
		return fmt.Errorf("the volume on %s has no partition to delete", d.name)
	}

	r.layer.mu.Lock()
	defer r.layer.mu.Unlock()

	return d.drop()
}

func (r *Reset) wipe(ctx context.Context, d device) error {
	if !d.disk.writable() {
		return fmt.Errorf("%s cannot be written", d.name)
	}

	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()

	unlock, err := d.disk.Drive.Lock(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", d.name, err)
	}

	defer unlock()

	r.layer.mu.Lock()
	defer r.layer.mu.Unlock()
	defer d.disk.probe()

	var signatures []drive.Region
	if r.layer.version.GE(sinceExclusiveOpen) {
		signatures = d.region.Signatures()
	}

	return errors.Join(zeroSignatures(d.region, signatures), d.region.ZeroEnds())
}
