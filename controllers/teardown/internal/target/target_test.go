package target_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/controllers/teardown/internal/target"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/domain/wait"
)

func TestAnOwnedDiskIsWrittenOnlyIfThereIsNoDoubtAboutIt(t *testing.T) {
	t.Parallel()

	seen := func(name, serial string, holders ...string) *pb.Disk {
		return &pb.Disk{Name: name, Serial: serial, Size: 8, Content: &pb.Content{}, Holders: holders}
	}

	system := seen("sdc", "A")
	system.System = true

	chain := teardown.Chain{Owned: map[string]*pb.OwnedDiskSpec{
		"a": {Identity: disk.IdentityOf(seen("sdb", "A"))}, "b": {Identity: disk.IdentityOf(seen("sdc", "B"))},
	}}

	for name, c := range map[string]struct {
		disks []*pb.Disk
		waits *wait.Error
	}{
		"it has changed names with another": {disks: []*pb.Disk{seen("sdb", "X"), seen("sdc", "A")}},
		"it shares an array with one owned": {disks: []*pb.Disk{seen("sdb", "B", "md0"), seen("sdc", "A", "md0")}},
		"another has its name":              {[]*pb.Disk{seen("sdb", "X")}, wait.DiskInDoubt},
		"two have its identity":             {[]*pb.Disk{seen("sdb", "A"), seen("sdc", "A")}, wait.DiskInDoubt},
		"it has become the system disk":     {[]*pb.Disk{system}, wait.DiskInDoubt},
		"it shares an array with a spared":  {[]*pb.Disk{seen("sdb", "X", "md0"), seen("sdc", "A", "md0")}, wait.DiskShared},
	} {
		for _, byAgent := range []bool{false, true} {
			if drive, err := target.Resolve(disk.Group(c.disks), chain, "a", byAgent); c.waits != nil {
				assert.ErrorIs(t, err, c.waits, name)
			} else if assert.NoError(t, err, name) {
				assert.Equal(t, "sdc", drive.Name(), name)
			}
		}
	}

	_, err := target.Resolve(disk.Group([]*pb.Disk{seen("sdb", "A")}), chain, "disowned", true)
	assert.Error(t, err)
}
