package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/lab/story"
)

// TestSimulationWithHardwareThatLies plays schedules on two disks with one WWID, a disk on two machines, and two without serials.
func TestSimulationWithHardwareThatLies(t *testing.T) {
	t.Parallel()

	small := func(d lab.DiskSpec) lab.DiskSpec {
		d.Size = 4 * lab.MiB

		return d
	}

	for seed := *firstSeed; seed < *firstSeed+*hardwareSeeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := newRig(t,
				withWorker(small(dualPorted("")), small(bayDisk("sdc")), small(bayDisk("sde")), small(dataDisk(sparedDisk, sparedDisk))),
				withWorker(small(dualPorted(worker)), small(dataDisk("vdb", "")), small(dataDisk("vdc", "")), small(dataDisk(sparedDisk, sparedDisk))),
			)
			r.stop()

			s := &simulation{checker: r.checker(), Rand: rand.New(rand.NewPCG(uint64(seed), 1))}
			s.server = r.spawnAs(quickServer, r.address())
			s.liveOnHardwareThatLies()
		})
	}
}

func (s *simulation) liveOnHardwareThatLies() {
	owned, spared := slot{secondWorker, "vdb"}, slot{secondWorker, "vdc"}

	s.spare(spared)
	s.sync(s.template(`- {name: wwid, match: 'disk.wwid != ""', wipe: full}` + "\n" +
		`- {name: slot, match: 'disk.bus_path.endsWith(":06.0") && disk.wwid == ""', wipe: full}`))
	s.awaitReady()

	for _, filled := range []slot{{worker, "sdb"}, {worker, "sdc"}, {worker, "sde"}, owned} {
		s.noise(filled.machine, filled.disk)
	}

	if s.disturb(); s.IntN(2) == 0 {
		s.Log("two disks change slots")

		machine := s.lab.Machine(secondWorker)

		s.until(func() bool { return machine.PowerOff() == nil && machine.SwapDisks(owned.disk, spared.disk) == nil })
		require.NoError(s, machine.PowerOn(false))

		owned, spared = spared, owned
		s.untouchable[spared] = s.untouchable[owned]
		delete(s.untouchable, owned)
	}

	s.until(s.askToDelete)
	s.disturb()

	// The operator knows where the owned disks are, and says so when asked.
	s.until(func() bool {
		status := s.run("status", "test").out

		// If the server has seen the disk change slots, its remedy has a path.
		if id := secondWorker + ".slot.0"; strings.Contains(status, "disk rebind "+id+"\n") || strings.Contains(status, "disk rebind "+id+" --path") {
			s.run("disk", "rebind", id, "--path", "/dev/"+s.lab.Machine(secondWorker).DiskName(owned.disk), "--yes")
		}

		for _, id := range []string{worker + ".wwid.0", worker + ".wwid.1"} {
			if strings.Contains(status, "disk rebind "+id+"\n") {
				s.run("disk", "rebind", id, "--yes")
			}
		}

		return s.isGone()
	})
	s.look(s.now)

	left, err := story.NonZeroBytes(s.image(worker, "sdb"), s.image(worker, "sdc"), s.image(worker, "sde"), s.image(owned.machine, owned.disk))
	require.NoError(s, err)
	assert.Zero(s, left)
}
