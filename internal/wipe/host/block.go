//go:build linux

package host

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Block is a block device as sysfs describes it. The zero Block, which a plain image file has, has no attributes.
type Block struct {
	host *Host

	// Name is the kernel's, such as "sdb1".
	Name string
	// disk is the name of the whole disk: Name again, unless this is a partition.
	disk string
}

// Disks returns every whole device, stacked ones included.
func (h *Host) Disks() []Block {
	var disks []Block

	for _, name := range h.list("/sys/block") {
		disks = append(disks, Block{host: h, Name: name, disk: name})
	}

	return disks
}

// BlockOf finds the sysfs entry of an open file. A device is found by its number, so its path cannot mislead.
// Beneath a root folder, a file is the disk whose entry in /dev it is.
func (h *Host) BlockOf(opened string, info fs.FileInfo) (Block, error) {
	if IsBlock(info) {
		link, err := os.Readlink("/sys/dev/block/" + number(info))
		if err != nil {
			return Block{}, fmt.Errorf("sysfs does not know the device; is /sys mounted? %w", err)
		}

		if block := h.named(path.Base(link)); block.Attr("dev") == number(info) {
			return block, nil
		}

		return Block{}, fmt.Errorf("device %s is not in /sys/block; it may have been removed", number(info))
	}

	if h.Confined() {
		// One file may stand for two paths to a disk. The name that was given decides, if sysfs has it.
		own, disks := h.named(path.Base(opened)), h.Disks()
		if slices.Contains(disks, own) {
			disks = slices.Insert(disks, 0, own)
		}

		for _, block := range append(disks, own) {
			if node, err := h.Stat(block.Node()); err == nil && Same(node, info) {
				return block, nil
			}
		}
	}

	return Block{}, nil
}

// BlockAt finds the sysfs entry of a path without opening it, or else returns the zero Block. A stack goes on naming a
// disk that has dropped out, so a path in /dev that leads nowhere is taken for the kernel's name.
func (h *Host) BlockAt(node string) Block {
	if info, err := h.Stat(node); err == nil {
		if block, err := h.BlockOf(node, info); err == nil {
			return block
		}
	}

	if name, ok := strings.CutPrefix(path.Clean(node), "/dev/"); ok {
		return h.named(strings.ReplaceAll(name, "/", "!"))
	}

	return Block{}
}

func (h *Host) named(name string) Block {
	for _, disk := range h.Disks() {
		partition := Block{host: h, Name: name, disk: disk.Name}
		if disk.Name != name && strings.HasPrefix(name, disk.Name) && partition.Attr("partition") != "" {
			return partition
		}
	}

	return Block{host: h, Name: name, disk: name}
}

func (b Block) dir() string {
	if b.IsPartition() {
		return path.Join("/sys/block", b.disk, b.Name)
	}

	return path.Join("/sys/block", b.Name)
}

// Attr returns an attribute such as "queue/rotational", or nothing if the device lacks it.
func (b Block) Attr(name string) string {
	if b.host == nil {
		return ""
	}

	return b.host.read(b.dir() + "/" + name)
}

// Number returns a numeric attribute, or 0 if the device lacks it.
func (b Block) Number(name string) uint64 {
	n, _ := strconv.ParseUint(b.Attr(name), 10, 64)

	return n
}

// Serial looks where Talos looks, in the same order, so that the two compare.
func (b Block) Serial() string {
	return cmp.Or(b.Disk().Attr("serial"), b.Disk().Attr("device/serial"))
}

// WWID looks where Talos looks, in the same order, so that the two compare.
func (b Block) WWID() string {
	return cmp.Or(b.Disk().Attr("wwid"), b.Disk().Attr("device/wwid"))
}

// IsPartition says whether the device is part of a disk.
func (b Block) IsPartition() bool { return b.Name != b.disk }

// Disk returns the whole disk of a partition, and any other device itself.
func (b Block) Disk() Block { return Block{host: b.host, Name: b.disk, disk: b.disk} }

// Overlaps says whether two devices are the same, or one is a partition of the other.
func (b Block) Overlaps(other Block) bool {
	return b.Name != "" && (b == other || b.Disk() == other || b == other.Disk())
}

// SharesMultipathMap says whether one map of dm-multipath stands on both devices.
func (b Block) SharesMultipathMap(other Block) bool {
	return slices.ContainsFunc(b.Holders(), func(holder Block) bool {
		return strings.HasPrefix(holder.Attr("dm/uuid"), "mpath-") && slices.Contains(holder.Members(), other)
	})
}

// IsOtherPath says whether two whole devices may be two paths to one disk. Without a map, they may also be two disks that
// report one identity.
func (b Block) IsOtherPath(other Block) bool {
	if b == other || b.IsPartition() || other.IsPartition() {
		return false
	}

	if b.SharesMultipathMap(other) {
		return true
	}

	// The namespaces of one NVMe drive share its serial, so that counts only where there is no WWID.
	id := cmp.Or(b.WWID(), b.Serial())

	return id != "" && id == cmp.Or(other.WWID(), other.Serial())
}

// Node is the device's path. Sysfs writes "!" for a slash in a name.
func (b Block) Node() string { return "/dev/" + strings.ReplaceAll(b.Name, "!", "/") }

// Open opens the device's node, and refuses a stale one that leads to another device.
func (b Block) Open(flag int) (*os.File, error) {
	file, err := b.host.Open(b.Node(), flag|syscall.O_NONBLOCK)
	if err != nil || b.host.Confined() {
		return file, err
	}

	if info, err := file.Stat(); err != nil || !b.is(info) {
		_ = file.Close()

		return nil, fmt.Errorf("%s is not the device that sysfs calls %s", b.Node(), b.Name)
	}

	return file, nil
}

func (b Block) is(info fs.FileInfo) bool { return IsBlock(info) && number(info) == b.Attr("dev") }

// Partitions returns those that the kernel knows.
func (b Block) Partitions() []Block {
	return slices.DeleteFunc(b.related(""), func(other Block) bool { return other.Disk() != b || other == b })
}

// WithPartitions returns the device, then its partitions.
func (b Block) WithPartitions() []Block { return append([]Block{b}, b.Partitions()...) }

// Holders returns the devices that are stacked directly on this one.
func (b Block) Holders() []Block { return b.related("holders") }

// Members returns the devices that this one is directly stacked on.
func (b Block) Members() []Block { return b.related("slaves") }

func (b Block) related(folder string) []Block {
	if b.host == nil {
		return nil
	}

	var blocks []Block

	for _, name := range b.host.list(path.Join(b.dir(), folder)) {
		if folder != "" || strings.HasPrefix(name, b.Name) {
			blocks = append(blocks, b.host.named(name))
		}
	}

	return blocks
}

func number(info fs.FileInfo) string {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return ""
	}

	return fmt.Sprintf("%d:%d", unix.Major(stat.Rdev), unix.Minor(stat.Rdev))
}
