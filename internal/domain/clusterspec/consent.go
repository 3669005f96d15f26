package clusterspec

import (
	"slices"

	"github.com/cosi-project/runtime/pkg/resource"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/policy"
)

// AgreedWipes returns the disks on which `existingData: wipe` may act. Those are the ones that our sync has shown, if it wrote the
// machine's declarations. Else they may be half a template, and only an entry that names its disk and is final counts.
func (m *Member) AgreedWipes(synced *pb.TemplateSyncSpec_Machine, entries []policy.Entry, drives disk.Drives) *pb.TemplateSyncSpec_Machine {
	if synced != nil {
		return synced
	}

	agreed := &pb.TemplateSyncSpec_Machine{}

	for _, entry := range entries {
		if entry.ExistingData != disk.Wipe || (entry.Selector.Serial == "" && entry.Selector.WWID == "") || !m.isFinal(entry) {
			continue
		}

		// The binding reports a selector that fits no disk, or several.
		if drive, err := drives.SelectOne(entry.Selector); err == nil {
			agreed.WipedOnJoin = append(agreed.WipedOnJoin, drive.Identity)
		}
	}

	return agreed
}

// isFinal tells whether no override of an entry can be missing from the sync that wrote it. A set or a node is created with its
// own entries, so that holds if each narrower one was created after the entry's resource was last written.
func (m *Member) isFinal(entry policy.Entry) bool {
	scopes := []resource.Resource{m.Cluster, m.Set, m.Node}
	own := slices.IndexFunc(scopes, func(scope resource.Resource) bool { return scope.Metadata().Type() == entry.Source.Type() })

	return !slices.ContainsFunc(scopes[own+1:], func(narrower resource.Resource) bool {
		return narrower.Metadata().Created().Before(scopes[own].Metadata().Updated())
	})
}
