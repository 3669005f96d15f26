package reset

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job/jobtest"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/service/record"
	"cleanslate.dev/cleanslate/internal/state/datadir"
	"cleanslate.dev/cleanslate/internal/state/storetest"
)

const (
	done    = pb.StepResult_STEP_RESULT_DONE
	notDone = pb.StepResult_STEP_RESULT_NOT_DONE
)

func partition(label string, content *pb.Content) *pb.Partition {
	return &pb.Partition{Name: "part-" + label, Label: label, Uuid: "of " + label, Content: content}
}

func systemDisk(partitions ...*pb.Partition) *pb.Disk {
	return &pb.Disk{Name: "sda", Serial: "SYS", Size: 8, System: true, Content: &pb.Content{Format: "gpt"}, Partitions: partitions}
}

func dataDisk(name string, content *pb.Content) *pb.Disk {
	return &pb.Disk{Name: name, Serial: "A", Size: 8, Content: content}
}

func TestAResetIsDoneOnlyIfItsDisksAreSeenBlankAndItsVolumesGone(t *testing.T) {
	t.Parallel()

	blank, xfs := &pb.Content{}, func(uuid string) *pb.Content { return &pb.Content{Format: "xfs", Uuid: uuid} }
	wiped, erasing := dataDisk("sdb", blank), map[string]string{"STATE": "s", "EPHEMERAL": "e"}

	chain := teardown.Chain{Owned: map[string]*pb.OwnedDiskSpec{
		"disk":      {Identity: disk.IdentityOf(wiped)},
		"partition": {Identity: disk.Group([]*pb.Disk{systemDisk(partition("u-data", blank))}).Partitions()[0].Identity},
	}}

	for name, c := range map[string]struct {
		disks  []*pb.Disk
		waits  *wait.Error
		result pb.StepResult
	}{
		"all is dropped":                {[]*pb.Disk{systemDisk(), wiped}, nil, done},
		"all is blank":                  {[]*pb.Disk{systemDisk(partition("STATE", blank), partition("EPHEMERAL", blank), partition("u-data", blank)), wiped}, nil, done},
		"the disk has another name":     {[]*pb.Disk{systemDisk(), dataDisk("sdz", blank)}, nil, done},
		"a volume that was not open":    {[]*pb.Disk{systemDisk(partition("LOG", xfs("l"))), wiped}, nil, done},
		"EPHEMERAL is as it was":        {[]*pb.Disk{systemDisk(partition("EPHEMERAL", xfs("e"))), wiped}, nil, notDone},
		"the disk is missing":           {disks: []*pb.Disk{systemDisk()}, waits: wait.DiskInDoubt},
		"two disks have its identity":   {disks: []*pb.Disk{systemDisk(), wiped, dataDisk("sdc", blank)}, waits: wait.DiskInDoubt},
		"the disk was written":          {disks: []*pb.Disk{systemDisk(), dataDisk("sdb", xfs("x"))}, waits: wait.DiskRewritten},
		"the disk is not probed":        {disks: []*pb.Disk{systemDisk(), dataDisk("sdb", nil)}, waits: wait.DiskRewritten},
		"the partition was written":     {disks: []*pb.Disk{systemDisk(partition("u-data", xfs("x"))), wiped}, waits: wait.DiskRewritten},
		"EPHEMERAL is not probed":       {disks: []*pb.Disk{systemDisk(partition("EPHEMERAL", nil)), wiped}, waits: wait.PartitionUnprobed},
		"it was started from an ISO":    {disks: []*pb.Disk{systemDisk(partition("STATE", xfs("s"))), wiped}, waits: wait.StateNotErased},
		"STATE has not been probed yet": {disks: []*pb.Disk{systemDisk(partition("STATE", nil)), wiped}, waits: wait.StateNotErased},
	} {
		outcome, err := judgeReset(disk.Group(c.disks), chain, []string{"disk", "partition"}, erasing)

		if c.waits != nil {
			assert.ErrorIs(t, err, c.waits, name)
			assert.Nil(t, outcome, name)
		} else if assert.NoError(t, err, name) {
			assert.Equal(t, c.result, outcome.Result, name)
		}
	}
}

func TestAMachineWhoseSystemDiskWasTakenOutIsNotCalledReset(t *testing.T) {
	t.Parallel()

	r := jobtest.New(t, "m")
	storetest.Create(t, r.Store, resources.NewMachine("m"), &pb.MachineSpec{Claim: &pb.Claim{SystemDisk: disk.IdentityOf(systemDisk())}})

	for want, present := range map[pb.StepResult]*pb.Disk{done: systemDisk(), notDone: dataDisk("sda", &pb.Content{})} {
		outcome, err := (&reset{Job: r.Job}).noteLostSystemDisk(t.Context(), teardown.Done("in maintenance mode"), []*pb.Disk{present})
		require.NoError(t, err)
		assert.Equal(t, want, outcome.Result)
	}
}

func TestTalosResetIsLeftOutOnlyIfSTATEAndEveryOtherVolumeIsWiped(t *testing.T) {
	t.Parallel()

	now := timestamppb.Now()
	volume := func(label string, wipe *pb.Wipe) *pb.Wipe {
		wipe.Identity = &pb.DiskIdentity{PartitionLabel: label}

		return wipe
	}
	wiped := func(label string) *pb.Wipe { return volume(label, &pb.Wipe{Started: now, Finished: now}) }

	for name, c := range map[string]struct {
		wipes []*pb.Wipe
		// Talos cannot unmount a volume that the agent has begun on.
		leftOut, slowToStop bool
	}{
		"no wipe":             {nil, false, false},
		"none could begin":    {[]*pb.Wipe{volume("EPHEMERAL", &pb.Wipe{Failure: "no agent"}), volume("STATE", &pb.Wipe{Failure: "no agent"})}, false, false},
		"STATE is not listed": {[]*pb.Wipe{wiped("EPHEMERAL")}, false, true},
		"EPHEMERAL is not":    {[]*pb.Wipe{wiped("STATE")}, false, true},
		"STATE has begun":     {[]*pb.Wipe{wiped("EPHEMERAL"), volume("STATE", &pb.Wipe{Started: now})}, false, true},
		"another has failed":  {[]*pb.Wipe{volume("ETCD", &pb.Wipe{Started: now, Failure: "I/O"}), wiped("EPHEMERAL"), wiped("STATE")}, false, true},
		"all are wiped":       {[]*pb.Wipe{wiped("EPHEMERAL"), wiped("STATE")}, true, true},
	} {
		r := &reset{rebootTimeout: time.Minute, spec: &pb.MachineResetSpec{System: &pb.SystemWipeProgress{Wipes: c.wipes}}}

		want := time.Minute
		if c.slowToStop {
			want += talos.UnmountTimeout
		}

		assert.Equal(t, c.leftOut, r.systemIsWiped([]string{"STATE", "EPHEMERAL"}), name)
		assert.Equal(t, want, r.forceAfter(), name)
	}
}

func TestASystemVolumeThatTheResetDidNotWipeIsOnRecordAsNotWiped(t *testing.T) {
	t.Parallel()

	signer, err := record.LoadSigner(datadir.Dir(t.TempDir()))
	require.NoError(t, err)

	rig, res := jobtest.New(t, "m", resources.MachineResetType, resources.WipeRecordType), resources.NewMachineReset("m")
	spec := &pb.MachineResetSpec{SystemWipe: pb.WipeMethod_WIPE_METHOD_QUICK, SystemVolumes: []string{"STATE", "EPHEMERAL"}}

	storetest.Create(t, rig.Store, res, proto.CloneOf(spec), omni.LabelCluster, "c")
	require.NoError(t, (&reset{Job: rig.Job, res: res, spec: spec, signer: signer, configured: true}).closeSystemWipes(t.Context()))

	wipes := storetest.Get(t, rig.Store, resources.NewMachineReset, "m").System.GetWipes()
	require.Len(t, wipes, 2)

	for i, wipe := range wipes {
		signed := storetest.Get(t, rig.Store, resources.NewWipeRecord, wipe.Record).GetRecord().GetWipe()

		assert.Equal(t, spec.SystemVolumes[i], signed.GetIdentity().GetPartitionLabel())
		assert.Nil(t, signed.GetFinished())
		assert.NotEmpty(t, signed.GetFailure())
	}
}

func TestAWipedDiskThatAFetchedConfigurationHasFilledAgainIsLeftUndone(t *testing.T) {
	t.Parallel()

	blank := dataDisk("sdb", &pb.Content{})
	chain := teardown.Chain{Owned: map[string]*pb.OwnedDiskSpec{"disk": {Identity: disk.IdentityOf(blank)}}}

	for want, seen := range map[pb.StepResult]*pb.Disk{done: blank, notDone: dataDisk("sdb", &pb.Content{Format: "xfs"})} {
		assert.Equal(t, want, describeReconfigured(disk.Group([]*pb.Disk{seen}), chain, []string{"disk"}).Result)
	}
}
