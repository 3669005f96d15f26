package lab_test

import (
	"crypto/tls"
	"os"
	"testing"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/api/storage"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/lab/labtest"
	"cleanslate.dev/cleanslate/internal/lab/story"
)

const id = "abcdef00-0000-4000-8000-000000000001"

func start(t *testing.T, dir string) (*lab.Lab, *client.Client) {
	t.Helper()

	address := labtest.Address(t)
	running := labtest.Start(t, lab.Options{Dir: dir, NoKubernetes: true, Spec: lab.Spec{Machines: []lab.MachineSpec{{
		UUID: id, Address: address,
		Disks: []lab.DiskSpec{
			{Name: "sda", Size: 128 * lab.MiB, System: true}, {Name: "sdb", Size: 8 * lab.MiB}, {Name: "sdc", Size: 8 * lab.MiB, ReadOnly: true},
			{Name: "sdd", Size: 8 * lab.MiB}, {Name: "sde", Size: 8 * lab.MiB, Discard: true},
		},
	}}}})

	c, err := client.New(t.Context(), client.WithEndpoints(address), client.WithTLSConfig(&tls.Config{InsecureSkipVerify: true}))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, c.Close()) })

	return running, c
}

func wipe(t *testing.T, c *client.Client, device *storage.BlockDeviceWipeDescriptor) error {
	t.Helper()

	return c.BlockDeviceWipe(t.Context(), &storage.BlockDeviceWipeRequest{Devices: []*storage.BlockDeviceWipeDescriptor{device}})
}

func TestAMachineRefusesWhatTalosRefuses(t *testing.T) {
	running, c := start(t, "")
	require.NoError(t, running.Machine(id).CreateVolumeGroup("vg", "sdd"))

	for want, device := range map[string]*storage.BlockDeviceWipeDescriptor{
		"not found":               {Device: "/dev/sdb"},
		"read-only":               {Device: "sdc"},
		"in use by disk":          {Device: "sdd"},
		"mounted or in use":       {Device: "sdd", SkipSecondaryCheck: true},
		"in use by volume":        {Device: "sda"},
		"unsupported wipe method": {Device: "sdb", Method: 7},
	} {
		assert.ErrorContains(t, wipe(t, c, device), want)
	}

	assert.Equal(t, codes.PermissionDenied, client.StatusCode(c.Reboot(t.Context())))
	assert.Equal(t, codes.PermissionDenied, client.StatusCode(c.ResetGeneric(t.Context(), &machine.ResetRequest{})))
}

func TestAFastWipeClearsOnlyTheEndsUnlessTheDiskDiscards(t *testing.T) {
	running, c := start(t, "")

	for name, atLeast := range map[string]int{"sdb": 5 * lab.MiB, "sde": 0} {
		image := running.Machine(id).ImagePath(name)

		_, err := story.FillWithNoise(image)
		require.NoError(t, err)
		require.NoError(t, wipe(t, c, &storage.BlockDeviceWipeDescriptor{Device: name}))

		left, err := story.NonZeroBytes(image)
		require.NoError(t, err)
		assert.InDelta(t, atLeast, left, lab.MiB, name)
	}
}

func TestARunningLabTakesOrders(t *testing.T) {
	dir := t.TempDir()
	assert.ErrorContains(t, lab.Send(dir, lab.Order{}), "no lab runs")

	running, _ := start(t, dir)

	orders, err := running.Listen(t.Context())
	require.NoError(t, err)

	require.NoError(t, lab.Send(dir, lab.Order{Verb: lab.Reboot, UUID: id, ShuffleDisks: true}))
	assert.NotEqual(t, "sdb", running.Machine(id).DiskName("sdb"))

	require.NoError(t, lab.Send(dir, lab.Order{Verb: lab.PowerOff, UUID: id}))
	assert.Never(t, running.Machine(id).InMaintenance, 50*time.Millisecond, 10*time.Millisecond)
	assert.ErrorContains(t, lab.Send(dir, lab.Order{Verb: lab.PowerOn, UUID: "nope"}), "not found")
	require.NoError(t, orders.Close())
}

func TestASpecIsCheckedByName(t *testing.T) {
	example, err := os.ReadFile("../../examples/demo/lab.yaml")
	require.NoError(t, err)

	spec, err := lab.ParseSpec(append(example, "---\n"...))
	require.NoError(t, err)
	assert.EqualValues(t, 8*lab.GiB, spec.Machines[0].Disks[0].Size)

	for text, want := range map[string]string{
		"machines: [{uuid: " + id + ", address: 192.0.2.1}]":                                    "not a loopback address",
		"machines: [{uuid: " + id + ", address: 127.0.1.1, disks: [{name: sda, sise: 1GiB}]}]":  `unknown key "sise"`,
		"machines: [{uuid: " + id + ", address: 127.0.1.1, disks: [{name: ../x, size: 1GiB}]}]": "kernel name",
	} {
		_, err = lab.ParseSpec([]byte(text))
		assert.ErrorContains(t, err, want)
	}
}
