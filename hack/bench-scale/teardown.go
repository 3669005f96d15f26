package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"cleanslate.dev/cleanslate/internal/lab"
)

// figures are those of one teardown.
type figures struct {
	// floor and unchecked are the bare client's, with and without the server's checks.
	wall, floor, unchecked time.Duration
	gauges
	peak float64
	// calls and floorCalls are for each machine.
	calls, floorCalls float64
}

func (got figures) judgeTime(limit float64) {
	judge("time, x the bare client's", got.wall.Seconds()/got.floor.Seconds(), limit)

	if got.unchecked > 0 {
		fmt.Printf("  %-44s %8.2f\n", "the same, if that checks nothing", got.wall.Seconds()/got.unchecked.Seconds())
	}

	judge("the bare client's calls, x the server's", got.floorCalls/got.calls, 1)
}

func (f *fleet) tearDown(ctx context.Context) (got figures, err error) {
	before, err := readGauges(ctx)
	if err = errors.Join(err, f.fill(f.spec.Machines)); err != nil {
		return got, err
	}

	began, calls := time.Now(), f.calls.Load()

	if err = f.Each(ctx, []string{"delete", "cluster", "bench", "--yes"}); err != nil {
		return got, err
	}

	got.wall, got.calls = time.Since(began), f.callsSince(calls)
	after, gaugesErr := readGauges(ctx)
	got.peak, err = peakMemory(f.ServerPID())
	got.gauges = gauges{cpu: after.cpu - before.cpu, writes: after.writes - before.writes, commits: after.commits - before.commits}

	written := fmt.Sprintf("%.0f writes in %.0f commits", got.writes, got.commits)
	if got.writes < 0 {
		written = "writes uncounted, since the server stepped down and led again" // each term counts from zero
	}

	fmt.Printf("  torn down in %.1f s, with %.0f calls a machine, %.1f s of the server's CPU and %.0f MB at most; %s\n",
		got.wall.Seconds(), got.calls, got.cpu, got.peak/1e6, written)

	return got, errors.Join(err, gaugesErr, f.checkDone(f.spec.Machines))
}

// measure creates and deletes a cluster. With floor, a bare client then does the same to its machines, and where the bytes are
// wiped, once more without its checks.
func (s setting) measure(ctx context.Context, floor bool, afterwards ...func(context.Context, *fleet) error) (got figures, err error) {
	err = s.play(ctx, func(ctx context.Context, f *fleet) (err error) {
		if err = f.create(ctx); err != nil {
			return err
		}

		client, err := newBare(f)
		if err != nil {
			return err
		}

		if got, err = f.tearDown(ctx); err != nil {
			return err
		}

		for _, do := range afterwards {
			if err = do(ctx, f); err != nil {
				return err
			}
		}

		if err = f.StopServer(); err != nil || !floor {
			return err
		}

		if got.floor, got.floorCalls, err = client.measure(ctx); err == nil && !s.lab.SkipBytes {
			client.unchecked = true
			got.unchecked, _, err = client.measure(ctx)
		}

		return err
	})

	return got, err
}

func playTeardown(ctx context.Context) error {
	s := setting{machines: 1000 / *shrink, controlPlanes: 3, lab: lab.Options{NoKubernetes: true}}

	onFile, err := s.measure(ctx, true)
	if err != nil {
		return err
	}

	onFile.judgeTime(1.15)
	judge("store writes a machine", onFile.writes/float64(s.machines), 30)
	judge("server's peak memory, MB", onFile.peak/1e6, 300)

	urls, stop, err := startEtcd(ctx)
	if err != nil {
		return err
	}

	defer stop()

	s.flags = []string{"--etcd", strings.Join(urls, ",")}

	onEtcd, err := s.measure(ctx, false)
	if err == nil {
		judge("time on three members of etcd, x bbolt's", onEtcd.wall.Seconds()/onFile.wall.Seconds(), 1.5)
	}

	return err
}

func playKubernetes(ctx context.Context) error {
	small, err := setting{machines: 100 / *shrink, controlPlanes: 1}.measure(ctx, false)
	if err != nil {
		return err
	}

	large, err := setting{machines: 1000 / *shrink, controlPlanes: 1}.measure(ctx, false)
	if err == nil {
		judge("time, x that of a tenth", large.wall.Seconds()/small.wall.Seconds(), 11)
		judge("server's peak memory, MB", large.peak/1e6, 300)
	}

	return err
}

func playLarge(ctx context.Context) error {
	sockets, err := listenForAll(ctx)
	if err != nil {
		return err
	}

	s := setting{machines: 1000 / *shrink, controlPlanes: 3, lab: lab.Options{NoKubernetes: true, SkipBytes: true, Listen: sockets.listen}}

	small, err := s.measure(ctx, false)
	if err != nil {
		return err
	}

	s.machines *= 10

	large, err := s.measure(ctx, true)
	if err == nil {
		large.judgeTime(1.5)
		judge("server's CPU, x that of a tenth", large.cpu/small.cpu, 11)
		judge("server's peak memory, MB", large.peak/1e6, 1500)
	}

	return err
}
