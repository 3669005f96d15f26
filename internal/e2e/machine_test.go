package e2e

import (
	"os"
	"strings"
	"sync/atomic"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/lab/story"
)

func (r *rig) image(machine, disk string) string { return r.lab.Machine(machine).ImagePath(disk) }

// noise fills a disk with bytes of no format.
func (r *rig) noise(machine, disk string) {
	_, err := story.FillWithNoise(r.image(machine, disk))
	require.NoError(r, err)
}

// volumeGroup leaves disks as a storage system would: under LVM, with data, and held by the kernel.
func (r *rig) volumeGroup(machine string, disks ...string) {
	require.NoError(r, r.lab.Machine(machine).CreateVolumeGroup("vg_"+disks[0], disks...))
}

// pin returns a check that a disk has not changed by a byte since.
func (r *rig) pin(machine, disk string) func() {
	before, err := story.Digest(r.image(machine, disk))
	require.NoError(r, err)

	return func() {
		r.Helper()

		after, err := story.Digest(r.image(machine, disk))
		require.NoError(r, err)
		assert.Equal(r, before, after, "%s of %s was written", disk, machine)
	}
}

func (r *rig) nonZero(machine, disk string) int {
	n, err := story.NonZeroBytes(r.image(machine, disk))
	require.NoError(r, err)

	return n
}

// freeOfLVM is what a quick wipe promises for a disk that was in a volume group.
func (r *rig) freeOfLVM(machine, disk string) {
	r.Helper()

	traces, err := story.TracesOfLVM(r.image(machine, disk))
	require.NoError(r, err)
	assert.Zero(r, traces, "%s of %s", disk, machine)
}

func (r *rig) write(machine, disk string, offset int64, data string) {
	file, err := os.OpenFile(r.image(machine, disk), os.O_WRONLY, 0)
	require.NoError(r, err)

	_, err = file.WriteAt([]byte(data), offset)
	require.NoError(r, err)
	require.NoError(r, file.Close())
}

// calls counts the calls of a method that reached a machine with this in their summary.
func (r *rig) calls(machine, method, detail string) int {
	n := 0

	for _, call := range r.lab.Machine(machine).Calls() {
		if call.Method == method && strings.Contains(call.Detail, detail) {
			n++
		}
	}

	return n
}

// resets counts the resets that a machine was sent: Talos's own, and those that begin with the wipe of STATE and EPHEMERAL.
func (r *rig) resets(machine string) int {
	own := r.calls(machine, "Reset", "") + r.calls(machine, "MetaDelete", "")
	if own == 0 && r.calls(machine, "ContainerRun", "--mounted") > 0 {
		return 1
	}

	return own
}

// reboots leaves out the reboot that ends a reset.
func (r *rig) reboots(machine string) int {
	return r.calls(machine, "Reboot", "") - r.calls(machine, "MetaDelete", "")
}

// once puts a hook around the next call of a method.
func (r *rig) once(machine, method string, hook func(handle func() error) error) {
	var done atomic.Bool

	r.lab.Machine(machine).Intercept(func(called string, handle func() error) error {
		if called == method && !done.Swap(true) {
			return hook(handle)
		}

		return handle()
	})
}

func (r *rig) disks(machine string) map[string]*pb.DiskSummary {
	var listed pb.ListDisksResponse

	r.json(&listed, "machine", "disks", machine)

	bySerial := map[string]*pb.DiskSummary{}
	for _, d := range listed.Disks {
		bySerial[d.Identity.Serial] = d
	}

	return bySerial
}

func (r *rig) allInMaintenance() {
	r.Helper()

	for _, machine := range r.spec.Machines {
		assert.True(r, r.lab.Machine(machine.UUID).InMaintenance(), machine.UUID)
	}
}

func wipesOf(report *pb.TeardownReportSpec) []*pb.Wipe {
	var wipes []*pb.Wipe

	for _, machine := range report.Machines {
		wipes = append(wipes, machine.Wipes...)
	}

	return wipes
}

// changes counts the calls that have changed any machine.
func (r *rig) changes() (n int) {
	for _, machine := range r.spec.Machines {
		n += len(r.lab.Machine(machine.UUID).Calls())
	}

	return n
}
