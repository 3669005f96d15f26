package release

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job/jobtest"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/domain/wait"
)

func TestAReleaseStartsOverForADiskThatWasRebound(t *testing.T) {
	t.Parallel()

	spec := &pb.DiskReleaseSpec{
		Step: &pb.Step{Finished: timestamppb.Now()}, Reboot: &pb.BootAct{Attempts: 3},
		Disks: map[string]uint32{"a": 0, "b": 0}, Unlabelled: map[string]string{"a": "boot", "b": "boot"},
	}
	before := proto.CloneOf(spec)

	followRebinds(spec, teardown.Chain{})
	assert.True(t, proto.Equal(before, spec))

	followRebinds(spec, teardown.Chain{Owned: map[string]*pb.OwnedDiskSpec{"b": {Generation: 1}}})
	assert.True(t, proto.Equal(&pb.DiskReleaseSpec{Step: &pb.Step{}, Disks: map[string]uint32{"a": 0, "b": 1}, Unlabelled: map[string]string{"a": "boot"}}, spec), spec)
}

func TestAMachineWhoseSystemDiskHasBeenWrittenIsNotRebootedToFreeAnother(t *testing.T) {
	t.Parallel()

	r := release{
		Job:   jobtest.New(t, "m", resources.DiskReleaseType).Job,
		spec:  &pb.DiskReleaseSpec{Disks: map[string]uint32{"data": 0}},
		chain: teardown.Chain{Owned: map[string]*pb.OwnedDiskSpec{"data": {}, "system": {Requested: &pb.RequestedDisk{System: true, SystemBegun: true}}}},
	}

	err := r.reboot(t.Context(), nil, nil)
	require.ErrorIs(t, err, wait.DiskBusy)
	assert.Contains(t, err.Error(), "its system disk has been written")
}
