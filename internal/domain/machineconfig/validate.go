package machineconfig

import (
	"errors"
	"fmt"
	"strings"

	"github.com/blang/semver/v4"
	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
	"github.com/siderolabs/talos/pkg/machinery/config/validation"
)

// Validate applies the checks of a version of Talos, less that of the install disk, which is chosen separately. The
// checks of a Talos that is newer than the machinery are left to the machine.
func Validate(cfg config.Provider, talosVersion string) error {
	talos, err := semver.ParseTolerant(talosVersion)
	if err != nil || IsNewerThanMachinery(talos) {
		return err
	}

	if cfg, err = WithInstallDisk(cfg, "/dev/unchosen"); err != nil {
		return err
	}

	if _, err = ValidateAs(cfg, talos, metal{}, validation.WithLocal()); err != nil {
		return fmt.Errorf("the patched configuration is invalid: %s", strings.Join(strings.Fields(err.Error()), " "))
	}

	return nil
}

// ValidateAs applies the machinery's checks, less those that an older Talos lacks and with those that only it has.
func ValidateAs(cfg config.Provider, talos semver.Version, mode validation.RuntimeMode, options ...validation.Option) (warnings []string, err error) {
	if raw := cfg.RawV1Alpha1(); raw == nil || raw.MachineConfig == nil || raw.MachineConfig.MachineFeatures == nil {
		return cfg.Validate(mode, options...)
	}

	cfg, err = cfg.PatchV1Alpha1(func(c *v1alpha1.Config) error {
		features := c.MachineConfig.MachineFeatures

		if talos.Minor < 12 && features.KubernetesTalosAPIAccess().Enabled() && (features.RBAC == nil || !*features.RBAC) {
			return errors.New("machine.features.kubernetesTalosAPIAccess needs machine.features.rbac before Talos v1.12")
		}

		// Only since 1.13 is it an error to forward to a host DNS that is off.
		if talos.Minor < 13 {
			features.HostDNSSupport = nil
		}

		return nil
	})
	if err != nil {
		return nil, err
	}

	return cfg.Validate(mode, options...)
}

// metal is the mode in which Talos validates a configuration on hardware and in VMs.
type metal struct{}

func (metal) String() string        { return "metal" }
func (metal) RequiresInstall() bool { return true }
func (metal) InContainer() bool     { return false }
