//go:build linux && qemu

package main

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/wipe/event"
)

// payload is the label of every file system in these tests. With the magic numbers, it is what must not be left anywhere.
const payload = "payload"

var traces = []string{payload, "XFSB", "LUKS\xba\xbe", "SKUL\xba\xbe", `"keyslots"`, "\xde\x11\xde\x11", "Intel Raid ISM"}

// tracesOn searches every byte of the images, so that it needs no container to be made again.
func (g *guest) tracesOn(t *testing.T, devices ...string) (found []string) {
	t.Helper()

	for _, device := range devices {
		content := readAt(t, g.images[device], 0, guestDisk)
		for _, trace := range traces {
			if at := bytes.Index(content, []byte(trace)); at >= 0 {
				found = append(found, fmt.Sprintf("%q at %d of %s", trace, at, device))
			}
		}
	}

	return found
}

func (g *guest) requireQuickLeavesNoTrace(t *testing.T, devices ...string) outcome {
	t.Helper()

	all := strings.Join(devices, " ")

	g.run(t, "sync")
	require.NotEmpty(t, g.tracesOn(t, devices...))
	g.wipe(t, "verify "+all).failed(t, devices[0], event.CauseOther, "not blank")

	o := g.wipe(t, "quick "+all)
	o.succeeded(t, devices[0])
	require.Empty(t, g.tracesOn(t, devices...))
	require.Empty(t, g.active(t))
	require.Empty(t, g.run(t, "wipefs "+all))
	g.requireUnrecognised(t, devices...)
	g.wipe(t, "verify "+all).succeeded(t, devices[0])

	return o
}

func usedExt4(device string) string {
	return fmt.Sprintf("mkfs.ext4 -q -L %s %s; mount -t ext4 %[2]s /mnt; mkdir /mnt/a; umount /mnt", payload, device)
}

func (g *guest) thinVolumesAreGone(t *testing.T) {
	g.run(t,
		"lvm vgcreate vg /dev/vda /dev/vdb /dev/vdc",
		"lvm lvcreate -L 320M -i 2 -n pool vg /dev/vda /dev/vdb", "lvm lvcreate -L 8M -n meta vg /dev/vdc",
		"lvm lvconvert -y --thinpool vg/pool --poolmetadata vg/meta --discards nopassdown",
		"for name in xfs ext luks deleted; do lvm lvcreate -V 320M -T vg/pool -n $name; done",
		"mkfs.xfs -q -L "+payload+" /dev/mapper/vg-xfs", "mount -t xfs /dev/mapper/vg-xfs /mnt; mkdir /mnt/a; umount /mnt",
		usedExt4("/dev/mapper/vg-ext"), "lvm lvcreate -s -n copy vg/ext", "mount -t ext4 /dev/mapper/vg-ext /mnt; mkdir /mnt/b; umount /mnt",
		encrypt("/dev/mapper/vg-deleted"), "cryptsetup close secret", encrypt("/dev/mapper/vg-luks"), "lvm lvremove -y vg/deleted",
	)

	o := g.requireQuickLeavesNoTrace(t, "/dev/vda", "/dev/vdb", "/dev/vdc")
	require.Contains(t, o.scanned(t, "/dev/vdb").Unmapped, "the inside of thin pool vg/pool (quick zeroes all of it)")

	// The key slots have no magic number, so nothing at all may be left.
	for _, device := range []string{"/dev/vda", "/dev/vdb", "/dev/vdc"} {
		requireContent(t, g.images[device], make([]byte, guestDisk))
	}
}

func (g *guest) thinDataAloneIsCleared(t *testing.T) {
	g.run(t,
		"lvm pvcreate --pvmetadatacopies 0 /dev/vda", "lvm vgcreate vg /dev/vdb /dev/vda",
		"lvm lvcreate -L 128M -n pool vg /dev/vda", "lvm lvcreate -L 8M -n meta vg /dev/vdb",
		"lvm lvconvert -y --thinpool vg/pool --poolmetadata vg/meta", "lvm lvcreate -V 100M -T vg/pool -n ext", usedExt4("/dev/mapper/vg-ext"),
	)

	g.wipe(t, "quick /dev/vda --member /dev/vdb").succeeded(t, "/dev/vda")
	requireContent(t, g.images["/dev/vda"], make([]byte, guestDisk))
}

func (g *guest) opaqueContainersAreCleared(t *testing.T) {
	devices := []string{"/dev/vda", "/dev/vdb", "/dev/vdc"}

	g.run(t, "mdadm --create /dev/md127 --run --assume-clean --level=5 --raid-devices=3 /dev/vd[abc]", usedExt4("/dev/md127"))
	g.requireQuickLeavesNoTrace(t, devices...)

	g.run(t,
		"lvm vgcreate vg /dev/vd[abc]", "lvm lvcreate --type raid5 --nosync -i 2 -L 96M -n parity vg", usedExt4("/dev/mapper/vg-parity"),
		"lvm lvcreate -L 64M -n slow vg", "lvm lvcreate -y --type cache --cachemode writeback -L 16M vg/slow", usedExt4("/dev/mapper/vg-slow"),
		"lvm lvcreate -L 64M -n origin vg", "lvm lvcreate -s -L 32M -n copy vg/origin", usedExt4("/dev/mapper/vg-copy"),
	)
	g.requireQuickLeavesNoTrace(t, devices...)
}

// awaitWritable starts mdmon anew until the array is writable. mdadm leaves a firmware mirror read-only for mdmon, and succeeds without it.
const awaitWritable = `timeout 60 sh -c 'until grep -qx 0 /sys/block/md126/ro; do cat /proc/mdstat; mdmon --takeover md127; sleep 1; done'`

func (g *guest) firmwareArraysAreGone(t *testing.T) {
	for metadata, format := range map[string]string{"ddf": "ddf_raid_member", "imsm": "isw_raid_member"} {
		for level, lookedInto := range map[string]bool{"0": false, "1 --assume-clean": true} {
			g.run(t, "mdadm --create /dev/md127 --run --metadata="+metadata+" --raid-devices=2 /dev/vda /dev/vdb",
				"mdadm --create /dev/md126 --run --raid-devices=2 /dev/md127 --level="+level, awaitWritable, usedExt4("/dev/md126"),
				"mdadm --stop /dev/md126", "mdadm --stop /dev/md127")
			require.Contains(t, g.run(t, "blkid -p /dev/vda"), format)

			scanned := g.requireQuickLeavesNoTrace(t, "/dev/vda", "/dev/vdb").scanned(t, "/dev/vdb")
			require.Contains(t, scanned.Formats(), format)
			require.Equal(t, lookedInto, len(scanned.Unmapped) == 0, scanned.Unmapped)
			require.Contains(t, g.try(t, "mdadm --examine /dev/vda").output, "No md superblock")
		}
	}
}
