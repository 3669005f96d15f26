package disk_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/disk"
)

func TestAnIdentityMayGainAFieldButNotLoseOrChangeOne(t *testing.T) {
	type id = pb.DiskIdentity

	for name, c := range map[string]struct {
		known, seen   *id
		matches, same bool
	}{
		"unchanged":                              {&id{Serial: "A", Wwid: "naa.51"}, &id{Serial: "A", Wwid: "naa.51"}, true, true},
		"in another slot":                        {&id{Serial: "A", BusPath: "/a"}, &id{Serial: "A", BusPath: "/b"}, true, true},
		"a WWID spelt anew":                      {&id{Wwid: "naa.5000c500a1"}, &id{Wwid: "0x5000C500A1"}, true, true},
		"gains a serial":                         {&id{Wwid: "naa.51"}, &id{Serial: "A", Wwid: "naa.51"}, true, false},
		"gains a WWID":                           {&id{Serial: "A"}, &id{Serial: "A", Wwid: "naa.51"}, true, false},
		"loses its serial":                       {&id{Serial: "A", Wwid: "naa.51"}, &id{Wwid: "naa.51"}, false, false},
		"swaps one for another":                  {&id{Wwid: "naa.51"}, &id{Serial: "A"}, false, false},
		"another serial":                         {&id{Serial: "A", Wwid: "naa.51"}, &id{Serial: "B", Wwid: "naa.51"}, false, false},
		"another WWID":                           {&id{Serial: "A", Wwid: "naa.51"}, &id{Serial: "A", Wwid: "naa.52"}, false, false},
		"another size":                           {&id{Serial: "A", Size: 8}, &id{Serial: "A", Size: 9}, false, false},
		"a partition of it":                      {&id{Serial: "A"}, &id{Serial: "A", PartitionUuid: "p"}, false, false},
		"a partition, grown":                     {&id{Serial: "A", PartitionUuid: "p"}, &id{Serial: "A", PartitionUuid: "p", PartitionSize: 8}, true, true},
		"weak, in its slot":                      {&id{BusPath: "/a", Model: "M"}, &id{BusPath: "/a", Model: "M"}, true, true},
		"weak, gains a serial":                   {&id{BusPath: "/a", Model: "M"}, &id{BusPath: "/a", Model: "M", Serial: "A"}, false, false},
		"gains a serial on a port numbered anew": {&id{Wwid: "t10.A", BusPath: "/pci/1/ata1/host0"}, &id{Serial: "A", Wwid: "t10.A", BusPath: "/pci/1/ata3/host2"}, true, false},
		"a twin behind another controller":       {&id{Serial: "A", BusPath: "/pci/1"}, &id{Serial: "A", Wwid: "naa.51", BusPath: "/pci/2"}, false, false},
		"a twin of another model":                {&id{Serial: "A", Model: "M"}, &id{Serial: "A", Wwid: "naa.51", Model: "N"}, false, false},
		"weak, another slot":                     {&id{BusPath: "/a", Model: "M"}, &id{BusPath: "/b", Model: "M", Serial: "A"}, false, false},
		"weak, another model":                    {&id{BusPath: "/a", Model: "M"}, &id{BusPath: "/a", Model: "N"}, false, false},
		"none":                                   {nil, &id{}, false, false},
	} {
		assert.Equal(t, c.matches, disk.Matches(c.known, c.seen), name)
		assert.Equal(t, c.same, disk.Same(c.known, c.seen), name)
	}
}

func TestTwoDisksThatGainSerialsUnderOneWWIDAreNeitherTheKnownOne(t *testing.T) {
	_, err := disk.Group([]*pb.Disk{{Name: "sdb", Serial: "A", Wwid: "naa.51"}, {Name: "sdc", Serial: "B", Wwid: "naa.51"}}).Find(&pb.DiskIdentity{Wwid: "naa.51"})
	assert.ErrorContains(t, err, "several disks")
}

func TestAPartitionIsDescribedWithItsOwnSize(t *testing.T) {
	for want, id := range map[string]*pb.DiskIdentity{
		"serial A, wwid naa.51, 1.0 GiB":                       {Serial: "A", Wwid: "naa.51", Size: 1 << 30},
		`no serial or wwid, bus path "/a", 1.0 GiB`:            {BusPath: "/a", Size: 1 << 30},
		"partition u-a (p, 1.0 MiB) of the disk with serial A": {Serial: "A", Size: 1 << 30, PartitionUuid: "p", PartitionLabel: "u-a", PartitionSize: 1 << 20},
		"partition u-a (p) of the disk with serial A":          {Serial: "A", Size: 1 << 30, PartitionUuid: "p", PartitionLabel: "u-a"},
	} {
		assert.Equal(t, want, disk.Describe(id))
	}
}

func TestContentNamesWhatTalosSeesAndWhatOnlyTheKernelDoes(t *testing.T) {
	for want, path := range map[string]*pb.Disk{
		"no known format": holding("", &pb.Disk{}),
		"unreadable":      {},
		"xfs":             holding("xfs", &pb.Disk{}),
		"gpt [u-a xfs, BIOS, sdb3]": holding("gpt", &pb.Disk{Partitions: []*pb.Partition{
			{Label: "u-a", Content: &pb.Content{Format: "xfs"}}, {Label: "BIOS"}, {Name: "sdb3"},
		}}),
		"MBR or other partition table [sdb1]": holding("", &pb.Disk{Partitions: []*pb.Partition{{Name: "sdb1"}}}),
		"unreadable [sdb1]":                   {Partitions: []*pb.Partition{{Name: "sdb1"}}},
	} {
		assert.Equal(t, want, disk.Group([]*pb.Disk{path})[0].Content())
	}
}
