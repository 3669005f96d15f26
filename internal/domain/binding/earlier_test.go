package binding_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/binding"
	"cleanslate.dev/cleanslate/internal/domain/disk"
)

func TestADiskOfAnEarlierReleaseKeepsOnlyTheNamesThatItsEntrySelected(t *testing.T) {
	two := disk.Group([]*pb.Disk{{Name: "sdb", Wwid: "naa.5001", Size: 8}, {Name: "sdc", Wwid: "naa.5001", Size: 8}})

	for name, test := range map[string]struct {
		selector string
		first    disk.Drives
		waits    bool
	}{
		"all names":       {selector: "wwid: naa.5001", first: two},
		"one name":        {selector: "path: /dev/sdb", first: two, waits: true},
		"a name is added": {selector: "wwid: naa.5001", first: two[0].Separate()[:1], waits: true},
	} {
		owned, entries := &pb.OwnedDiskSpec{Entry: "data", Identity: two[0].Identity}, []*pb.BoundEntry{{Name: "data", Selector: test.selector}}

		binding.Complete(owned, entries, test.first, "boot")
		binding.Complete(owned, entries, two, "boot")
		assert.Equal(t, test.waits, disk.CheckNames(owned, two[0]) != nil, name)
	}
}
