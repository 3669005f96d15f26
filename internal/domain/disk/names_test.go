package disk_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/disk"
)

// under returns the drive of some names with one WWID, which all hold up a device with this UUID.
func under(dmUUID string, names ...string) *disk.Drive {
	var disks []*pb.Disk

	for _, name := range names {
		disks = append(disks, &pb.Disk{Name: name, Wwid: "naa.5001", Size: 8, Holders: []string{"dm-0"}})
	}

	return disk.Group(append(disks, &pb.Disk{Name: "dm-0", Symlinks: []string{"/dev/disk/by-id/dm-uuid-" + dmUUID}}))[0]
}

func TestOnlyAMultipathMapProvesTwoNamesToBeOneDisk(t *testing.T) {
	proven, unproven := under("mpath-35001", "sdb", "sdc"), under("LVM-abc", "sdb", "sdc")

	assert.Len(t, proven.Separate(), 1)
	assert.NoError(t, proven.CheckSelected(disk.Selector{Path: "/dev/sdc"}))

	assert.Len(t, unproven.Separate(), 2)
	assert.ErrorContains(t, unproven.CheckSelected(disk.Selector{Path: "/dev/sdc"}), "only sdc is selected")
	assert.NoError(t, unproven.CheckSelected(disk.Selector{WWID: "naa.5001"}))
}

func TestANameMayComeOrGoOnlyUnderAMultipathMap(t *testing.T) {
	owned := &pb.OwnedDiskSpec{Names: 2}

	assert.NoError(t, disk.CheckNames(owned, under("mpath-35001", "sdb")))
	assert.NoError(t, disk.CheckNames(owned, under("mpath-35001", "sdb", "sdc", "sdd")))
	assert.NoError(t, disk.CheckNames(owned, under("LVM-abc", "sdb", "sdc")))
	assert.ErrorContains(t, disk.CheckNames(owned, under("LVM-abc", "sdb")), "fewer names")
	assert.ErrorContains(t, disk.CheckNames(owned, under("LVM-abc", "sdb", "sdc", "sdd")), "more names")
}
