package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/lab/story"
)

const (
	workersDocument = "kind: Workers\n"
	rolledLabel     = "rolled-out"
	// rollingChange is a patch that needs no reboot, for one worker at a time.
	rollingChange = workersDocument + "updateStrategy: {rolling: {maxParallelism: 1}}\npatches:\n- {name: label, inline: {machine: {nodeLabels: {" + rolledLabel + ": new}}}}\n"
)

func playRollout(ctx context.Context) error {
	sockets, err := listenForAll(ctx)
	if err != nil {
		return err
	}

	s := setting{machines: 100 / *shrink, controlPlanes: 1, lab: lab.Options{NoKubernetes: true, SkipBytes: true, Listen: sockets.listen}}
	turns := s.machines * 9 / 10

	var took [2]time.Duration

	for i := range took {
		err = s.play(ctx, func(ctx context.Context, f *fleet) (err error) {
			if err = f.create(ctx); err == nil {
				took[i], err = f.roll(ctx, turns)
			}

			return err
		})
		if err != nil {
			return err
		}

		fmt.Printf("  a worker's turn takes %.0f ms\n", took[i].Seconds()*1000/float64(turns))

		s.machines *= 10
	}

	judge("a turn, x one in a cluster of a tenth", took[1].Seconds()/took[0].Seconds(), 1.5)

	return nil
}

// roll times the first turns of a rollout for which all workers have queued.
func (f *fleet) roll(ctx context.Context, turns int) (time.Duration, error) {
	path, template := filepath.Join(f.Dir, "cluster.yaml"), story.FleetCluster{Name: "bench", Machines: f.machines, ControlPlanes: f.controlPlanes}.Template()

	if err := os.WriteFile(path, bytes.Replace(template, []byte(workersDocument), []byte(rollingChange), 1), 0o600); err != nil {
		return 0, err
	}

	if err := f.Each(ctx, []string{"rollout", "pause", "bench"}, []string{"sync", "--yes", "-f", path}); err != nil {
		return 0, err
	}

	// A machine is compared with the change before it queues.
	for before := int64(0); before != f.calls.Load() && ctx.Err() == nil; time.Sleep(5 * time.Second) {
		before = f.calls.Load()
	}

	changed := make(chan struct{}, f.machines)

	for _, m := range f.spec.Machines {
		machine, tell := f.Machine(m.UUID), sync.OnceFunc(func() { changed <- struct{}{} })

		machine.Intercept(func(method string, handle func() error) error {
			err := handle()
			if method == "ApplyConfiguration" && bytes.Contains(machine.Config(), []byte(rolledLabel)) {
				tell()
			}

			return err
		})
	}

	if err := f.Each(ctx, []string{"rollout", "resume", "bench"}); err != nil {
		return 0, err
	}

	var began time.Time

	for turn := range turns + 1 {
		select {
		case <-ctx.Done():
			return 0, ctx.Err()
		case <-changed:
		}

		if turn == 0 {
			began = time.Now()
		}
	}

	return time.Since(began), nil
}
