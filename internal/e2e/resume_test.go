package e2e

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/infra/act"
	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/state/query"
)

const (
	ownBFully   = "- {name: data, serial: B, wipe: full}"
	fullyProven = "every byte zeroed and read back"
)

// cutFullWipe starts a deletion, and stops the server as if all had lost power when the worker's full wipe came to an offset.
func (r *rig) cutFullWipe(start func(...string) func() *pb.TeardownReportSpec, offset int64) func() *pb.TeardownReportSpec {
	r.lab.Machine(worker).FailWritesFrom(offset)

	finish := start()

	r.awaitStatus("bad sectors may still hold data")
	assert.JSONEq(r, "[]", r.ok("get", "wiperecords", "-o", "json"))
	r.stop()
	r.lab.Machine(worker).FailWritesFrom(0)

	// The run's last word never arrived.
	st := r.openState()
	_, err := safe.StateUpdateWithConflicts(r.Context(), st, resources.NewDiskWipe(worker+".data.0").Metadata(), func(res *resources.DiskWipe) error {
		spec := object.Spec(res)
		spec.Wipe.Bad, spec.Failures, spec.LastFailure, spec.Step.Blocker = nil, 0, "", nil
		spec.Verified = uint64(offset)

		return nil
	})
	require.NoError(r, errors.Join(err, st.Close()))

	return finish
}

// returnFromAnISO has the worker come back in maintenance mode, after a write to what was zeroed.
func (r *rig) returnFromAnISO() {
	require.NoError(r, r.lab.Machine(worker).PowerOff())
	r.write(worker, "sdb", 5*lab.MiB+100, "written while the power was off")
	require.NoError(r, r.lab.Machine(worker).PowerOn(true))
}

func TestAFullWipeThatResumesUnderTheWipeOnlyConfigurationReadsAllOfTheDiskAgain(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.create(r.template(ownBFully))
	r.noise(worker, "sdb")

	finish := r.cutFullWipe(r.startDeleting, 15*lab.MiB)

	r.returnFromAnISO()
	r.restart()

	wipe := wipesOf(finish())[0]
	assert.Zero(t, r.nonZero(worker, "sdb"))
	assert.Equal(t, fullyProven, wipe.Verification)
	assert.Equal(t, "Clear", r.record(wipe).Nist_800_88)
}

func TestARecheckThatNoBootIsLongEnoughForEndsAndSaysWhatWasNotRead(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.create(r.template(ownBFully))
	r.noise(worker, "sdb")

	finish := r.cutFullWipe(r.startDeletingLeavingUndone, 15*lab.MiB)
	machine, api := r.lab.Machine(worker), r.client()

	// A recheck never gets to its end, and the next boot begins.
	var reboots atomic.Uint32

	rechecks := func() uint32 {
		spec, _ := query.Lookup(r.Context(), api.State, resources.NewDiskWipe, worker+".data.0") // the server may be away

		return spec.GetRechecks()
	}

	r.returnFromAnISO()
	r.options.Hook = func(p act.Point) error {
		if p.Act == "Talos ContainerRun" && !p.After && rechecks() > reboots.Load() {
			return status.Error(codes.Unavailable, "70 minutes have passed")
		}

		return nil
	}
	r.restart()

	for boot := uint32(1); boot <= 3; boot++ {
		r.eventually(func(c *assert.CollectT) { assert.Equal(c, boot, rechecks()) })
		require.NoError(t, machine.PowerOff())
		reboots.Add(1)
		require.NoError(t, machine.PowerOn(false))
	}

	wipe := wipesOf(finish())[0]
	assert.NotContains(t, wipe.Verification, fullyProven)
	assert.Contains(t, wipe.Verification, "bytes 0 to 33554431 were not read again")
	assert.Contains(t, r.ok("report", "test"), "on the disk with serial B, 32 MiB, bytes 0 to 33554431 were not read again")
	assert.Empty(t, r.record(wipe).Nist_800_88)
}

func TestAFullWipeThatWasCutShortIsNotFinishedByAQuickOne(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.noise(worker, "sdb")
	r.volumeGroup(worker, "sdb")
	r.lab.Machine(worker).FailWritesFrom(16 * lab.MiB)
	r.ok("sync", "--yes", "-f", r.file(r.template("- {name: data, serial: B, wipe: full, existingData: wipe}")))
	r.awaitStatus("bad sectors may still hold data")
	r.lab.Machine(worker).FailWritesFrom(0)

	r.create(r.template("- {name: other, serial: B, existingData: keep}"))

	wipe := wipesOf(r.deleteCluster())[0]
	assert.Equal(t, pb.WipeMechanism_WIPE_MECHANISM_PROGRAM_FULL, wipe.Mechanism)
	assert.Zero(t, r.nonZero(worker, "sdb"))
	assert.NotContains(t, strings.ToLower(r.ok("get", "machine", worker, "-o", "yaml")), "found:", "the mark is gone")
}

func TestAQuickWipeThatWasCutShortInAContainerIsFinishedByZeroingAll(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.create(r.template(ownB))
	r.write(worker, "sdb", 0, "dmvdo001")

	var crashed atomic.Bool

	r.stop()
	r.options.Hook = func(p act.Point) error {
		if p.Act == "creating WipeRecords" || crashed.Load() {
			crashed.Store(true)

			return errCrashed
		}

		return nil
	}
	r.restart()
	r.eventually(func(c *assert.CollectT) { assert.True(c, crashed.Load() || r.askToDelete()) })
	r.eventually(func(c *assert.CollectT) { assert.True(c, crashed.Load()) })
	r.stop()

	r.write(worker, "sdb", 20*lab.MiB+5000, "what no label leads to any more")
	r.options.Hook = nil
	r.restart()
	r.eventually(func(c *assert.CollectT) { assert.True(c, r.isGone()) })
	assert.Zero(t, r.nonZero(worker, "sdb"))
	assert.Regexp(t, "(?i)found .*vdo.*"+fullyProven, r.ok("report", "test"))
}

func TestAWipeGoesPastBadSectorsOnceAndItsRecordNamesThem(t *testing.T) {
	for method, decision := range map[string]string{"full": "write-off", "quick": "rebind"} {
		t.Run(method, func(t *testing.T) {
			failing := dataDisk("sdb", "B")
			failing.BadSectors = []lab.Size{512 << 10, 20*lab.MiB + 7}

			r := newRig(t, withWorker(failing, dataDisk("sdc", "NEW")))
			r.create(r.template("- {name: data, serial: B, wipe: " + method + "}"))
			r.noise(worker, "sdb")

			finish := r.startDeletingLeavingUndone()

			r.awaitStatus("(512 bytes at offset 524288, 512 bytes at offset 20971520), and all else is zero")
			assert.Equal(t, 1, r.calls(worker, "ContainerRun", "--full"))
			assert.LessOrEqual(t, r.nonZero(worker, "sdb"), 1024)

			args := []string{"disk", decision, worker + ".data.0", "--yes"}
			if decision == "rebind" {
				args = append(args, "--serial", "NEW")
			}

			r.ok(args...)

			wipes := wipesOf(finish())
			record := r.record(wipes[len(wipes)-1])

			assert.Equal(t, "B", record.Wipe.Identity.Serial)
			assert.Nil(t, record.Wipe.Finished)
			assert.Len(t, record.Wipe.Bad, 2)
			assert.Len(t, record.Ranges, 3)
			assert.Contains(t, r.ok("record", "show", record.Wipe.Record), "all else is zero")
		})
	}
}

func TestTalosStopsZeroingAtABadSector(t *testing.T) {
	failing := dataDisk("sdb", "B")
	failing.BadSectors = []lab.Size{20 * lab.MiB}

	r := newRig(t, withWorker(failing), withOldTalos)
	r.create(atTalos(r.template(ownBFully), oldTalos))
	r.noise(worker, "sdb")

	finish := r.startDeletingLeavingUndone()

	r.awaitStatus("the wipe failed 3 times")
	r.ok("disk", "write-off", worker+".data.0", "--yes")
	assert.Contains(t, r.ok("record", "show", wipesOf(finish())[0].Record), "input/output error")
	assert.Greater(t, r.nonZero(worker, "sdb"), 11*lab.MiB)
}
