package talos

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/blang/semver/v4"
	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"

	"cleanslate.dev/cleanslate/internal/domain/installer"
)

// Talos pulls the installer before it answers, and the factory may have to build it first.
const pullTimeout = 10 * time.Minute

// Two entries among a machine's extensions are none: the factory's record of the schematic, and the index of
// the others' kernel modules.
const (
	schematicExtension = "schematic"
	modulesExtension   = "modules.dep"
)

// Installation reads which Talos the machine runs.
func (n *Node) Installation(ctx context.Context) (installer.Installation, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()

	version, err := n.version(ctx)
	if err != nil {
		return installer.Installation{}, err
	}

	running := installer.Installation{Arch: version.GetVersion().GetArch(), Platform: version.GetPlatform().GetName()}

	if running.Version, err = semver.ParseTolerant(version.GetVersion().GetTag()); err != nil {
		return running, fmt.Errorf("the machine calls its Talos %q, which is no version", version.GetVersion().GetTag())
	}

	extensions, err := safe.StateListAll[*runtime.ExtensionStatus](ctx, n.client.COSI)
	if err != nil {
		return running, failed("listing extensions", err)
	}

	for extension := range extensions.All() {
		switch about := extension.TypedSpec().Metadata; about.Name {
		case schematicExtension:
			running.Schematic, running.SchematicText = about.Version, about.ExtraInfo
		case modulesExtension:
		default:
			running.Extensions = append(running.Extensions, about.Name)
		}
	}

	slices.Sort(running.Extensions)

	return running, nil
}

// SecureBoot tells whether the firmware starts only signed images.
func (n *Node) SecureBoot(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()

	security, err := safe.StateGetByID[*runtime.SecurityState](ctx, n.client.COSI, runtime.SecurityStateID)
	if err != nil {
		return false, failed("reading the state of Secure Boot", err)
	}

	return security.TypedSpec().SecureBoot, nil
}

// Upgrade has Talos drain the machine, run an installer on its system disk and reboot. The reply means only that the
// image was pulled. A control plane checks etcd first, unless it is told that there is none yet.
func (n *Node) Upgrade(ctx context.Context, image string, withoutEtcd bool) error {
	ctx, cancel := context.WithTimeout(ctx, pullTimeout)
	defer cancel()

	//nolint:staticcheck // its successor came with Talos 1.13, and older machines are the ones to upgrade
	_, err := n.client.MachineClient.Upgrade(ctx, &machine.UpgradeRequest{Image: image, Force: withoutEtcd})

	return failed("upgrade", err)
}
