package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cosi-project/runtime/api/v1alpha1"
	"golang.org/x/sync/errgroup"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/lab/story"
)

const (
	idleTime = 20 * time.Second
	mark     = "LABELONE" // at the start of the second sector, as on a disk that was in a volume group
)

// scene is one lab. Its last machines may hang.
type scene struct {
	*lab.Lab

	spec              lab.Spec
	machines, hanging int
	// floor and rests say whether the floor and the idle server are measured too.
	floor, rests bool
}

type figures struct {
	// wall is the whole of `delete cluster`, and workers the time until those that answer are in maintenance mode.
	wall, workers, floor    time.Duration
	cpu, writes, peak, idle float64
}

func measure(ctx context.Context, s scene) (f figures, err error) {
	dir, err := os.MkdirTemp("", "cleanslate-bench-")
	if err != nil {
		return f, err
	}

	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	template := filepath.Join(dir, "cluster.yaml")

	s.spec, err = lab.ParseSpec(story.FleetLab(s.machines))
	if err = errors.Join(err, os.WriteFile(template, story.FleetTemplate(s.machines), 0o600)); err != nil {
		return f, err
	}

	if s.Lab, err = lab.Start(ctx, lab.Options{Dir: filepath.Join(dir, "lab"), Spec: s.spec, NoKubernetes: true}); err != nil {
		return f, err
	}

	defer func() { err = errors.Join(err, s.Close()) }()

	err = story.Play(ctx, "", io.Discard, func(ctx context.Context, stage *story.Stage) error {
		api, err := stage.Client()
		if err != nil {
			return err
		}

		defer func() { _ = api.Close() }() // its watches are cut off on purpose

		began := time.Now()

		if err = s.each(ctx, 16, func(m lab.MachineSpec) error {
			_, err := api.AddMachine(ctx, &pb.AddMachineRequest{Address: m.Address})

			return err
		}); err != nil {
			return err
		}

		if err = stage.Each(ctx, []string{"sync", "-f", template}, []string{"status", "bench", "--wait", "30m"}); err != nil {
			return err
		}

		fmt.Printf("%d machines, %d of which will hang: added and made a cluster in %.1f s\n", s.machines, s.hanging, time.Since(began).Seconds())

		f, err = s.tearDown(ctx, stage, api)

		return err
	}, "--metrics-listen", metricsAddress, "--log-level", "warn")

	if err == nil && s.floor {
		f.floor, err = s.bestFloor(ctx)
	}

	return f, err
}

func (s scene) each(ctx context.Context, atOnce int, do func(lab.MachineSpec) error) error {
	var group errgroup.Group

	group.SetLimit(atOnce)

	for _, m := range s.spec.Machines {
		group.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}

			return do(m)
		})
	}

	return group.Wait()
}

// fill gives each owned disk something to lose.
func (s scene) fill(ctx context.Context) error {
	return s.each(ctx, 4, func(m lab.MachineSpec) error {
		for _, d := range m.Disks[1:] {
			file, err := os.OpenFile(s.Machine(m.UUID).ImagePath(d.Name), os.O_WRONLY, 0)
			if err != nil {
				return err
			}

			if _, err = file.WriteAt([]byte(mark), 512); errors.Join(err, file.Close()) != nil {
				return fmt.Errorf("filling %s: %w", file.Name(), err)
			}
		}

		return nil
	})
}

// checkWiped makes sure that no contender is timed for less than the job.
func (s scene) checkWiped(machines []lab.MachineSpec) error {
	for _, m := range machines {
		for _, d := range m.Disks[1:] {
			if traces, err := story.TracesOfLVM(s.Machine(m.UUID).ImagePath(d.Name)); err != nil || traces > 0 {
				return errors.Join(err, fmt.Errorf("%s of %s was not wiped", d.Name, m.UUID))
			}
		}
	}

	return nil
}

func (s scene) idle(ctx context.Context) (float64, error) {
	time.Sleep(idleTime / 4)

	before, beforeErr := readGauges(ctx)

	time.Sleep(idleTime)

	after, afterErr := readGauges(ctx)

	return (after.cpu - before.cpu) / idleTime.Seconds(), errors.Join(beforeErr, afterErr)
}

// hinder has the last machines answer no call until the context ends, and opens two watches that are never read.
func (s scene) hinder(ctx context.Context, api *client.Client) error {
	for _, m := range s.spec.Machines[s.machines-s.hanging:] {
		s.Machine(m.UUID).Intercept(func(string, func() error) error {
			<-ctx.Done()

			return ctx.Err()
		})
	}

	_, progressErr := api.WatchCluster(ctx, &pb.WatchClusterRequest{Cluster: "bench"})
	_, wipesErr := v1alpha1.NewStateClient(api.Conn()).Watch(ctx,
		&v1alpha1.WatchRequest{Namespace: resources.DefaultNamespace, Type: resources.DiskWipeType, Options: &v1alpha1.WatchOptions{}})

	return errors.Join(progressErr, wipesErr)
}

func (s scene) tearDown(ctx context.Context, stage *story.Stage, api *client.Client) (f figures, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	if err = s.fill(ctx); err == nil && s.rests {
		f.idle, err = s.idle(ctx)
	} else if err == nil && s.hanging > 0 {
		err = s.hinder(ctx, api)
	}

	before, gaugesErr := readGauges(ctx)
	if err = errors.Join(err, gaugesErr); err != nil {
		return f, err
	}

	began, deleted := time.Now(), make(chan error, 1)
	workers := s.spec.Machines[story.FleetControlPlanes : s.machines-s.hanging]

	go func() {
		deleted <- stage.Each(ctx, []string{"delete", "cluster", "bench", "--yes"})

		cancel()
	}()

	err = poll(ctx, func() bool {
		return !slices.ContainsFunc(workers, func(m lab.MachineSpec) bool { return !s.Machine(m.UUID).InMaintenance() })
	})
	f.workers = time.Since(began)

	if s.hanging > 0 {
		fmt.Printf("  the workers that answer were through in %.1f s\n", f.workers.Seconds())
		cancel()
		<-deleted // it is interrupted

		return f, errors.Join(err, s.checkWiped(workers))
	}

	err = errors.Join(<-deleted, err)
	f.wall = time.Since(began)

	after, gaugesErr := readGauges(context.WithoutCancel(ctx))
	peak, peakErr := peakMemory(stage.ServerPID())
	f.cpu, f.writes, f.peak = after.cpu-before.cpu, after.writes-before.writes, peak

	fmt.Printf("  torn down in %.1f s (workers %.1f s), with %.1f s of the server's CPU, %.0f writes and %.0f MB at most\n",
		f.wall.Seconds(), f.workers.Seconds(), f.cpu, f.writes, f.peak/1e6)

	return f, errors.Join(err, gaugesErr, peakErr, s.checkWiped(s.spec.Machines))
}
