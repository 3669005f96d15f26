//go:build disktools

package scan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/wipe/wipetest"
)

func sized(size int64, format wipetest.Format) wipetest.Format {
	format.Size = size

	return format
}

func TestFormatsMadeWithOtherOptionsAreGoneToo(t *testing.T) {
	for _, format := range []wipetest.Format{
		wipetest.XFS("-d", "agcount=5"),
		sized(700*miB, wipetest.XFS("-s", "size=4096", "-d", "su=256k,sw=3")),
		wipetest.Ext("ext2", "-b", "1024", "-O", "^sparse_super,^resize_inode"),
		wipetest.Ext("ext3", "-b", "2048"),
		wipetest.Ext("ext4", "-b", "4096", "-g", "5000"),
		wipetest.Ext("ext4", "-b", "1024", "-O", "sparse_super2"),
		wipetest.Ext("ext4", "-b", "1024", "-O", "bigalloc"),
		sized(300*giB, wipetest.Btrfs()),
		sized(tiB, wipetest.Ext("ext4", "-T", "largefile4")),
		sized(tiB, wipetest.BlueStore()),
		wipetest.DRBD("v08"),
		wipetest.LUKS("luks2"),
		wipetest.Swap("--pagesize", "65536"),
		wipetest.FAT("-F", "16"),
		wipetest.FAT("-F", "32", "-S", "4096", "--mbr=y"),
	} {
		t.Run(format.Name, func(t *testing.T) {
			t.Parallel()
			requireWipes(t, on(1, wipetest.GPT(512)), format)
		})
	}
}

// xfs_repair would read all of a disk this large, so xfs_db says where the superblocks are and blkid looks there.
func TestEverySuperblockOfALargeXFSIsGone(t *testing.T) {
	for _, fastWiped := range []bool{false, true} {
		var groups, blocks int64

		disk := wipetest.NewImage(6 * tiB)
		wipetest.Whole(disk).Edit(t, func(path string) {
			wipetest.Run(t, "", "mkfs.xfs", "-qK", "-l", "size=64m", path)

			_, err := fmt.Sscanf(wipetest.Run(t, "", "xfs_db", "-r", "-c", "sb 0", "-c", "print agcount agblocks", path), "agcount = %d\nagblocks = %d", &groups, &blocks)
			require.NoError(t, err)
		})

		superblocks := func() (count int64) {
			for i := range groups {
				if slices.Contains(wipetest.Signatures(t, wipetest.Whole(disk).Slice(i*blocks*4096, 64*miB).Export(t)), "xfs") {
					count++
				}
			}

			return count
		}

		require.Equal(t, groups, superblocks())

		if fastWiped {
			disk.ZeroEnds()
		}

		wipe(t, disk)
		assert.Zero(t, superblocks())
	}
}

func TestWhatAFastWipeLeavesIsFoundAndRemoved(t *testing.T) {
	// On a bare disk the others lie wholly in the first and last MiB.
	keepCopies := []string{"xfs", "ext4", "btrfs", "bluestore", "luks2"}

	for _, placement := range []wipetest.Placement{on(1), on(1, wipetest.FirstPartition())} {
		for _, format := range realFormats() {
			if placement.Layers == nil && !slices.Contains(keepCopies, strings.Fields(format.Name)[0]) {
				continue
			}

			t.Run(format.Name+"/"+placement.Name(), func(t *testing.T) {
				t.Parallel()

				disks := placement.Blank(format.Size)
				inside := placement.Make(t, disks, nil)
				survives := format.Make(t, inside)
				disks[0].ZeroEnds()
				require.True(t, survives(t, inside.Export(t)))

				requireResumable(t, disks, 1)
				assert.Equal(t, []string{format.Type + "?"}, formats(wipe(t, disks...)...))
				requireGone(t, placement, disks, survives)
			})
		}
	}
}

func TestWhatWipefsLeavesIsFoundAndRemoved(t *testing.T) {
	for _, format := range []wipetest.Format{wipetest.XFS("-d", "agcount=5"), wipetest.Ext("ext4", "-g", "5000")} {
		for _, placement := range []wipetest.Placement{
			on(1), on(1, wipetest.GPT(512)), on(1, wipetest.MBRLogical()), on(2, wipetest.LVMStriped()),
			on(2, wipetest.MD("1.2", wipetest.RAID0)), on(2, wipetest.MD("0.90", wipetest.Linear)),
		} {
			t.Run(format.Name+"/"+placement.Name(), func(t *testing.T) {
				t.Parallel()

				disks := placement.Blank(format.Size / int64(placement.Disks))
				survives := format.Make(t, placement.Make(t, disks, nil))

				for _, disk := range disks {
					wipetest.Whole(disk).Edit(t, func(path string) { wipetest.Run(t, "", "wipefs", "--all", path) })
				}

				requireResumable(t, disks, 1)
				wipe(t, disks...)
				requireGone(t, placement, disks, survives)
			})
		}
	}
}

func TestAVolumeOfARemovedGroupIsGone(t *testing.T) {
	placement, format := on(1, wipetest.LVMLinear()), wipetest.XFS()
	disks := placement.Blank(format.Size)
	survives := format.Make(t, placement.Make(t, disks, nil))

	wipetest.WithLVM(t, []wipetest.Volume{wipetest.Whole(disks[0])}, func(lvm wipetest.LVM, devices []string) {
		lvm("vgremove", "--force", "vg")
		lvm("pvremove", devices[0])
	})

	assert.ElementsMatch(t, []string{"LVM2_member?", "xfs?"}, formats(wipe(t, disks...)...))
	requireGone(t, placement, disks, survives)
}

func TestIdentitiesAreThoseThatBlkidGives(t *testing.T) {
	all := append(realFormats(), wipetest.XFS("-L", "one"), wipetest.Ext("ext3", "-L", "two"), wipetest.FAT("-n", "THREE"), wipetest.Swap("-L", "four"))

	for _, l := range []wipetest.Layer{wipetest.FirstPartition(), wipetest.MBRLogical(), wipetest.LVMLinear(), wipetest.MD("0.90", 1), wipetest.MD("1.2", 1)} {
		all = append(all, plain(l.Type, func(v wipetest.Volume) { l.Make(t, []wipetest.Volume{v}) }))
	}

	for _, format := range all {
		disk := wipetest.NewImage(format.Size)
		format.Make(t, wipetest.Whole(disk))

		path, found := wipetest.Whole(disk).Export(t), find(t, scanned(t, disk)[0], format.Type)
		tag := func(tags ...string) string {
			return strings.TrimSpace(wipetest.Run(t, "", "blkid", append(tags, "--probe", "--output", "value", path)...))
		}

		// blkid gives BlueStore no UUID, and a physical volume no label.
		if format.Type != "ceph_bluestore" {
			assert.Equal(t, tag("-s", "UUID", "-s", "PTUUID"), found.UUID, format.Name)
		}

		if format.Type != "LVM2_member" {
			assert.Equal(t, tag("-s", "LABEL"), found.Label, format.Name)
		}
	}
}

func TestMdadmAcceptsTheSuperblocksThatWeWrite(t *testing.T) {
	for _, version := range []string{"0.90", "1.0", "1.1", "1.2"} {
		members := []wipetest.Volume{wipetest.Whole(wipetest.NewImage(100 * miB)), wipetest.Whole(wipetest.NewImage(100 * miB))}
		wipetest.MD(version, wipetest.RAID0).Make(t, members)

		out := wipetest.Run(t, "", "mdadm", "--examine", members[1].Export(t))

		for _, want := range []string{"Version : " + version, "Raid Level : raid0", "Raid Devices : 2", "Chunk Size : 512K", "- correct"} {
			assert.Contains(t, out, want)
		}

		assert.Regexp(t, `Active device 1|this +1 +0 +0 +1`, out)
	}
}

func TestLVMAcceptsTheThinPoolThatWeWrite(t *testing.T) {
	pv := wipetest.Whole(wipetest.NewImage(200 * miB))
	writeThinPool(pv)

	wipetest.WithLVM(t, []wipetest.Volume{pv}, func(lvm wipetest.LVM, _ []string) {
		assert.Equal(t, "thin-pool", strings.TrimSpace(lvm("lvs", "--all", "--noheadings", "-o", "segtype", "vg/pool")))
	})
}

func TestBlkidKnowsTheLabelsThatWeWriteUntilTheyAreWiped(t *testing.T) {
	disks := map[string]*wipetest.Image{"ddf_raid_member": wipetest.NewImage(labelledSize)}
	writeDDF(disks["ddf_raid_member"], labelledSize-512, 512, 1)

	for format, bytes := range labelsOnly() {
		disks[format] = labelled(bytes)
	}

	for format, disk := range disks {
		assert.Contains(t, wipetest.Signatures(t, wipetest.Whole(disk).Export(t)), format)
		wipe(t, disk)
		assert.Empty(t, wipetest.Signatures(t, wipetest.Whole(disk).Export(t)), format)
	}
}
