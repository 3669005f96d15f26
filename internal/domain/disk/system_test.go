package disk_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/disk"
)

func openVolume(label, uuid string) *pb.Partition {
	return &pb.Partition{Label: label, Uuid: "of " + label, Volumes: []string{label}, Content: &pb.Content{Format: "xfs", Uuid: uuid}}
}

func partitioned(name string, partitions ...*pb.Partition) *pb.Disk {
	d := holding("gpt", &pb.Disk{Name: name, Serial: name, System: name == "sda", Partitions: partitions})
	for _, p := range partitions {
		d.Volumes = append(d.Volumes, p.Volumes...)
	}

	return d
}

func TestAResetNamesTheSystemVolumesThatTalosHasOpen(t *testing.T) {
	stale := openVolume("LOG", "l")
	stale.Volumes = nil

	drives := disk.Group([]*pb.Disk{
		partitioned("sda", openVolume("META", "m"), openVolume("STATE", "s"), openVolume("u-a", "u")), partitioned("sdb", openVolume("ETCD", "e"), stale),
	})

	assert.Equal(t, []string{"STATE", "EPHEMERAL", "ETCD"}, drives.ToReset())
	assert.Equal(t, map[string]string{"STATE": "s", "ETCD": "e"}, drives.SystemVolumeUUIDs())
}

func TestVolumesAreErasedOnlyIfEachIsSeenToBeGone(t *testing.T) {
	before, fresh := map[string]string{"STATE": "s", "ETCD": "e"}, partitioned("sda", openVolume("STATE", "s2"))

	for name, c := range map[string]struct {
		disks  []*pb.Disk
		erased bool
	}{
		"made anew":               {[]*pb.Disk{fresh, partitioned("sdb", openVolume("ETCD", "e2"))}, true},
		"dropped":                 {[]*pb.Disk{partitioned("sda"), partitioned("sdb")}, true},
		"left without a format":   {[]*pb.Disk{partitioned("sda", &pb.Partition{Label: "STATE", Uuid: "p", Content: &pb.Content{}})}, true},
		"STATE is still there":    {[]*pb.Disk{partitioned("sda", openVolume("STATE", "s"))}, false},
		"one on another disk is":  {[]*pb.Disk{fresh, partitioned("sdb", openVolume("ETCD", "e"))}, false},
		"one is not probed yet":   {[]*pb.Disk{fresh, partitioned("sdb", &pb.Partition{Label: "ETCD"})}, false},
		"no system disk":          {[]*pb.Disk{partitioned("sdb")}, false},
		"an unprobed system disk": {[]*pb.Disk{{Name: "sda", System: true}}, false},
	} {
		assert.Equal(t, c.erased, disk.Group(c.disks).Erased(before), name)
	}

	assert.False(t, disk.Group([]*pb.Disk{fresh}).Erased(nil), "no reset was sent")
}

func TestAPartitionNamedLOGIsTalosOwnOnlyIfTalosHasItOpen(t *testing.T) {
	assert.True(t, disk.Group([]*pb.Disk{partitioned("sdb", openVolume("LOG", "l"))})[0].IsSystem())
	assert.False(t, disk.Group([]*pb.Disk{partitioned("sdb", &pb.Partition{Label: "LOG"})})[0].IsSystem())
}
