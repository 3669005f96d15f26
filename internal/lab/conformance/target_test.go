package conformance_test

import (
	"cmp"
	"context"
	"crypto/tls"
	"flag"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/siderolabs/gen/xslices"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/infra/wipeagent"
	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/lab/drive"
	"cleanslate.dev/cleanslate/internal/lab/labtest"
	"cleanslate.dev/cleanslate/internal/lab/qemu"
	"cleanslate.dev/cleanslate/internal/lab/story"
)

var (
	assets      = flag.String("talos-assets", "", "test the real Talos whose kernel and initramfs are in this folder, and not the lab")
	accelerator = flag.String("talos-accelerator", "", "kvm or tcg; by default kvm if that works")
)

const (
	machineID = "abcdef00-0000-4000-8000-00000000c0f0"
	// patience bounds every wait. Under emulation, a boot takes minutes.
	patience = 10 * time.Minute
)

// Each disk has a size of its own, by which the tests find it whatever Talos says of it.
var disks = []lab.DiskSpec{
	{Name: "vda", Size: 4 * lab.GiB, Bus: drive.Virtio, Serial: "SYSTEM", System: true},
	{Name: "vdb", Size: 400 * lab.MiB, Bus: drive.Virtio, Serial: "VIRTIO"},
	{Name: "vdc", Size: 41 * lab.MiB, Bus: drive.Virtio},
	{Name: "vdd", Size: 42 * lab.MiB, Bus: drive.Virtio, Serial: "DEAF", IgnoresDiscard: true},
	{Name: "nvme0n1", Size: 43 * lab.MiB, Bus: drive.NVMe, Serial: "NVME"},
	{Name: "nvme1n1", Size: 44 * lab.MiB, Bus: drive.NVMeMultipath, Serial: "ENTERPRISE"},
	{Name: "nvme2n1", Size: 8 * lab.MiB, Bus: drive.NVMeTCP, Serial: "REMOTE"},
	{Name: "sda", Size: 45 * lab.MiB, Bus: drive.SATA, Serial: "SATA"},
	{Name: "sdb", Size: 46 * lab.MiB, Bus: drive.IDE, Serial: "IDE"},
	{Name: "sdc", Size: 47 * lab.MiB, Bus: drive.SCSI, Serial: "SCSI"},
	{Name: "sdd", Size: 48 * lab.MiB, Bus: drive.SCSI, Serial: "DUAL"},
	{Name: "sde", SameAs: "sdd"},
}

// hardware is what the tests do to a machine other than through its API.
type hardware interface {
	ImagePath(disk string) string
	IsOn() bool
	Reboot(shuffleDisks bool) error
	CreateVolumeGroup(name string, disks ...string) error
	AssembleArray(disks ...string) error
	MapMultipath(paths ...string) error
	DetachDisk(disk string) error
	ConnectVolume(disk string) error
}

// target is the one machine that all tests share. It is a control plane behind NAT that can pull no image.
type target struct {
	hardware
	address string
	secrets *machineconfig.Secrets
	admin   *tls.Config
	agent   *wipeagent.Agent
}

func newTarget(t *testing.T) *target {
	labtest.SkipIfShort(t)

	secrets, err := machineconfig.NewSecrets("1.6.0") // a later version's RSA key takes seconds
	require.NoError(t, err)

	m := &target{secrets: secrets, agent: buildAgent(t)}
	m.admin, err = secrets.TalosTLS()
	require.NoError(t, err)

	spec := lab.MachineSpec{UUID: machineID, Disks: disks, BehindNAT: true, NoImages: true}
	powerOn := m.inLab

	if *assets != "" {
		powerOn = m.inQEMU
	}

	powerOn(t, spec)

	return m
}

func (m *target) inLab(t *testing.T, spec lab.MachineSpec) {
	spec.Address = labtest.Address(t) + ":50000"
	machine := labtest.Start(t, lab.Options{NoKubernetes: true, Spec: lab.Spec{Machines: []lab.MachineSpec{spec}}}).Machine(spec.UUID)
	m.hardware, m.address = machine, spec.Address

	require.NoError(t, machine.PowerOff())
	m.writeOldData(t)
	require.NoError(t, machine.PowerOn(false))
}

func (m *target) inQEMU(t *testing.T, spec lab.MachineSpec) {
	network, err := qemu.NewNetwork(t.Context(), *assets, *accelerator)
	require.NoError(t, err)

	machine := network.New(t, spec)
	m.hardware, m.address, machine.Credentials = machine, machine.Address, m.admin

	m.writeOldData(t)
	require.NoError(t, machine.PowerOn())
}

// writeOldData is what the disks hold before the first boot.
func (m *target) writeOldData(t *testing.T) {
	require.NoError(t, story.WriteMBR(m.ImagePath("vdc")))
	require.NoError(t, story.WriteAt(m.ImagePath("sdb"), 0, []byte("LUKS\xba\xbe\x00\x01")))

	_, err := story.FillWithNoise(m.ImagePath("vdd"))
	require.NoError(t, err)
}

func buildAgent(t *testing.T) *wipeagent.Agent {
	dir := t.TempDir()
	build := exec.CommandContext(t.Context(), "go", "build", "-o", dir, "cleanslate.dev/cleanslate/cmd/cleanslate-wipe")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")

	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)

	agent, err := wipeagent.NewBuilds(dir).For(lab.DefaultTalos, runtime.GOARCH, nil)
	require.NoError(t, err)

	return agent
}

// client is Talos's own, with these credentials or none. It does not look at the machine's certificate.
func (m *target) client(t *testing.T, credentials *tls.Config) *client.Client {
	config := cmp.Or(credentials.Clone(), &tls.Config{})
	config.InsecureSkipVerify = true

	c, err := client.New(t.Context(), client.WithEndpoints(m.address), client.WithTLSConfig(config))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, c.Close()) })

	return c
}

// await returns a connection once the machine has settled: configured if credentials are given, and else in maintenance mode.
func (m *target) await(t *testing.T, credentials *tls.Config) (node *talos.Node) {
	t.Helper()

	eventually(t, func(c *assert.CollectT) {
		var err error

		node, err = talos.Dial(t.Context(), machineID, []talos.Route{{Address: m.address, Credentials: credentials}})
		require.NoError(c, err)

		status, err := node.Status(t.Context())
		if !assert.NoError(c, err) || !assert.True(c, status.Settled() && node.Configured != (status.Stage == talos.StageMaintenance), status.Stage) {
			node.Close()
		}
	})
	t.Cleanup(node.Close)

	return node
}

func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()

	interval := 50 * time.Millisecond
	if *assets != "" {
		interval = 2 * time.Second
	}

	require.EventuallyWithT(t, check, patience, interval)
}

// config is a control plane's, with these patches.
func (m *target) config(t *testing.T, patches ...string) []byte {
	inputs := machineconfig.Inputs{Cluster: "conformance", Endpoint: clusterspec.NoEndpoint, TalosVersion: "1.13.9", KubernetesVersion: "1.34.3", ControlPlane: true}
	for _, patch := range append([]string{qemu.Modules, "cluster: {discovery: {enabled: false}}"}, patches...) {
		inputs.Patches = append(inputs.Patches, machineconfig.Patch{Data: patch})
	}

	cfg, err := machineconfig.Generate(inputs, m.secrets)
	require.NoError(t, err)

	text, err := machineconfig.Encode(cfg)
	require.NoError(t, err)

	return text
}

// paths returns what Talos now shows of a disk, which is given by its name in the spec.
func paths(ctx context.Context, t require.TestingT, node *talos.Node, name string) []*pb.Disk {
	all, err := node.Disks(ctx)
	require.NoError(t, err)

	size := disks[slices.IndexFunc(disks, func(d lab.DiskSpec) bool { return d.Name == name })].Size

	return xslices.Filter(all, func(d *pb.Disk) bool { return d.Size == uint64(size) && len(d.SecondaryDisks) == 0 })
}

// awaitDisk returns a disk once Talos has probed it, and it passes the checks.
func awaitDisk(t *testing.T, node *talos.Node, name string, checks ...func(*assert.CollectT, *pb.Disk)) (found *disk.Drive) {
	t.Helper()

	eventually(t, func(c *assert.CollectT) {
		drives := disk.Group(paths(t.Context(), c, node, name))
		require.Len(c, drives, 1)
		require.NotNil(c, drives[0].Paths[0].Content)

		for _, check := range checks {
			check(c, drives[0].Paths[0])
		}

		found = drives[0]
	})

	return found
}

func isHeld(c *assert.CollectT, d *pb.Disk)  { assert.NotEmpty(c, d.Holders) }
func isBlank(c *assert.CollectT, d *pb.Disk) { assert.True(c, disk.IsBlank(d), "%v", d) }

func (m *target) count(t *testing.T, name string, texts ...string) int {
	n, err := story.Count(m.ImagePath(name), texts...)
	require.NoError(t, err)

	return n
}
