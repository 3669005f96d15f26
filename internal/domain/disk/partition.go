package disk

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/siderolabs/gen/xslices"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/pb"
)

var volumeID = regexp.MustCompile(`^[ur]-[A-Za-z0-9-]{1,34}$`)

// IsVolumeID tells whether a text is the ID of a Talos user or raw volume, which is also its partition's label.
func IsVolumeID(text string) bool { return volumeID.MatchString(text) }

// Whole returns the identity of the disk that a partition lies on.
func Whole(id *pb.DiskIdentity) *pb.DiskIdentity {
	whole := proto.CloneOf(id)
	whole.PartitionUuid, whole.PartitionLabel, whole.PartitionSize = "", "", 0

	return whole
}

// IsPartition tells whether the drive is only a part of a disk.
func (d *Drive) IsPartition() bool { return d.Identity.PartitionUuid != "" }

// Partitions returns each partition that has a UUID as a drive of its own.
func (ds Drives) Partitions() Drives {
	var partitions Drives

	for _, drive := range xslices.FlatMap(ds, func(d *Drive) []*Drive { return d.Separate() }) {
		path := drive.Paths[0]

		for _, p := range xslices.Filter(path.Partitions, func(p *pb.Partition) bool { return p.Uuid != "" }) {
			id := proto.CloneOf(drive.Identity)
			id.PartitionUuid, id.PartitionLabel, id.PartitionSize = p.Uuid, p.Label, p.Size

			// A UUID that two names of one identity show counts once.
			if id.Wwid != "" && slices.ContainsFunc(partitions, func(other *Drive) bool { return Same(other.Identity, id) }) {
				continue
			}

			part := &pb.Disk{
				Name: p.Name, Size: p.Size, Content: p.Content, Holders: p.Holders, Volumes: p.Volumes, Readonly: path.Readonly, Transport: path.Transport,
				Generation: path.Generation + p.Generation,
			}
			if len(p.Holders) > 0 {
				part.VolumeGroups = path.VolumeGroups
			}

			partitions = append(partitions, &Drive{Identity: id, Paths: []*pb.Disk{part}})
		}
	}

	return partitions
}

// splitAround replaces each disk with its partitions if one of them is among the identities.
func (ds Drives) splitAround(ids []*pb.DiskIdentity) Drives {
	return xslices.FlatMap(ds, func(d *Drive) []*Drive {
		if slices.ContainsFunc(ids, func(id *pb.DiskIdentity) bool { return id.PartitionUuid != "" && d.Is(Whole(id)) }) {
			return Drives{d}.Partitions()
		}

		return Drives{d}
	})
}

// Volume returns the partition of a Talos volume, or nil if there is none yet.
func (ds Drives) Volume(id string) (*Drive, error) {
	switch found := xslices.Filter(ds.Hardware().Partitions(), func(d *Drive) bool { return d.Identity.PartitionLabel == id }); len(found) {
	case 0:
		return nil, nil
	case 1:
		return ds.Resolve(found[0].Identity)
	default:
		return nil, fmt.Errorf("talosVolume %s is ambiguous; it fits %s", id, found)
	}
}
