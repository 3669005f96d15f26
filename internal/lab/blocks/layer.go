// Package blocks is a machine's block layer for the length of one boot: its devices, what holds them,
// the Talos volumes on them, and the resources that describe all three.
package blocks

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/blang/semver/v4"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/go-blockdevice/v2/blkid"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"

	"cleanslate.dev/cleanslate/internal/lab/drive"
)

// ProbeInterval is how often Refresh is due. As on Talos, discovery trails a write by up to this long.
const ProbeInterval = 100 * time.Millisecond

// ErrStopped means that the machine has gone down.
var ErrStopped = errors.New("the machine is not running")

// Attachment is a drive under the kernel name that it has in this boot.
type Attachment struct {
	Name  string
	Spec  drive.Spec
	Drive *drive.Drive
}

type disk struct {
	Attachment

	info       *blkid.Info // nil after a failed probe
	mbr        map[uint]drive.Region
	modified   time.Time
	settled    bool
	generation int
}

// Layer is the block layer. It is safe for concurrent use.
type Layer struct {
	state   state.State
	uuid    string // the machine's
	version semver.Version

	mu        sync.Mutex
	disks     []*disk
	mappers   []*mapper
	requests  []request
	volumes   map[string]block.VolumeStatusSpec
	inUse     map[string]int // mounts of each logical volume
	wiping    map[string]bool
	written   map[string]Writes
	opened    map[string]opened
	address   netip.Addr
	activated int // mappers so far, which numbers the next
	dirty     bool
	stopped   bool
	// writeBacks counts the copies of partitions that programs have handed back.
	writeBacks int
}

// New discovers the drives as a booting Talos would, and publishes what it finds to st.
func New(ctx context.Context, st state.State, uuid string, attached []Attachment) (*Layer, error) {
	l := &Layer{state: st, uuid: uuid, opened: map[string]opened{}, inUse: map[string]int{}, wiping: map[string]bool{}, written: map[string]Writes{}}

	for _, attachment := range attached {
		d := &disk{Attachment: attachment}
		d.probe()
		l.disks = append(l.disks, d)
	}

	slices.SortFunc(l.disks, func(a, b *disk) int { return strings.Compare(a.Name, b.Name) })

	if l.systemDisk() != nil {
		l.activateGroups()
	}

	l.reconcileVolumes()

	return l, l.publish(ctx)
}

// Emulate sets the version of Talos that the layer stands for. That is read off the disks, and set before the API is up.
func (l *Layer) Emulate(version semver.Version) { l.version, l.dirty = version, true }

// Refresh probes the drives that were written to, by anyone, and brings volumes and resources up to date.
func (l *Layer) Refresh(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()

	for _, d := range l.disks {
		modified, err := d.Drive.Modified()
		if err != nil {
			return err
		}

		if d.settled && modified.Equal(d.modified) {
			continue
		}

		if unlock, err := d.Drive.TryLock(false); err == nil {
			d.probe()
			unlock()

			l.dirty = true
		}
	}

	if !l.dirty {
		return nil
	}

	l.dirty = false
	l.reconcileVolumes()

	return l.publish(ctx)
}

// Stop refuses all further work but that of a reset, which comes after the machine's services have ended.
func (l *Layer) Stop() {
	l.mu.Lock()
	defer l.mu.Unlock()

	l.stopped = true
}

// Detach takes a disk away from the kernel for the rest of the boot, as a driver in user space does.
func (l *Layer) Detach(name string) error {
	l.mu.Lock()
	defer l.mu.Unlock()

	d, found := l.named(name)
	if !found || l.claimed(d) {
		return fmt.Errorf("disk %q is missing or in use", name)
	}

	l.disks, l.dirty = slices.DeleteFunc(l.disks, func(other *disk) bool { return other == d.disk }), true

	return nil
}

// Installed reports whether any disk has a META partition.
func (l *Layer) Installed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()

	return l.systemDisk() != nil
}

func (d *disk) probe() {
	modified, err := d.Drive.Modified()
	if err != nil || !modified.Equal(d.modified) {
		d.generation++
	}

	// File times are coarse: a write just after this probe could carry the same time as the one before.
	d.modified, d.settled = modified, time.Since(modified).Abs() > 20*time.Millisecond

	if d.info, err = d.Drive.Probe(); err != nil {
		d.info = nil
	}

	if d.mbr = nil; d.info != nil && d.info.Name == "" {
		d.mbr = d.Drive.MBRPartitions()
	}
}

func (d *disk) writable() bool { return !d.Spec.ReadOnly && !d.Spec.CDROM }
