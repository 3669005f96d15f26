package machineconfig

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/container"
	"github.com/siderolabs/talos/pkg/machinery/config/encoder"
	"github.com/siderolabs/talos/pkg/machinery/config/types/block"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"

	configdoc "github.com/siderolabs/talos/pkg/machinery/config/config"
)

var volumeKinds = []string{block.UserVolumeConfigKind, block.RawVolumeConfigKind, block.ExistingVolumeConfigKind, block.SwapVolumeConfigKind}

// Encode returns a configuration as Talos takes it.
func Encode(cfg config.Provider) ([]byte, error) {
	return cfg.EncodeBytes(encoder.WithComments(encoder.CommentsDisabled))
}

// WithInstallDisk names one install disk, in place of any selector: Talos would take a selector's first match.
func WithInstallDisk(cfg config.Provider, devPath string) (config.Provider, error) {
	return cfg.PatchV1Alpha1(func(c *v1alpha1.Config) error {
		if c.MachineConfig.MachineInstall == nil {
			c.MachineConfig.MachineInstall = &v1alpha1.InstallConfig{}
		}

		c.MachineConfig.MachineInstall.InstallDisk, c.MachineConfig.MachineInstall.InstallDiskSelector = devPath, nil

		return nil
	})
}

// WithInstaller names the installer image. Kernel arguments are a part of that image, but GRUB takes them from there
// only if it is told to, and else from the configuration.
func WithInstaller(cfg config.Provider, image string, kernelArgs []string) (config.Provider, error) {
	return cfg.PatchV1Alpha1(func(c *v1alpha1.Config) error {
		if c.MachineConfig.MachineInstall == nil {
			c.MachineConfig.MachineInstall = &v1alpha1.InstallConfig{}
		}

		install := c.MachineConfig.MachineInstall

		if install.InstallImage = image; !install.GrubUseUKICmdline() {
			install.InstallExtraKernelArgs = append(install.InstallExtraKernelArgs, kernelArgs...) //nolint:staticcheck // the only way for such a GRUB
		}

		return nil
	})
}

// Quiesce returns a configuration under which nothing writes to a data disk, also after a reboot. Talos has no
// call that stops the kubelet, but one that does not register runs no pods besides the control plane's.
func Quiesce(cfg config.Provider) (config.Provider, error) {
	idle, err := cfg.PatchV1Alpha1(func(c *v1alpha1.Config) error {
		if c.MachineConfig.MachineKubelet == nil {
			c.MachineConfig.MachineKubelet = &v1alpha1.KubeletConfig{}
		}

		c.MachineConfig.MachineKubelet.KubeletSkipNodeRegistration = new(true)
		c.MachineConfig.MachinePods = nil
		c.MachineConfig.MachineDisks = nil //nolint:staticcheck // deprecated, and still honoured by Talos

		return nil
	})
	if err != nil {
		return nil, err
	}

	return container.New(slices.DeleteFunc(idle.Documents(), isVolume)...)
}

// IsQuiet tells whether Quiesce would leave a configuration as it is.
func IsQuiet(cfg config.Provider) bool {
	machine := cfg.Machine()

	return machine.Kubelet().SkipNodeRegistration() && len(machine.Pods()) == 0 && len(machine.Disks()) == 0 && !slices.ContainsFunc(cfg.Documents(), isVolume)
}

func isVolume(d configdoc.Document) bool { return slices.Contains(volumeKinds, d.Kind()) }

// UserVolume returns a patch that has Talos fill the disk of a selector with a volume at /var/mnt/name.
func UserVolume(name, filesystem, selector string) Patch {
	const document = `apiVersion: v1alpha1
kind: UserVolumeConfig
name: %q
provisioning: {diskSelector: {match: %q}, minSize: 100MiB, grow: true}
filesystem: {type: %s}
`

	return Patch{ID: "of the volume " + name, Data: fmt.Sprintf(document, name, selector, filesystem)}
}

// Equivalent compares two configurations, less the install disk, whose name can change at any boot.
func Equivalent(a, b config.Provider) (bool, error) {
	var encoded [2][]byte

	for i, cfg := range []config.Provider{a, b} {
		cfg, err := WithInstallDisk(cfg, "")
		if err != nil {
			return false, err
		}

		if encoded[i], err = Encode(cfg); err != nil {
			return false, err
		}
	}

	return bytes.Equal(encoded[0], encoded[1]), nil
}
