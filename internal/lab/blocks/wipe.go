package blocks

import (
	"context"
	"slices"
	"time"

	"github.com/blang/semver/v4"
	"github.com/siderolabs/talos/pkg/machinery/api/storage"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"cleanslate.dev/cleanslate/internal/lab/drive"
)

// The Talos versions in which wiping changed.
var (
	sinceDropPartition = semver.Version{Major: 1, Minor: 10}
	sinceSkipSecondary = semver.Version{Major: 1, Minor: 11}
	sinceExclusiveOpen = semver.Version{Major: 1, Minor: 12, Patch: 2} // FAST has zeroed both ends since then, too
)

// Wipe is Talos's BlockDeviceWipe. It returns gRPC errors, and ctx must be the machine's, not the caller's.
func (l *Layer) Wipe(ctx context.Context, devices []*storage.BlockDeviceWipeDescriptor) error {
	l.mu.Lock()
	defer l.mu.Unlock()

	for _, d := range devices {
		if err := l.checkWipe(d); err != nil {
			return err
		}
	}

	for _, d := range devices {
		if err := l.wipe(ctx, d); err != nil {
			return err
		}
	}

	return nil
}

func (l *Layer) mapperNamed(name string) *mapper {
	if i := slices.IndexFunc(l.mappers, func(m *mapper) bool { return m.name == name }); i >= 0 {
		return l.mappers[i]
	}

	return nil
}

func (l *Layer) checkWipe(req *storage.BlockDeviceWipeDescriptor) error {
	name := req.GetDevice()
	d, found := l.named(name)
	refuse := func(why string) error { return status.Errorf(codes.FailedPrecondition, "device %q is %s", name, why) }

	switch {
	case l.mapperNamed(name) != nil:
		return nil
	case name == loopName, found && d.disk.Spec.ReadOnly:
		return refuse("read-only")
	case !found:
		return status.Errorf(codes.NotFound, "device %q not found", name)
	case d.disk.Spec.CDROM:
		return refuse("a CD-ROM")
	}

	if m := l.holder(d); m != nil && (!req.GetSkipSecondaryCheck() || l.version.LT(sinceSkipSecondary)) {
		if d.partition != nil {
			return refuse(`in use by blockdevice "` + m.name + `"`)
		}

		return refuse(`in use by disk "` + m.name + `"`)
	}

	if id := l.volumeOn(d); id != "" && !req.GetSkipVolumeCheck() {
		return refuse(`in use by volume "` + id + `"`)
	}

	return nil
}

func (l *Layer) wipe(ctx context.Context, req *storage.BlockDeviceWipeDescriptor) error {
	name := req.GetDevice()
	m := l.mapperNamed(name)
	d, found := l.named(name)

	switch {
	case l.stopped:
		return status.Error(codes.Unavailable, ErrStopped.Error())
	case m == nil && !found:
		return status.Errorf(codes.Internal, "failed to open device %q: it is gone", name)
	case l.version.GE(sinceExclusiveOpen) && (m != nil && m.mounts > 0 || found && l.claimed(d)):
		return status.Errorf(codes.FailedPrecondition, "device %q is mounted or in use", name)
	case req.GetMethod() != storage.BlockDeviceWipeDescriptor_FAST && req.GetMethod() != storage.BlockDeviceWipeDescriptor_ZEROES:
		return status.Errorf(codes.InvalidArgument, "unsupported wipe method %d", req.GetMethod())
	}

	var err error

	if m != nil {
		err = l.wipeMapper(m, req.GetMethod())
	} else {
		err = l.wipeDevice(ctx, d, req)
	}

	if err != nil {
		return status.Errorf(codes.Internal, "failed to wipe device %q: %v", name, err)
	}

	return nil
}

func (l *Layer) wipeMapper(m *mapper, method storage.BlockDeviceWipeDescriptor_Method) error {
	for i, region := range m.regions() {
		written, err := l.erase(region, method)
		if err != nil {
			return err
		}

		l.add(m.name, written)
		l.count(m.members[i], written)
	}

	return nil
}

// wipeDevice lets go of the layer's mutex while it waits for the flock, with the device claimed.
func (l *Layer) wipeDevice(ctx context.Context, d device, req *storage.BlockDeviceWipeDescriptor) error {
	l.wiping[d.name] = true
	l.mu.Unlock()

	unlock, err := d.disk.Drive.Lock(ctx)

	l.mu.Lock()
	delete(l.wiping, d.name)

	if err != nil {
		return err
	}

	defer unlock()

	if l.stopped {
		return ErrStopped
	}

	written, err := l.erase(d.region, req.GetMethod())
	if err != nil {
		return err
	}

	l.count(d, written)

	if req.GetMethod() == storage.BlockDeviceWipeDescriptor_FAST && d.region.TakesDiscards() {
		l.countDiscard(d)
	}

	l.dirty, d.disk.modified = true, time.Time{} // a wipe raises the generation even if it changes no byte

	if d.partition == nil || !req.GetDropPartition() || l.version.LT(sinceDropPartition) {
		return nil
	}

	return d.drop()
}

func (d device) drop() error {
	table, err := d.disk.Drive.Table(false)
	if err != nil {
		return err
	}

	defer d.disk.probe()

	return table.Drop(d.partition.PartitionIndex)
}

// erase returns the number of bytes that the kernel would count as written.
func (l *Layer) erase(r drive.Region, method storage.BlockDeviceWipeDescriptor_Method) (uint64, error) {
	if method == storage.BlockDeviceWipeDescriptor_ZEROES {
		return r.Size, r.Zero()
	}

	if signatures := r.Signatures(); l.version.LT(sinceExclusiveOpen) && len(signatures) > 0 {
		return uint64(len(signatures)) * drive.SectorSize, zeroSignatures(r, signatures)
	}

	return min(r.Size, 2*drive.MiB), wipeFast(r)
}

// wipeFast clears what the prober recognises and both ends. Without discard, all else stays.
func wipeFast(r drive.Region) error {
	if err := zeroSignatures(r, r.Signatures()); err != nil {
		return err
	}

	return r.ZeroEnds()
}

func zeroSignatures(r drive.Region, signatures []drive.Region) error {
	for _, signature := range signatures {
		if err := signature.Zero(); err != nil {
			return err
		}
	}

	return r.Discard()
}
