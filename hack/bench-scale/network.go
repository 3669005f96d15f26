package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"cleanslate.dev/cleanslate/internal/lab"
)

const (
	// A packet takes half of the latency in each direction, and may be lost in either.
	latency = 200 * time.Millisecond
	loss    = 0.01
)

func playNetwork(ctx context.Context) error {
	far, err := newLink(ctx)
	if err != nil {
		return err
	}

	s := setting{machines: 40 / *shrink, controlPlanes: 1, lab: lab.Options{NoKubernetes: true, Listen: far.listen}}

	got, err := s.measure(ctx, true, func(_ context.Context, f *fleet) error {
		most := 0

		for _, m := range f.spec.Machines {
			calls := f.Machine(m.UUID).Calls()
			most = max(most, len(slices.DeleteFunc(calls, func(c lab.Call) bool { return c.Method != "Import" })))
		}

		judge("times that a machine was sent the agent", float64(most), 1)

		return nil
	})
	if err == nil {
		fmt.Printf("  each disk is wiped and each machine reset, in %.2f x the time of the bare client without checks; %d of %d packets were lost\n",
			got.wall.Seconds()/got.unchecked.Seconds(), far.lost.Load(), far.packets.Load())
	}

	return err
}
