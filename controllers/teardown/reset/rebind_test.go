package reset

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/state/storetest"
)

// stoppedAfterARebind has a machine that was shut down after a reset which left a volume. Its disk was rebound once, and is wiped.
func stoppedAfterARebind(t *testing.T, known *uint32) *shutdownRig {
	r := newShutdownRig(t, pb.After_AFTER_POWER_OFF)
	r.providerSays(power.Stopped)
	r.reset(func(s *pb.MachineResetSpec) {
		s.Disks, s.Rebinds, s.SeenResult = []string{"d"}, known, notDone
		s.Call, s.Shutdown = &pb.BootAct{Attempts: step.MaxBoots}, &pb.Shutdown{Asked: r.Job.Timestamp(), Accepted: true}
	})

	storetest.Create(t, r.Store, resources.NewOwnedDisk("d"), &pb.OwnedDiskSpec{Machine: "m", Generation: 1}, resources.LabelMachine, "m")
	storetest.Create(t, r.Store, resources.NewDiskWipe("d"), &pb.DiskWipeSpec{Step: &pb.Step{Finished: r.Job.Timestamp()}, Generation: 1}, resources.LabelMachine, "m")

	return r
}

func TestAShutdownThatAnEarlierReleaseStoredKeepsWhatItHasSeen(t *testing.T) {
	t.Parallel()

	r := stoppedAfterARebind(t, nil)
	r.ends(notDone)
	assert.EqualValues(t, 1, storetest.Get(t, r.Store, resources.NewMachineReset, "m").GetRebinds())
}

func TestAResetStartsOverWithAllItsAttemptsAfterARebind(t *testing.T) {
	t.Parallel()

	r := stoppedAfterARebind(t, new(uint32(0)))
	storetest.Create(t, r.Store, resources.NewMachineConfig("m"), &pb.MachineConfigSpec{Sent: r.Job.Timestamp()})

	_, err := r.run()
	require.ErrorContains(t, err, "does not answer")

	stored := storetest.Get(t, r.Store, resources.NewMachineReset, "m")
	assert.Empty(t, stored.Seen)
	assert.Nil(t, stored.Shutdown.GetAsked())
	assert.Zero(t, stored.Call.Attempts)
}
