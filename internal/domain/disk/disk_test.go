package disk_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/disk"
)

func holding(format string, d *pb.Disk) *pb.Disk {
	d.Content = &pb.Content{Format: format}

	return d
}

func TestPlaceholdersAreNoIdentity(t *testing.T) {
	for id, placeholder := range map[string]bool{
		"": true, "0x0000000000000000": true, "naa.0000000000000000": true, "eui.ffffffffffffffff": true, "Not Specified": true,
		"00000000-0000-0000-0000-000000000000": true, "eui.01": false, "F": false, "naa.5000c500a1b2c3d4": false,
	} {
		assert.Equal(t, placeholder, disk.IsPlaceholder(id), id)
	}
}

func TestResolveFindsOneWritableDiskOrNone(t *testing.T) {
	wanted := &pb.DiskIdentity{Serial: "A", Size: 8}

	for want, disks := range map[string][]*pb.Disk{
		"has no disk":       {{Name: "sdb", Serial: "A", Size: 9}, {Name: "sdc", Wwid: "eui.1", Size: 8}},
		"several disks":     {{Name: "sdb", Serial: "A", Size: 8}, {Name: "sdc", Serial: "A", Size: 8}},
		"read-only":         {{Name: "sdb", Serial: "A", Size: 8, Readonly: true}},
		"the system disk":   {{Name: "sdb", Serial: "A", Size: 8, System: true}},
		"holds an install":  {{Name: "sdb", Serial: "A", Size: 8, Partitions: []*pb.Partition{{Label: "EPHEMERAL"}}}},
		"has no disk with ": {{Name: "dm-0", Serial: "A", Size: 8}},
	} {
		_, err := disk.Group(disks).Resolve(wanted)
		assert.ErrorContains(t, err, want)
	}

	drive, err := disk.Group([]*pb.Disk{{Name: "sdb", Serial: "B", Size: 8}, {Name: "sdc", Serial: " A ", Size: 8}}).Resolve(wanted)
	require.NoError(t, err)
	assert.Equal(t, "sdc", drive.Name())
}

func TestTwoPathsAreProtectedIfEitherIs(t *testing.T) {
	path := func(name string) *pb.Disk {
		return holding("", &pb.Disk{Name: name, Serial: "A", Wwid: "naa.5001", Size: 8})
	}
	used, different := path("sdc"), holding("xfs", path("sdc"))
	used.Volumes = []string{"EPHEMERAL"}

	for want, other := range map[string]*pb.Disk{"the system disk": used, "may be two disks": different} {
		drives := disk.Group([]*pb.Disk{path("sdb"), other})
		require.Len(t, drives, 1)

		_, err := drives.Choose(disk.Entry{Selector: disk.Selector{Path: "/dev/sdb"}}, nil)
		assert.ErrorContains(t, err, want)
	}
}

func TestAWWIDMatchesInEachOfItsSpellings(t *testing.T) {
	drives := disk.Group([]*pb.Disk{{Name: "sdb", Wwid: "naa.5000c500a1", Size: 8}})

	for _, spelling := range []string{"naa.5000c500a1", "0x5000C500A1", "wwn-0x5000c500a1"} {
		_, err := drives.SelectOne(disk.Selector{WWID: spelling})
		assert.NoError(t, err, spelling)
	}
}

func TestADiskIsSharedThroughAnArrayOrAVolumeGroup(t *testing.T) {
	for want, pair := range map[string][2]*pb.Disk{
		"shares a volume group or array with sdc": {{Holders: []string{"md127"}}, {Holders: []string{"md127"}}},
		"shares a volume group":                   {{Holders: []string{"dm-0"}, VolumeGroups: []string{"g"}}, {Holders: []string{"dm-1"}, VolumeGroups: []string{"g"}}},
		"shares a btrfs filesystem":               {{Content: &pb.Content{Format: "btrfs", Uuid: "u"}}, {Partitions: []*pb.Partition{{Content: &pb.Content{Format: "btrfs", Uuid: "u"}}}}},
		"may share":                               {holding(disk.FormatLVM, &pb.Disk{VolumeGroups: []string{"g"}}), holding(disk.FormatLVM, &pb.Disk{})},
	} {
		pair[0].Name, pair[0].Serial, pair[1].Name, pair[1].Serial = "sdb", "B", "sdc", "C"
		drives := disk.Group(pair[:])

		assert.ErrorContains(t, drives.CheckSurelyUnshared(drives[0], drives[:1].Identities()), want)
		assert.Equal(t, want == "may share", drives.CheckUnshared(drives[0], drives[:1].Identities()) == nil, "a doubt is left to cleanslate-wipe")
		assert.NoError(t, drives.CheckSurelyUnshared(drives[0], drives.Identities()), "with both owned")
	}
}

func TestAFailedProbeIsNotABlankDisk(t *testing.T) {
	drive := disk.Group([]*pb.Disk{{Name: "sdb"}})[0]

	assert.False(t, drive.IsBlank())
	assert.Equal(t, pb.WipeMechanism_WIPE_MECHANISM_TALOS_ZEROES, drive.Mechanism(pb.WipeMethod_WIPE_METHOD_QUICK, false))
}

func TestAVirtualDeviceIsKnownByItsWholePrefixAndANumber(t *testing.T) {
	for name, virtual := range map[string]bool{
		"loop0": true, "dm-12": true, "md127": true, "md0p1": true, "drbd1000": true, "zram0": true, "ram1": true, "zd16": true, "bcache0": true,
		"sda": false, "sda1": false, "nvme0n1": false, "mmcblk0": false, "pmem0": false, "md": false, "mda1": false, "xmd0": false, "0": false, "": false,
	} {
		assert.Equal(t, virtual, disk.Group([]*pb.Disk{{Name: name}})[0].IsVirtual(), name)
	}
}
