// Command bench-scale times the teardown of a large cluster, beside a bare client that does the same to the machines. It
// runs from the repository's root, with the programs in bin/.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"cleanslate.dev/cleanslate/hack/race"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench-scale:", err)
		os.Exit(1)
	}
}

func run() error {
	machines := flag.Int("machines", 1000, "how many machines the large cluster has; the small one has a tenth")
	floor := flag.Bool("floor", true, "also time the floor, which takes longer than all the rest")

	if flag.Parse(); flag.NArg() != 0 || *machines < 50 || *machines > 5000 {
		return errors.New("usage: bench-scale [-machines 50-TO-5000] [-floor=false]")
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	tenth := *machines / 10

	// Ten small clusters are as much work as the large one, and take as long. Half come before it and half after, since
	// a shared host's speed drifts.
	before, err := repeat(ctx, scene{machines: tenth}, 5)
	if err != nil {
		return err
	}

	hindered, err := measure(ctx, scene{machines: 2 * tenth, hanging: tenth})
	if err != nil {
		return err
	}

	delay := hindered.workers.Seconds() / mean(before).workers.Seconds()

	fmt.Printf("beside %d that hang and a watcher that never reads, the workers take %.2f x as long; within 1.5: %s\n", tenth, delay, race.Verdict(delay <= 1.5))

	large, err := measure(ctx, scene{machines: *machines, floor: *floor, rests: true})
	if err != nil {
		return err
	}

	after, err := repeat(ctx, scene{machines: tenth}, 5)
	if err != nil {
		return err
	}

	small := mean(append(before, after...))

	judge := func(name string, value, limit float64) {
		fmt.Printf("  %-34s %7.2f, at most %g: %s\n", name, value, limit, race.Verdict(value <= limit))
	}

	fmt.Printf("%d machines, on average: %.1f s, %.1f s of CPU, %.0f writes, %.0f MB\n", tenth, small.wall.Seconds(), small.cpu, small.writes, small.peak/1e6)
	fmt.Printf("%d machines\n", *machines)

	if *floor {
		judge("wall time, x the floor", large.wall.Seconds()/large.floor.Seconds(), 2)
	}

	judge("wall time, x that of a tenth", large.wall.Seconds()/small.wall.Seconds(), 12)
	judge("server's CPU, x that of a tenth", large.cpu/small.cpu, 12)
	judge("store writes, x those of a tenth", large.writes/small.writes, 12)
	judge("server's peak memory, MB", large.peak/1e6, 500)
	judge("server when idle, % of a core", 100*large.idle, 2)

	return nil
}

func repeat(ctx context.Context, s scene, times int) (runs []figures, err error) {
	runs = make([]figures, times)

	for i := 0; i < times && err == nil; i++ {
		runs[i], err = measure(ctx, s)
	}

	return runs, err
}

func mean(runs []figures) (m figures) {
	for _, f := range runs {
		m.wall += f.wall / time.Duration(len(runs))
		m.workers += f.workers / time.Duration(len(runs))
		m.cpu += f.cpu / float64(len(runs))
		m.writes += f.writes / float64(len(runs))
		m.peak += f.peak / float64(len(runs))
	}

	return m
}

// poll returns when something holds.
func poll(ctx context.Context, holds func() bool) error {
	for !holds() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(200 * time.Millisecond):
		}
	}

	return nil
}
