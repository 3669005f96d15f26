//go:build linux && qemu

package main

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/wipe/event"
)

// multipath makes the map that multipathd would make of sdb and sdc.
func (g *guest) multipath(t *testing.T) {
	t.Helper()

	require.Equal(t, g.run(t, "cat /sys/block/sdb/device/wwid"), g.run(t, "cat /sys/block/sdc/device/wwid"))
	g.run(t, fmt.Sprintf("dmsetup create mpatha --uuid mpath-35000c50015ea71b0 --table '0 %d multipath 0 0 1 1 round-robin 0 2 1 /dev/sdb 1 /dev/sdc 1'",
		guestDisk/512), "dmsetup mknodes")
}

func (g *guest) partitionBothPaths(t *testing.T) {
	t.Helper()

	g.run(t, `printf 'label: gpt\n7M,100M\n' | sfdisk -q /dev/sdb`, "blockdev --rereadpt /dev/sdc", "test -b /dev/sdc1")
}

func (g *guest) multipathIsWipedOnce(t *testing.T) {
	const sectorsWritten = "awk '{ print $7 }' /sys/block/sdc/stat"

	g.partitionBothPaths(t)
	g.multipath(t)
	g.run(t,
		"dmsetup create mpatha1 --uuid part1-mpath-35000c50015ea71b0 --table '0 204800 linear /dev/mapper/mpatha 14336'", "dmsetup mknodes",
		"lvm vgcreate --devices /dev/mapper/mpatha1 vg /dev/mapper/mpatha1", "lvm lvcreate --devices /dev/mapper/mpatha1 -L 32M -n lv vg",
		"mkfs.ext4 -q -L payload /dev/mapper/vg-lv", "mount -t ext4 /dev/mapper/vg-lv /mnt",
	)

	g.wipe(t, "quick /dev/sdb").failed(t, "/dev/sdb", event.CauseShared, "/dev/sdc")
	g.wipe(t, "quick /dev/sdb --member /dev/sdc").failed(t, "/dev/sdb", event.CauseBusy, "/mnt")
	g.run(t, "umount /mnt", "sync")

	before := g.run(t, sectorsWritten)
	done := g.wipe(t, "quick /dev/sdb --member /dev/sdc").succeeded(t, "/dev/sdb")
	require.Equal(t, []string{"vg-lv", "mpatha1", "mpatha"}, done.TakenDown)
	require.Empty(t, done.Warnings)
	require.Equal(t, before, g.run(t, sectorsWritten))
	require.Empty(t, g.active(t))
	require.NotRegexp(t, "sd[bc]1", g.run(t, "cat /proc/partitions"))
	g.requireUnrecognised(t, "/dev/sdb", "/dev/sdc")
	require.NotContains(t, string(readAt(t, g.images["/dev/sdb"], 0, guestDisk)), "payload")

	// A group on the whole map, which also has a disk with one path.
	g.multipath(t)
	g.run(t, "rm -rf /dev/vg", "lvm vgcreate --devices /dev/mapper/mpatha,/dev/vda vg /dev/mapper/mpatha /dev/vda",
		"lvm lvcreate --devices /dev/mapper/mpatha,/dev/vda -L 32M -n lv vg /dev/mapper/mpatha")
	g.wipe(t, "quick /dev/sdc --member /dev/sdb").failed(t, "/dev/sdc", event.CauseShared, "/dev/vda")
	require.Equal(t, []string{"vg-lv", "mpatha"}, g.wipe(t, "full /dev/sdc /dev/vda --member /dev/sdb").succeeded(t, "/dev/sdc").TakenDown)
	requireContent(t, g.images["/dev/sdb"], make([]byte, guestDisk))
}

func (g *guest) otherPathInUseIsRefused(t *testing.T) {
	const command = "quick /dev/sdb --member /dev/sdc"

	g.partitionBothPaths(t)
	g.run(t, "mkfs.ext4 -q /dev/sdc1", mountElsewhere("/dev/sdc1"))
	g.wipe(t, command).failed(t, "/dev/sdb", event.CauseBusy, "/dev/sdc, another path")
	require.Contains(t, g.run(t, "blkid -p /dev/sdb1"), "ext4")

	// Without a map, LVM activates its volumes on whichever path it likes.
	g.run(t, "kill $(cat /tmp/pid)", "until lvm vgcreate -y --devices /dev/sdc1 vg /dev/sdc1; do sleep 0.1; done",
		"lvm lvcreate --devices /dev/sdc1 -L 32M -n lv vg")
	require.Equal(t, []string{"vg-lv"}, g.wipe(t, command).succeeded(t, "/dev/sdb").TakenDown)
	g.requireUnrecognised(t, "/dev/sdb", "/dev/sdc")
}

func (g *guest) multipathWithAPathDown(t *testing.T) {
	g.multipath(t)
	g.run(t, "mkfs.ext4 -q /dev/mapper/mpatha", "echo offline >/sys/block/sdc/device/state")

	defer g.run(t, "echo running >/sys/block/sdc/device/state")

	require.Equal(t, []string{"mpatha"}, g.wipe(t, "quick /dev/sdb --member /dev/sdc").succeeded(t, "/dev/sdb").TakenDown)
	g.requireUnrecognised(t, "/dev/sdb")
}
