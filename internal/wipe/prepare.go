//go:build linux

package wipe

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"cleanslate.dev/cleanslate/internal/wipe/device"
	"cleanslate.dev/cleanslate/internal/wipe/fault"
	"cleanslate.dev/cleanslate/internal/wipe/host"
	"cleanslate.dev/cleanslate/internal/wipe/stack"
)

// open opens every target for reading, and checks that it is the one meant.
func (r *run) open() {
	var opened []*job

	r.each(func(j *job) (err error) {
		if j.device, err = device.Open(r.Host, j.Path); err != nil {
			return err
		}

		j.device.DryRun = r.DryRun

		if err := j.device.Check(j.Expect); err != nil {
			return err
		}

		j.done.Warnings = j.device.Unchecked(j.Expect)

		if err := r.checkSparesMembers(j); err != nil {
			return err
		}

		for _, other := range opened {
			if j.device.Overlaps(other.device) {
				return fmt.Errorf("it is, or overlaps, the same device as %s; give each disk once", other.Path)
			}
		}

		opened = append(opened, j)

		if j.Resume < 0 || j.Resume > j.device.Size || j.Resume%j.device.Sector != 0 && j.Resume != j.device.Size {
			return fmt.Errorf("cannot resume at %d: that is no multiple of %d between 0 and %d; use an offset that a wipe reported",
				j.Resume, j.device.Sector, j.device.Size)
		}

		return nil
	})
}

// prepare passes every device through every guard, and ends holding all of them exclusively. It writes nothing, and
// takes nothing down before all checks have passed. An error is the reason to leave the remaining devices alone.
func (r *run) prepare(ctx context.Context) error {
	if err := refusal(r.jobs); err != nil {
		return err
	}

	admit := r.admit
	if r.Mounted {
		admit = r.admitMounted
	}

	if err := r.all(func(j *job) error { return admit(ctx, j) }); err != nil {
		return err
	}

	r.together(func(j *job) error { return r.recoverDrive(ctx, j) })

	if err := refusal(r.jobs); err != nil {
		return err
	}

	if err := r.all(func(j *job) error { return j.checkContent(ctx) }); err != nil {
		return err
	}

	if err := r.all(func(j *job) error { return choose(j, r.toPurge(), fault.Unsupported) }); err != nil {
		return err
	}

	// From here on, a device that cannot be read fails alone.
	r.survey(ctx)
	r.announce()

	elsewhere := sync.OnceValue(func() []sighting { return r.probe(ctx, r.neighbours()) })
	if err := r.all(func(j *job) error { return r.checkUnshared(ctx, j, elsewhere) }); err != nil {
		return err
	}

	if len(r.live()) == 0 || r.DryRun {
		return nil
	}

	if err := r.Confirm(ctx, r.plans()); err != nil {
		return err
	}

	if !slices.ContainsFunc(r.live(), func(j *job) bool { return len(j.stack) > 0 || len(j.mounted) > 0 }) {
		return nil
	}

	return r.free(ctx)
}

// admit locks a device and sees that nothing uses it. One that carries a stack can be claimed only once that is gone.
func (r *run) admit(ctx context.Context, j *job) (err error) {
	if err := j.device.Available(ctx); err != nil {
		return err
	}

	// A device with a stack is claimed only after the stack is taken down, which would be too late to learn this.
	if err := j.device.MayWrite(); err != nil {
		return err
	}

	if err := r.locks.Take(ctx, j.device, true); err != nil {
		return err
	}

	if err := r.admitOtherPaths(ctx, j); err != nil {
		return err
	}

	if j.stack, err = stack.On(r.Host, r.routes(j), r.given()); err != nil {
		return err
	}

	if len(j.stack) > 0 {
		return j.stack.Idle(ctx, j.held())
	}

	return j.claim(ctx)
}

// free takes the stacks down, claims the devices that carried them, and shuts the file systems of --mounted down.
func (r *run) free(ctx context.Context) error {
	// The question may have stood for long, and a stack cannot be held meanwhile.
	if err := r.all(func(j *job) error { return r.recheck(ctx, j) }); err != nil {
		return err
	}

	removed := map[host.Block]bool{}

	for _, j := range r.live() {
		if j.err = takeDown(ctx, j, removed); j.err != nil {
			return refusal([]*job{j})
		}
	}

	if err := r.all(func(j *job) error { return j.claim(ctx) }); err != nil {
		return err
	}

	if err := r.all(func(j *job) error { return j.shutDown(ctx) }); err != nil {
		return err
	}

	// Until now the stacks and file systems could write, and an array does as it stops.
	r.survey(ctx)

	return nil
}

func (r *run) recheck(ctx context.Context, j *job) error {
	// Talos's dm-crypt stays where it is.
	if len(j.mounted) > 0 {
		return nil
	}

	now, err := stack.On(r.Host, r.routes(j), r.given())
	if err != nil {
		return err
	}

	if !slices.Equal(now, j.stack) {
		return fmt.Errorf("the stack on %s changed since it was checked; run the command again", j.Path)
	}

	return now.Idle(ctx, j.held())
}

func takeDown(ctx context.Context, j *job, removed map[host.Block]bool) error {
	for _, layer := range j.stack {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}

		if !removed[layer.Block] {
			if err := layer.Remove(ctx); err != nil {
				return err
			}
		}

		removed[layer.Block] = true
		j.done.TakenDown = append(j.done.TakenDown, layer.String())
	}

	return nil
}

// given returns the sysfs entries of the targets and the members.
func (r *run) given() []host.Block {
	blocks := r.members()

	for _, j := range r.jobs {
		blocks = append(blocks, j.device.Block)
	}

	return blocks
}

func (r *run) plans() []Plan {
	var plans []Plan

	for _, j := range r.live() {
		plan := Plan{Target: j.Target}
		if j.erase != nil {
			plan.Command = j.erase.method.Name
		}

		for _, layer := range j.stack {
			plan.TakeDown = append(plan.TakeDown, layer.String())
		}

		plans = append(plans, plan)
	}

	return plans
}
