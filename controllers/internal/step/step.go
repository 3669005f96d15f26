// Package step starts, runs and removes the steps of a teardown. Each has a finalizer while it is open, which its
// controller removes only as it finishes, or between runs: once a step is gone, nothing acts in its name.
package step

import (
	"cmp"
	"context"
	"slices"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// Start creates a step, unless it exists.
func Start(ctx context.Context, j *job.Job, step, parent resource.Resource) error {
	if _, err := query.NoCopy(j).Get(ctx, step.Metadata()); !state.IsNotFoundError(err) {
		return err
	}

	step.Metadata().Finalizers().Add(Finalizer)

	if err := j.Ensure(ctx, job.Inherit(step, parent)); err != nil {
		return err
	}

	Log(j, step).Info("step started")

	return nil
}

// Wipe takes some disks of a machine one step further towards being wiped, and tells whether they are.
func Wipe(ctx context.Context, j *job.Job, member resource.Resource, disks []string, chain teardown.Chain) (bool, error) {
	machine := member.Metadata().ID()

	switch chain.NextOn(machine, disks) {
	case teardown.StepRelease:
		release := resources.NewDiskRelease(machine)
		*object.Spec(release) = pb.DiskReleaseSpec{Step: &pb.Step{}, Disks: map[string]uint32{}}

		for _, id := range disks {
			object.Spec(release).Disks[id] = chain.Owned[id].GetGeneration()
		}

		return false, Start(ctx, j, release, member)
	case teardown.StepWipe:
		for _, id := range disks {
			wipe := resources.NewDiskWipe(id)
			Restart(object.Spec(wipe), id, chain.Owned[id])

			if err := Start(ctx, j, wipe, member); err != nil {
				return false, err
			}
		}

		return false, nil
	default:
		return chain.Wiped(disks...), nil
	}
}

// Restart makes a wipe that of a disk as it is bound now, with nothing done.
func Restart(spec *pb.DiskWipeSpec, id string, owned *pb.OwnedDiskSpec) {
	*spec = pb.DiskWipeSpec{
		Step: &pb.Step{}, Generation: owned.GetGeneration(),
		Wipe: &pb.Wipe{Machine: owned.GetMachine(), OwnedDisk: id, Identity: owned.GetIdentity(), Method: owned.GetWipe()},
	}
}

// DestroyWipes removes the releases and wipes of a machine or cluster, but for a WipeRequest's, and tells whether they are gone.
func DestroyWipes(ctx context.Context, j *job.Job, scope state.ListOption) (bool, error) {
	steps, err := query.Children(ctx, j, scope, resources.DiskWipeType, resources.DiskReleaseType)
	if err != nil {
		return false, err
	}

	return job.TeardownAndDestroy(ctx, j, slices.DeleteFunc(steps, teardown.IsRequested)...)
}

// WipeAndReset starts the next steps of one machine.
func WipeAndReset(ctx context.Context, j *job.Job, parent resource.Resource, spec *pb.MachineResetSpec, chain teardown.Chain) error {
	if wiped, err := Wipe(ctx, j, parent, spec.Disks, chain); !wiped || chain.Resets[parent.Metadata().ID()] != nil {
		return err
	}

	reset := resources.NewMachineReset(parent.Metadata().ID())
	reset.TypedSpec().Value, spec.Step, spec.Rebinds = spec, &pb.Step{}, new(chain.Rebinds(spec.Disks...))

	return Start(ctx, j, reset, parent)
}

// MaxFailures is how often a wipe may fail before it is not tried again unasked: each try can take hours, and wears a dying disk.
const MaxFailures = 3

// CallOff ends the wipes of some disks of a WipeRequest, on record. One that has finished stays as it is.
func CallOff(ctx context.Context, j *job.Job, why string, disks ...string) error {
	for _, id := range disks {
		if err := job.Change(ctx, j, resources.NewOwnedDisk, id, func(s *pb.OwnedDiskSpec) { s.Requested.CalledOff = cmp.Or(s.Requested.CalledOff, why) }); err != nil {
			return err
		}
	}

	return nil
}
