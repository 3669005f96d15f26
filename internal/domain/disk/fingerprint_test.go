package disk_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/disk"
)

// slots is the marks in an owned slot and in a spared one.
type slots struct{ owned, spared []string }

func (s slots) compare(t *testing.T, owned *pb.OwnedDiskSpec, boot string, written bool) {
	look := disk.Look{Boot: boot, Marks: map[string][]string{"vdb": s.owned, "vdc": s.spared}, Drives: disk.Group([]*pb.Disk{
		holding("", &pb.Disk{Name: "vdb", BusPath: "/1", Size: 8}), holding("", &pb.Disk{Name: "vdc", BusPath: "/2", Size: 8}),
	})}

	drive, err := look.Drives.Find(owned.Identity)
	require.NoError(t, err)
	look.Compare(owned, drive, written)
}

func TestADiskIsKnownAgainOnlyByContentThatNoOtherHas(t *testing.T) {
	a, b, ab, c := []string{"a"}, []string{"b"}, []string{"a", "b"}, []string{"c"}

	for name, test := range map[string]struct {
		before, after  slots
		boot           string
		written, doubt bool
	}{
		"written in the same boot":         {before: slots{nil, b}, after: slots{a, b}, boot: "1"},
		"nothing moved":                    {before: slots{a, b}, after: slots{a, b}},
		"only the spared disk changed":     {before: slots{a, b}, after: slots{a, c}},
		"blank beside an unchanged disk":   {before: slots{nil, b}, after: slots{nil, b}},
		"half wiped":                       {before: slots{ab, c}, after: slots{b, c}, written: true},
		"swapped":                          {before: slots{a, b}, after: slots{b, a}, doubt: true},
		"blank, and then not":              {before: slots{nil, b}, after: slots{a, b}, doubt: true},
		"replaced by a blank disk":         {before: slots{a, b}, after: slots{nil, b}, doubt: true},
		"beside a clone":                   {before: slots{a, a}, after: slots{a, a}, doubt: true},
		"blank beside a disk that changed": {before: slots{nil, nil}, after: slots{nil, a}, doubt: true},
		"half wiped, and swapped":          {before: slots{ab, nil}, after: slots{nil, b}, written: true, doubt: true},
	} {
		owned := &pb.OwnedDiskSpec{Identity: &pb.DiskIdentity{BusPath: "/1", Size: 8}}
		if test.boot == "" {
			test.boot = "2"
		}

		test.before.compare(t, owned, "1", false)
		test.after.compare(t, owned, test.boot, test.written)
		assert.Equal(t, test.doubt, owned.Fingerprint.Doubt != "", name)

		test.after.compare(t, owned, test.boot, test.written)
		assert.Equal(t, test.doubt, owned.Fingerprint.Doubt != "", "%s, at a second look", name)
	}
}

func TestOnlyAWWIDThatIsUniqueInTheWorldJoinsDisksOfTwoMachines(t *testing.T) {
	for wwid, want := range map[string]disk.Evidence{
		"naa.5000c500a1": disk.SameWWID, "eui.0025385b71b07e2f": disk.SameWWID, "": disk.NoEvidence,
		"t10.ATA QEMU HARDDISK QM00001": disk.NoEvidence, "nvme.1b36-31-00000001": disk.NoEvidence, "eui.5254000000000001": disk.NoEvidence,
	} {
		drive := disk.Group([]*pb.Disk{{Name: "sdb", Serial: "drive-scsi0", Wwid: wwid, Size: 8}})[0]
		assert.Equal(t, want, drive.IsElsewhere(drive), wwid)

		drive.Paths[0].Content = &pb.Content{Format: "xfs", Uuid: "7b1c"}
		assert.Equal(t, max(want, disk.SameContent), drive.IsElsewhere(drive), wwid)
	}
}
