package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/gen/xslices"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// fates words each record as "SERIAL: wiped", or with why not.
func fates(r *rig, st state.State) []string {
	records, err := query.Specs(r.Context(), st, resources.NewWipeRecord)
	require.NoError(r, err)

	var all []string

	for _, signed := range records {
		wipe, fate := signed.Record.Wipe, "wiped"
		if wipe.OwnedDisk == "" {
			continue
		}

		if wipe.Finished == nil {
			fate = teardown.WhyNotWiped(wipe)
		}

		all = append(all, wipe.Identity.Serial+": "+fate)
	}

	return all
}

func (r *rig) awaitFates(want ...string) {
	r.Helper()

	st := r.client().State

	r.eventually(func(c *assert.CollectT) { assert.ElementsMatch(c, want, fates(r, st)) })
}

func entriesFor(serials ...string) string {
	var entries []string

	for _, serial := range serials {
		entries = append(entries, fmt.Sprintf("- {name: %s, serial: %s}", strings.ToLower(serial), serial))
	}

	return strings.Join(entries, "\n")
}

func TestEachDiskThatWasEverOwnedEndsWithOneRecordDespiteCrashes(t *testing.T) {
	r := newRig(t, withCheckedWorker(dataDisk("sde", "FAILED"), dataDisk("sdf", "SWAPPED"), dataDisk("sdg", "DROPPED"), dataDisk("sdh", "NEW1"), dataDisk("sdi", "NEW2")))
	r.create(r.template(entriesFor("FAILED", "SWAPPED", "DROPPED")))

	c := r.crasher()

	c.succeed("disk", "write-off", worker+".failed.0", "--yes")
	c.until(func() bool { return strings.Contains(r.run("get", "wiperecords", "-o", "yaml").out, "FAILED") })
	c.succeed("disk", "rebind", worker+".failed.0", "--serial", "NEW1", "--yes")
	c.succeed("disk", "rebind", worker+".swapped.0", "--serial", "NEW2", "--yes")
	c.create(r.template(entriesFor("FAILED", "SWAPPED")))
	c.until(func() bool { return strings.Contains(r.run("get", "wiperecords", "-o", "yaml").out, "DROPPED") })

	r.stop()
	r.options.Hook = nil
	r.restart()

	assert.Len(t, machineIn(r.deleteCluster(), worker).Replaced, 2)
	assert.Regexp(t, `NOT WIPED +serial SWAPPED.*replaced with another disk by admin`, r.ok("report", "test"))
	r.awaitFates("FAILED: written off by admin", "SWAPPED: replaced with another disk by admin", "DROPPED: the entry dropped no longer owns it", "NEW1: wiped", "NEW2: wiped")
}

func TestAForgottenClustersDisksAreOnRecordAsNotWiped(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B"), dataDisk("sdc", "C")))
	r.create(r.template(entriesFor("B", "C")))
	r.ok("disk", "write-off", worker+".c.0", "--yes")
	r.awaitFates("C: written off by admin")
	r.ok("forget", "test", "--yes")
	r.eventually(func(c *assert.CollectT) { assert.True(c, r.isGone()) })
	r.awaitFates("B: its cluster was forgotten", "C: written off by admin")
}

func TestADiskThatWasOnlyProvisionallyOwnedGetsNoRecord(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	require.NoError(t, r.lab.Machine(controlPlane).PowerOff())
	r.ok("sync", "-f", r.file(r.template(ownB)))
	r.awaitStatus("1 owned")
	r.deleteCluster()
	r.awaitFates()
}

func TestAClusterIsNotReadyWhileAnOwnedDiskIsReplacedGrownOrMissing(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.create(r.template(ownB))

	machine, id := r.lab.Machine(worker), worker+".data.0"
	notReady := func(text string) string {
		shown := r.awaitStatus(text)
		assert.NotZero(t, r.run("status", "test").code)

		return shown
	}
	mend := func(args ...string) {
		r.ok(append([]string{"disk", "rebind", id, "--yes"}, args...)...)
		r.ok("status", "test", "--wait", patience.String())
	}

	require.NoError(t, machine.ReplaceDisk("sdb", lab.DiskSpec{Serial: "NEW"}))
	require.NoError(t, machine.Reboot(false))
	assert.Contains(t, notReady("is in its place"), "cleanslate disk rebind "+id+" --serial NEW")
	mend("--serial", "NEW")

	require.NoError(t, machine.ReplaceDisk("sdb", lab.DiskSpec{Serial: "NEW", Size: 64 * lab.MiB}))
	require.NoError(t, machine.Reboot(false))
	notReady("has grown to 64 MiB")
	assert.Contains(t, r.fails("disk", "rebind", id, "--user-space", "--yes"), "no driver has taken it")
	mend()

	require.NoError(t, machine.DetachDisk("sdb"))
	r.write(worker, "sdb", 0, blueStore)
	notReady("cleanslate disk rebind " + id + " --user-space")
	mend("--user-space")

	assert.EqualValues(t, 64*lab.MiB, wipesOf(r.deleteCluster())[0].Size)
	assert.Zero(t, r.nonZero(worker, "sdb"))
	r.awaitFates("B: replaced with another disk by admin", "NEW: wiped")
}

// decide has an operator write a disk off and take that back, which must leave it wiped all the same.
func (s *simulation) decide() {
	if s.IntN(3) > 0 {
		return
	}

	id := worker + ".full.0"

	s.Log("writing off and rebinding", id)
	s.until(func() bool { return s.run("disk", "write-off", id, "--yes").code == 0 })
	s.disturb()
	s.until(func() bool { return s.run("disk", "rebind", id, "--yes").code == 0 })
}

// unrecorded finds the disks that were swapped out, and do not have exactly one record as not wiped.
func (s *simulation) unrecorded(st state.State) (faults []string) {
	records, err := query.Specs(s.Context(), st, resources.NewWipeRecord)
	require.NoError(s, err)

	for machine := range s.swapped {
		named := func(signed *pb.WipeRecordSpec) bool {
			wipe := signed.Record.Wipe

			return wipe.Machine == machine && wipe.Identity.Serial == quickDisk && wipe.Finished == nil
		}

		if n := len(xslices.Filter(slices.Collect(maps.Values(records)), named)); n != 1 {
			faults = append(faults, fmt.Sprintf("the disk that was taken out of %s has %d records as not wiped", machine, n))
		}
	}

	return faults
}
