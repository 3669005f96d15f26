package talos

import (
	"context"
	"errors"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"time"

	"github.com/blang/semver/v4"
	"github.com/siderolabs/gen/xslices"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
)

// UnmountTimeout is how long Talos waits for its volumes to be unmounted before it goes on with a reset or a shutdown.
const UnmountTimeout = 5 * time.Minute

// ErrCannotForce means that the machine's Talos would take a forced reboot for an ordinary one.
var ErrCannotForce = errors.New("before v1.12, Talos has no forced reboot")

// Reboot asks for a reboot.
func (n *Node) Reboot(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()

	return failed("reboot", n.client.Reboot(ctx))
}

// ForceReboot asks for a reboot that stops no service and unmounts nothing. It takes the place of a reboot or reset that is
// under way.
func (n *Node) ForceReboot(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()

	tag, _, err := n.Version(ctx)
	if err != nil {
		return err
	}

	if version, err := semver.ParseTolerant(tag); err != nil || (version.Major == 1 && version.Minor < 12) {
		return ErrCannotForce
	}

	_, err = n.client.MachineClient.Reboot(ctx, &machine.RebootRequest{Mode: machine.RebootRequest_FORCE})

	return failed("forced reboot", err)
}

// Shutdown asks for a power-off without a drain. Talos powers off even if it fails to stop a service or to unmount a volume.
func (n *Node) Shutdown(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()

	return failed("shutdown", n.client.Shutdown(ctx, client.WithShutdownForce(true)))
}

// Reset asks Talos to stop its services, to erase these system volumes, and to reboot or power off. The reply means only
// "accepted". A reset that fails reboots in either case.
func (n *Node) Reset(ctx context.Context, volumes []string, powerOff bool) error {
	if len(volumes) == 0 {
		return errors.New("a reset that names no volume would erase the whole system disk")
	}

	return n.reset(ctx, &machine.ResetRequest{
		Mode: machine.ResetRequest_SYSTEM_DISK, Reboot: !powerOff,
		SystemPartitionsToWipe: xslices.Map(volumes, func(label string) *machine.ResetPartitionSpec {
			return &machine.ResetPartitionSpec{Label: label, Wipe: true}
		}),
	})
}

// reset is never graceful: that would leave etcd, which the last member cannot do.
func (n *Node) reset(ctx context.Context, request *machine.ResetRequest) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()

	return failed("reset", n.client.ResetGeneric(ctx, request))
}
