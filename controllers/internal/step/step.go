// Package step starts and dismisses the steps of the chain. Each is born with a finalizer, which its controller
// removes only between runs: once a step is gone, nothing acts in its name.
package step

import (
	"cmp"
	context "context"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// Finalizer holds a step while its controller may be at work.
const Finalizer = "Step"

// Start creates a step, unless it exists.
func Start(ctx context.Context, j *job.Job, step, parent resource.Resource) error {
	step.Metadata().Finalizers().Add(Finalizer)

	return j.Ensure(ctx, job.Inherit(step, parent))
}

// Wipe takes some disks of a machine one step further towards being wiped, and tells whether they are.
func Wipe(ctx context.Context, j *job.Job, member resource.Resource, disks []string, chain teardown.Chain) (bool, error) {
	machine := member.Metadata().ID()

	if chain.Wiped(disks...) {
		return true, nil
	}

	if chain.Releases[machine] == nil {
		release := resources.NewDiskRelease(machine)
		*object.Spec(release) = pb.DiskReleaseSpec{Step: &pb.Step{}, Disks: map[string]uint32{}}

		for _, id := range disks {
			object.Spec(release).Disks[id] = chain.Owned[id].GetGeneration()
		}

		return false, Start(ctx, j, release, member)
	}

	for _, id := range disks {
		if chain.Wipes[id] != nil || !chain.Released(machine) {
			continue
		}

		wipe := resources.NewDiskWipe(id)
		Restart(object.Spec(wipe), id, chain.Owned[id])

		if err := Start(ctx, j, wipe, member); err != nil {
			return false, err
		}
	}

	return false, nil
}

// Restart makes a wipe that of a disk as it is bound now, with nothing done.
func Restart(spec *pb.DiskWipeSpec, id string, owned *pb.OwnedDiskSpec) {
	*spec = pb.DiskWipeSpec{
		Step: &pb.Step{}, Generation: owned.GetGeneration(),
		Wipe: &pb.Wipe{Machine: owned.GetMachine(), OwnedDisk: id, Identity: owned.GetIdentity(), Method: owned.GetWipe()},
	}
}

// DestroyWipes removes the releases and wipes of a machine or cluster, and tells whether they are gone.
func DestroyWipes(ctx context.Context, j *job.Job, scope state.ListOption) (bool, error) {
	wipes, wipesErr := query.List[*resources.DiskWipe](ctx, j, scope)
	releases, releasesErr := query.List[*resources.DiskRelease](ctx, j, scope)

	if err := cmp.Or(wipesErr, releasesErr); err != nil {
		return false, err
	}

	wipesGone, wipesErr := job.TeardownAndDestroy(ctx, j, wipes...)
	releasesGone, releasesErr := job.TeardownAndDestroy(ctx, j, releases...)

	return wipesGone && releasesGone, cmp.Or(wipesErr, releasesErr)
}

// WipeAndReset starts the next steps of one machine.
func WipeAndReset(ctx context.Context, j *job.Job, parent resource.Resource, spec *pb.MachineResetSpec, chain teardown.Chain) error {
	if wiped, err := Wipe(ctx, j, parent, spec.Disks, chain); !wiped || chain.Resets[parent.Metadata().ID()] != nil {
		return err
	}

	reset := resources.NewMachineReset(parent.Metadata().ID())
	reset.TypedSpec().Value, spec.Step = spec, &pb.Step{}

	return Start(ctx, j, reset, parent)
}

// A wipe that has failed this often is not tried again unasked: each try can take hours, and wears a dying disk.
const MaxFailures = 3
