//go:build linux && qemu

package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/wipe/event"
)

const (
	ide, firstNamespace, secondNamespace = "/dev/sdd", "/dev/nvme1n1", "/dev/nvme1n2"

	smallDisk = 2 * miB
)

// smallDisks returns QEMU's arguments for an IDE disk, and for an NVMe drive with two namespaces.
func (g *guest) smallDisks(t *testing.T) []string {
	t.Helper()

	g.small = map[string]string{}
	args := []string{"-device", "nvme,id=two,serial=NVME-TWO"}

	for _, disk := range [][2]string{
		{ide, "ide-hd,serial=IDE-A,rotation_rate=7200"},
		{firstNamespace, "nvme-ns,bus=two,nsid=1"},
		{secondNamespace, "nvme-ns,bus=two,nsid=2,logical_block_size=4096,physical_block_size=4096"},
	} {
		name := disk[0][len("/dev/"):]
		g.small[disk[0]] = sparse(t, smallDisk)
		args = append(args, "-drive", "if=none,format=raw,cache=unsafe,id="+name+",file="+g.small[disk[0]], "-device", disk[1]+",drive="+name)
	}

	return args
}

func (g *guest) drivesAreAsked(t *testing.T) {
	writeAt(t, g.small[ide], 0, filled(smallDisk))

	o := g.wipe(t, "scan --firmware /dev/vda /dev/sda "+ide+" "+firstNamespace)
	require.Contains(t, o.scanned(t, "/dev/vda").Firmware.Obstacle, "virtio")
	require.Contains(t, o.scanned(t, "/dev/sda").Firmware.Obstacle, "virtual disk")
	require.Contains(t, o.scanned(t, ide).Firmware.Obstacle, "no command")
	require.Equal(t, &event.Firmware{Commands: []event.Command{{Name: "NVMe Format (user data erase)", Technique: event.BlockErase, Purge: true}}},
		o.scanned(t, firstNamespace).Firmware)

	g.wipe(t, "purge "+ide).failed(t, ide, event.CauseUnsupported)
	requireContent(t, g.small[ide], filled(smallDisk))

	o = g.wipe(t, "quick /dev/sda --best "+ide+" "+ide)
	require.Equal(t, &event.Drive{Kind: "SCSI disk", Vendor: "QEMU", Model: "QEMU HARDDISK", Serial: "SCSI-A", Revision: "2.5+"}, o.succeeded(t, "/dev/sda").Drive)
	require.Equal(t, &event.Drive{
		Kind: "ATA hard disk", Model: "QEMU HARDDISK", Serial: "IDE-A", Revision: "2.5+", Health: "passed; 0 reallocated sectors; 1 hours on",
	}, o.succeeded(t, ide).Drive)
	require.Contains(t, o.succeeded(t, ide).FellBack, "no command")
	requireContent(t, g.small[ide], make([]byte, smallDisk))
}

func (g *guest) namespaceIsFormatted(t *testing.T) {
	writeAt(t, g.small[firstNamespace], 0, filled(smallDisk))
	writeAt(t, g.small[secondNamespace], 0, filled(smallDisk))

	done := g.wipe(t, "purge "+secondNamespace).succeeded(t, secondNamespace)
	require.GreaterOrEqual(t, done.Erase.Markers, 256)
	require.Equal(t, "NVME-TWO", done.Drive.Serial)
	require.Contains(t, done.Drive.Health, "passed; 0% of its life used")
	requireContent(t, g.small[secondNamespace], make([]byte, smallDisk))
	requireContent(t, g.small[firstNamespace], filled(smallDisk))
	require.Equal(t, "4096", g.run(t, "cat /sys/block/nvme1n2/queue/logical_block_size"))
}

func (g *guest) systemDiskIsErased(t *testing.T) {
	const disk = "/dev/nvme0n1"

	defer g.try(t, "set +e; umount /tmp/host/var /tmp/host/system/state")

	g.run(t, `printf 'label: gpt\nsize=8M,name=META\nsize=8M,name=u-data\nsize=24M,name=STATE\nsize=24M,name=EPHEMERAL\n' | sfdisk -q `+disk,
		"mkdir -p /tmp/host/var /tmp/host/system/state; "+encrypt(disk+"p3"),
		"for d in "+disk+"p2 /dev/mapper/secret "+disk+"p4; do mkfs.ext4 -q $d; done",
		"mount -t ext4 /dev/mapper/secret /tmp/host/system/state; mount -t ext4 "+disk+"p4 /tmp/host/var", mountElsewhere(disk+"p2"))

	g.wipe(t, "purge --mounted "+disk).failed(t, disk, event.CauseBusy, disk+"p2", "namespace")
	g.run(t, "kill $(cat /tmp/pid)")

	g.wipe(t, "purge --mounted --dry-run "+disk).succeeded(t, disk)
	g.wipe(t, "quick --mounted --dry-run "+disk+"p3 "+disk+"p4").succeeded(t, disk+"p4")
	g.wipe(t, "quick --mounted "+disk+"p1").failed(t, disk+"p1", event.CauseOther, "takes only")
	// An fsync commits the journal, which leaves ext4's folders and inodes waiting in the device's cache.
	g.run(t, "echo unflushed >/tmp/host/var/data", "for d in var system/state; do echo flushed | dd of=/tmp/host/$d/name conv=fsync; done")

	done := g.wipe(t, "purge --mounted "+disk).succeeded(t, disk)
	require.NotNil(t, done.Erase)
	require.Empty(t, done.Warnings)
	require.NotZero(t, g.try(t, "echo more >/tmp/host/system/state/data").code)
	require.NotContains(t, g.run(t, "sync; cat /proc/partitions"), "nvme0n1p1")
	requireContent(t, g.images[disk], make([]byte, guestDisk))

	// A run that was cut short is repeated without a partition table.
	g.wipe(t, "quick --mounted "+disk).succeeded(t, disk)
}
