package remote

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/infra/panics"
	"cleanslate.dev/cleanslate/internal/infra/power"
)

// Unknown is the reading of an instance that err kept from being read.
func Unknown(err error) power.Reading {
	return power.Reading{State: pb.PowerState_POWER_STATE_UNKNOWN, Detail: err.Error()}
}

// Gather sorts IDs into groups and reads these side by side, so that one that fails or hangs spoils no other.
// An ID that read leaves out, which it may do only with an error, is unknown for that reason.
func Gather(
	ctx context.Context, ids []string, groupOf func(id string) (string, error),
	read func(ctx context.Context, group string, ids []string) (map[string]power.Reading, error),
) (map[string]power.Reading, error) {
	var (
		readings = make(map[string]power.Reading, len(ids))
		groups   = map[string][]string{}
		errs     []error
		mu       sync.Mutex
		wg       sync.WaitGroup
	)

	for _, id := range ids {
		if group, err := groupOf(id); err != nil {
			readings[id], errs = Unknown(err), append(errs, err)
		} else {
			groups[group] = append(groups[group], id)
		}
	}

	for group, members := range groups {
		wg.Go(func() {
			got, err := panics.Result(func() (map[string]power.Reading, error) { return read(ctx, group, members) })

			mu.Lock()
			defer mu.Unlock()

			for _, id := range members {
				reading, ok := got[id]
				if !ok {
					reading = Unknown(err)
				}

				readings[id] = reading
			}

			errs = append(errs, err)
		})
	}

	wg.Wait()

	return readings, Join(errs)
}

// Join names each cause once, in an order that does not depend on which call ended first.
func Join(errs []error) error {
	errs = slices.DeleteFunc(slices.Clone(errs), func(err error) bool { return err == nil })
	slices.SortFunc(errs, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })

	return errors.Join(slices.CompactFunc(errs, func(a, b error) bool { return a.Error() == b.Error() })...)
}
