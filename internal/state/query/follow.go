package query

import (
	"context"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"

	"cleanslate.dev/cleanslate/internal/domain/object"
)

// Follow passes on each change of some types, from one goroutine, until the context ends.
func Follow(ctx context.Context, st state.State, types []resource.Type, hear func(state.Event)) error {
	events := make(chan []state.Event)

	for _, typ := range types {
		if err := st.WatchKindAggregated(ctx, object.Kind(typ), events); err != nil {
			return err
		}
	}

	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case batch := <-events:
				for _, event := range batch {
					hear(event)
				}
			}
		}
	}()

	return nil
}
