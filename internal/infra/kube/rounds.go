package kube

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Waiting is called after each round that leaves something to wait for, with the dead webhook that is to blame, if one is.
type Waiting func(waitsFor string, dead *DeadWebhookError) error

func (w Waiting) tell(ctx context.Context, waitsFor string, refusal error) error {
	dead, _ := errors.AsType[*DeadWebhookError](refusal)
	if refusal != nil {
		waitsFor += "; " + refusal.Error()
	}

	if err := ctx.Err(); err != nil {
		return err
	}

	return w(waitsFor, dead)
}

// comebacks words what has lately come back, as an addition to a wait.
func (d *deleter) comebacks() string {
	if d.cluster.Clock.Since(d.lastReturn) > quietAfterReturn {
		return ""
	}

	return "; " + Some(d.returns)
}

// deleteChains deletes those owners that meet a test, a level at a time from the top. It returns, for each chain, the
// refusal at which that one ended.
func (d *deleter) deleteChains(ctx context.Context, chains [][]object, propagation metav1.DeletionPropagation, test func(object) bool) []error {
	refusals := make([]error, len(chains))

	for depth := range maxOwners {
		var level []object

		above := map[types.UID][]int{}

		for i, chain := range chains {
			if depth < len(chain) && refusals[i] == nil && test(chain[depth]) {
				if uid := chain[depth].GetUID(); above[uid] == nil {
					level = append(level, chain[depth])
				}

				above[chain[depth].GetUID()] = append(above[chain[depth].GetUID()], i)
			}
		}

		_ = each(level, func(o object) error { // each refusal is kept below
			err := d.delete(ctx, o, propagation, nil)
			for _, i := range above[o.GetUID()] {
				refusals[i] = err
			}

			return err
		})
	}

	return refusals
}

func indices[T any](items []T) []int {
	all := make([]int, len(items))
	for i := range all {
		all[i] = i
	}

	return all
}
