package power

import (
	"context"
	"fmt"

	"cleanslate.dev/cleanslate/internal/infra/act"
)

// Acts makes an act of each call that changes an instance.
type Acts struct {
	Provider
}

// Start implements Provider.
func (a Acts) Start(ctx context.Context, id string) error {
	return act.Do(ctx, "provider Start", func() error { return a.Provider.Start(ctx, id) })
}

// Stop implements Provider.
func (a Acts) Stop(ctx context.Context, id string, force bool) error {
	return act.Do(ctx, fmt.Sprintf("provider Stop force=%t", force), func() error { return a.Provider.Stop(ctx, id, force) })
}

// Delete implements Provider.
func (a Acts) Delete(ctx context.Context, id string) error {
	return act.Do(ctx, "provider Delete", func() error { return a.Provider.Delete(ctx, id) })
}
