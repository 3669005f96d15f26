package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/lab/story"
)

// mark is at the start of a disk's second sector, as on one that was in a volume group.
const mark = "LABELONE"

// setting is what a fleet is made of.
type setting struct {
	// lab needs no folder and no spec.
	lab                     lab.Options
	machines, controlPlanes int
	// quickServer has the server make no RSA key, which takes seconds for each cluster.
	quickServer bool
	flags       []string
}

// fleet is a lab in this process, and a server in its own that knows the machines.
type fleet struct {
	setting

	*lab.Lab
	*story.Stage

	api  *client.Client
	spec lab.Spec
	// calls counts what the machines have been asked.
	calls *atomic.Int64
}

func (f *fleet) callsSince(before int64) float64 {
	return float64(f.calls.Load()-before) / float64(f.machines)
}

func (f *fleet) count(_ string, handle func() error) error {
	f.calls.Add(1)

	return handle()
}

func (s setting) play(ctx context.Context, play func(context.Context, *fleet) error) (err error) {
	f, under := &fleet{setting: s, calls: new(atomic.Int64)}, ""

	if s.lab.SkipBytes {
		under = "/dev/shm"
	}

	dir, err := os.MkdirTemp(under, "cleanslate-bench-")
	if err != nil {
		return err
	}

	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	if s.lab.SkipBytes {
		cleanUp, err := useStandIns(s.quickServer)
		if err != nil {
			return err
		}

		defer cleanUp()
	}

	// One spec for all would be past the limits of a YAML file.
	for first := 0; first < s.machines; first += 1000 {
		part, err := lab.ParseSpec(story.FleetLab(first, min(1000, s.machines-first)))
		if err != nil {
			return err
		}

		f.spec.Machines = append(f.spec.Machines, part.Machines...)
	}

	s.lab.Dir, s.lab.Spec = dir, f.spec

	if f.Lab, err = lab.Start(ctx, s.lab); err != nil {
		return err
	}

	defer func() { err = errors.Join(err, f.Close()) }()

	for _, m := range f.spec.Machines {
		f.Machine(m.UUID).Intercept(f.count)
	}

	return story.Play(ctx, "", io.Discard, func(ctx context.Context, stage *story.Stage) (err error) {
		if f.api, err = stage.Client(); err != nil {
			return err
		}

		defer func() { _ = f.api.Close() }() // its watches are cut off on purpose

		f.Stage = stage

		if err = each(ctx, 16, f.spec.Machines, f.add); err != nil {
			return err
		}

		return play(ctx, f)
	}, s.serverFlags()...)
}

func (s setting) serverFlags() []string {
	return append([]string{"--metrics-listen", metricsAddress, "--log-level", "warn"}, s.flags...)
}

// add tries again, since a replica takes a moment to be elected.
func (f *fleet) add(ctx context.Context, m lab.MachineSpec) (err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()

	_ = poll(ctx, func() bool {
		_, err = f.api.AddMachine(ctx, &pb.AddMachineRequest{Address: m.Address})

		return err == nil
	})

	return err
}

// create makes one cluster of all machines.
func (f *fleet) create(ctx context.Context) error {
	template := filepath.Join(f.Dir, "cluster.yaml")

	if err := os.WriteFile(template, story.FleetCluster{Name: "bench", Machines: f.machines, ControlPlanes: f.controlPlanes}.Template(), 0o600); err != nil {
		return err
	}

	began := time.Now()

	if err := f.Each(ctx, []string{"sync", "-f", template}, []string{"status", "bench", "--wait", "60m"}); err != nil {
		return err
	}

	fmt.Printf("%d machines: made a cluster in %.1f s\n", f.machines, time.Since(began).Seconds())

	return f.awaitAgents(ctx)
}

// awaitAgents waits until the wipe agent has run on each machine, as it does during a join.
func (f *fleet) awaitAgents(ctx context.Context) error {
	return each(ctx, 1, f.spec.Machines, func(ctx context.Context, m lab.MachineSpec) error {
		return poll(ctx, func() bool {
			calls := f.Machine(m.UUID).Calls()
			sent := slices.IndexFunc(calls, func(c lab.Call) bool { return c.Method == "Import" })

			return sent >= 0 && slices.ContainsFunc(calls[sent:], func(c lab.Call) bool { return c.Method == "ContainerRun" })
		})
	})
}

func each[T any](ctx context.Context, atOnce int, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)

	for _, item := range items {
		group.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}

			return do(ctx, item)
		})
	}

	return group.Wait()
}

// fill gives each owned disk something to lose.
func (f *fleet) fill(machines []lab.MachineSpec) (err error) {
	for _, m := range machines {
		for _, d := range m.Disks[1:] {
			err = errors.Join(err, story.WriteAt(f.Machine(m.UUID).ImagePath(d.Name), 512, []byte(mark)))
		}
	}

	return err
}

// checkDone makes sure that no contender is timed for less than the job.
func (f *fleet) checkDone(machines []lab.MachineSpec) error {
	for _, m := range machines {
		if !f.Machine(m.UUID).InMaintenance() {
			return fmt.Errorf("%s is not in maintenance mode", m.UUID)
		}

		for _, d := range m.Disks[1:] {
			if traces, err := story.TracesOfLVM(f.Machine(m.UUID).ImagePath(d.Name)); err != nil || traces > 0 {
				return errors.Join(err, fmt.Errorf("%s of %s was not wiped", d.Name, m.UUID))
			}
		}
	}

	return nil
}
