package query

import (
	"context"

	"github.com/cosi-project/runtime/pkg/resource"

	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/object"
)

// SyncState is how far a cluster's syncs have come. Read before its declarations, it shows whether those may be half of a template.
type SyncState struct {
	Open bool

	cluster resource.ID
	version resource.Version
}

// LoadSyncState also serves for a cluster that has had no sync.
func LoadSyncState(ctx context.Context, r Reader, cluster resource.ID) (SyncState, error) {
	sync, err := Find[*resources.TemplateSync](ctx, r, cluster)
	if sync == nil {
		return SyncState{cluster: cluster}, err
	}

	return SyncState{Open: object.Spec(sync).Open, cluster: cluster, version: sync.Metadata().Version()}, nil
}

// IsCurrent tells whether no sync has begun or ended since. After an error it says no.
func (s SyncState) IsCurrent(ctx context.Context, r Reader) (bool, error) {
	now, err := LoadSyncState(ctx, r, s.cluster)

	return err == nil && now.version.Equal(s.version), err
}
