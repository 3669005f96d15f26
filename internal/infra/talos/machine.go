package talos

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/gen/xslices"
	"github.com/siderolabs/talos/pkg/machinery/api/common"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/hardware"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"

	"cleanslate.dev/cleanslate/api/pb"
)

// Talos's names for the stages that matter here.
var (
	StageMaintenance  = runtime.MachineStageMaintenance.String()
	StageBooting      = runtime.MachineStageBooting.String()
	StageRunning      = runtime.MachineStageRunning.String()
	StageRebooting    = runtime.MachineStageRebooting.String()
	StageResetting    = runtime.MachineStageResetting.String()
	StageShuttingDown = runtime.MachineStageShuttingDown.String()
)

var errNoReply = errors.New("the reply is empty")

// Status is what a machine says of itself.
type Status struct {
	Stage string
	Unmet []string
	Ready bool
}

// Settled tells whether no install, upgrade, reboot or reset is under way.
func (s Status) Settled() bool {
	return s.Stage == StageMaintenance || s.Stage == StageBooting || s.Stage == StageRunning
}

// Status reads the machine's stage and readiness.
func (n *Node) Status(ctx context.Context) (Status, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()

	res, err := safe.StateGetByID[*runtime.MachineStatus](ctx, n.client.COSI, runtime.MachineStatusID)
	if err != nil {
		return Status{}, failed("reading the machine's status", err)
	}

	spec := res.TypedSpec()

	return Status{
		Stage: spec.Stage.String(),
		Ready: spec.Status.Ready,
		Unmet: xslices.Map(spec.Status.UnmetConditions, func(c runtime.UnmetCondition) string { return c.Name + ": " + c.Reason }),
	}, nil
}

// Version reads the Talos version, such as v1.13.9, and the architecture.
func (n *Node) Version(ctx context.Context) (tag, arch string, err error) {
	version, err := n.version(ctx)

	return version.GetVersion().GetTag(), version.GetVersion().GetArch(), err
}

func (n *Node) version(ctx context.Context) (*machine.Version, error) {
	if known := n.knownVersion.Load(); known != nil {
		return known, nil
	}

	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()

	reply, err := n.client.Version(ctx)
	if err == nil && len(reply.GetMessages()) == 0 {
		err = errNoReply
	}

	if err != nil {
		return nil, failed("reading the version", err)
	}

	n.knownVersion.Store(reply.Messages[0])

	return reply.Messages[0], nil
}

// BootID reads what tells this boot from all others. Only a configured machine answers.
func (n *Node) BootID(ctx context.Context) (string, error) {
	if known := n.knownBootID.Load(); known != nil {
		return *known, nil
	}

	id, err := n.read(ctx, "the boot ID", "/proc/sys/kernel/random/boot_id")
	if err == nil {
		n.knownBootID.Store(&id)
	}

	return id, err
}

// FetchesConfig tells whether the kernel command line names a configuration, which Talos fetches whenever STATE has none.
// Only a configured machine answers.
func (n *Node) FetchesConfig(ctx context.Context) (bool, error) {
	cmdline, err := n.read(ctx, "the kernel command line", "/proc/cmdline")

	for argument := range strings.FieldsSeq(cmdline) {
		if source, found := strings.CutPrefix(argument, constants.KernelParamConfig+"="); found {
			return source != constants.ConfigNone, nil
		}
	}

	return false, err
}

func (n *Node) read(ctx context.Context, what, path string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()

	file, err := n.client.Read(ctx, path)
	if err != nil {
		return "", failed("reading "+what, err)
	}

	text, err := io.ReadAll(file)
	if err == nil && len(text) == 0 {
		err = errNoReply
	}

	_ = file.Close() // it has been read to its end, and reports the same error again

	return strings.TrimSpace(string(text)), failed("reading "+what, err)
}

// Apply sends a configuration. Talos reboots if the change needs it.
func (n *Node) Apply(ctx context.Context, cfg []byte) error {
	_, err := n.apply(ctx, cfg, false)

	return err
}

// NeedsReboot asks whether Apply would reboot the machine, and so also whether it would accept the configuration.
func (n *Node) NeedsReboot(ctx context.Context, cfg []byte) (bool, error) {
	return n.apply(ctx, cfg, true)
}

func (n *Node) apply(ctx context.Context, cfg []byte, dryRun bool) (reboots bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()

	reply, err := n.client.ApplyConfiguration(ctx, &machine.ApplyConfigurationRequest{Data: cfg, Mode: machine.ApplyConfigurationRequest_AUTO, DryRun: dryRun})
	if err == nil && len(reply.GetMessages()) == 0 {
		err = errNoReply
	}

	if err != nil {
		return false, failed("applying the configuration", err)
	}

	return reply.Messages[0].Mode == machine.ApplyConfigurationRequest_REBOOT, nil
}

// Bootstrap starts etcd on a control plane: empty, or from the snapshot that was uploaded.
func (n *Node) Bootstrap(ctx context.Context, fromSnapshot bool) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()

	return failed("bootstrap", n.client.Bootstrap(ctx, &machine.BootstrapRequest{RecoverEtcd: fromSnapshot}))
}

// Pods lists the pods, as namespace/name, that have a running container.
func (n *Node) Pods(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()

	reply, err := n.client.Containers(ctx, constants.K8sContainerdNamespace, common.ContainerDriver_CRI)
	if err != nil {
		return nil, failed("listing containers", err)
	}

	var pods []string

	for _, container := range xslices.FlatMap(reply.GetMessages(), (*machine.Container).GetContainers) {
		if container.Status == "CONTAINER_RUNNING" {
			pods = append(pods, container.PodId)
		}
	}

	return pods, nil
}

// ProviderID reads what the machine's platform calls it, or nothing.
func (n *Node) ProviderID(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()

	res, err := safe.StateGetByID[*runtime.PlatformMetadata](ctx, n.client.COSI, runtime.PlatformMetadataID)
	if state.IsNotFoundError(err) {
		return "", nil
	}

	if err != nil {
		return "", failed("reading the platform's metadata", err)
	}

	return res.TypedSpec().ProviderID, nil
}

// Hostname reads the machine's hostname, without its domain. Early in a boot it has none.
func (n *Node) Hostname(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()

	res, err := safe.StateGetByID[*network.HostnameStatus](ctx, n.client.COSI, network.HostnameID)
	if state.IsNotFoundError(err) {
		return "", nil
	}

	if err != nil {
		return "", failed("reading the hostname", err)
	}

	return res.TypedSpec().Hostname, nil
}

// Chassis reads what the machine's SMBIOS table says of it.
func (n *Node) Chassis(ctx context.Context) (*pb.Chassis, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()

	res, err := safe.StateGetByID[*hardware.SystemInformation](ctx, n.client.COSI, hardware.SystemInformationID)
	if err != nil {
		return nil, failed("reading the system's information", err)
	}

	return &pb.Chassis{Manufacturer: res.TypedSpec().Manufacturer, Product: res.TypedSpec().ProductName, Serial: res.TypedSpec().SerialNumber}, nil
}
