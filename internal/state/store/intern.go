package store

import (
	"github.com/cosi-project/runtime/pkg/resource"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/infra/intern"
)

var (
	labelSets intern.Table[resource.Labels]
	versions  intern.Table[resource.Version]
)

// internCommon has a resource use one copy of what many have alike. COSI copies labels before it changes them.
func internCommon(res resource.Resource) {
	md := res.Metadata()

	var hash uint64

	for key, value := range md.Labels().Raw() {
		hash += intern.Hash([2]string{key, value})
	}

	*md.Labels() = labelSets.Get(*md.Labels(), hash, resource.Labels.Equal)
	md.SetVersion(versions.Get(md.Version(), md.Version().Value(), resource.Version.Equal))

	switch typed := res.(type) {
	case *resources.Machine:
		for _, disk := range typed.TypedSpec().Value.GetDisks() {
			internDisk(disk)
		}
	case *resources.WipeRecord:
		if spec := typed.TypedSpec().Value; spec.GetRecord().GetWipe() != nil {
			record, wipe := spec.Record, spec.Record.Wipe
			intern.Strings(&spec.KeyId, &record.Cluster, &record.Incarnation, &record.RequestedBy, &record.Occasion, &record.Nist_800_88,
				&wipe.Machine, &wipe.Found, &wipe.Verification, &wipe.ToolVersion)
			internAll(record.Notes)
		}
	}
}

func internDisk(disk *pb.Disk) {
	intern.Strings(&disk.Name, &disk.PrettySize, &disk.Model, &disk.Modalias, &disk.BusPath, &disk.SubSystem, &disk.Transport)
	internContent(disk.Content)
	internAll(disk.Symlinks)
	internAll(disk.Volumes)

	for _, partition := range disk.Partitions {
		intern.Strings(&partition.Name, &partition.Label)
		internContent(partition.Content)
		internAll(partition.Volumes)
	}
}

func internContent(content *pb.Content) {
	if content != nil {
		intern.Strings(&content.Format, &content.Label)
	}
}

func internAll(texts []string) {
	for i := range texts {
		intern.Strings(&texts[i])
	}
}
