package node

import (
	"reflect"

	"github.com/blang/semver/v4"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
)

// effectiveMode resolves AUTO, and refuses a mode that cannot bring the change about.
func effectiveMode(version semver.Version, asked machine.ApplyConfigurationRequest_Mode, current, next *configuration) (machine.ApplyConfigurationRequest_Mode, error) {
	// Since 1.14, Talos takes every change without a reboot.
	neverReboots := machineconfig.IsNewerThanMachinery(version)
	if neverReboots && current != nil && asked == machine.ApplyConfigurationRequest_REBOOT {
		return asked, status.Error(codes.Unimplemented, "this Talos has no REBOOT mode")
	}

	reboot := current != nil && !neverReboots && !reflect.DeepEqual(bootSettings(current), bootSettings(next))

	switch asked {
	case machine.ApplyConfigurationRequest_AUTO, machine.ApplyConfigurationRequest_REBOOT:
		if reboot || (current != nil && asked == machine.ApplyConfigurationRequest_REBOOT) {
			return machine.ApplyConfigurationRequest_REBOOT, nil
		}

		return machine.ApplyConfigurationRequest_NO_REBOOT, nil
	case machine.ApplyConfigurationRequest_NO_REBOOT, machine.ApplyConfigurationRequest_TRY:
		if reboot {
			return asked, status.Error(codes.InvalidArgument, "this change needs a reboot, so it can't be applied in immediate mode")
		}

		return asked, nil
	case machine.ApplyConfigurationRequest_STAGED:
		return asked, nil
	default:
		return asked, status.Errorf(codes.Unknown, "unknown apply mode %d", asked)
	}
}

// bootSettings returns the configuration less all that Talos can change while it runs, which includes every other document.
func bootSettings(cfg *configuration) *v1alpha1.Config {
	rest := cfg.RawV1Alpha1().DeepCopy()
	rest.ConfigDebug, rest.ClusterConfig = nil, nil

	m := rest.MachineConfig
	if m == nil {
		return rest
	}

	m.MachineCA, m.MachineAcceptedCAs, m.MachineCertSANs = nil, nil, nil
	m.MachineInstall, m.MachineKernel, m.MachineSysfs, m.MachineSysctls, m.MachineLogging = nil, nil, nil, nil, nil
	m.MachineKubelet, m.MachineControlPlane, m.MachinePods, m.MachineSeccompProfiles = nil, nil, nil, nil
	m.MachineNodeLabels, m.MachineNodeAnnotations, m.MachineNodeTaints = nil, nil, nil
	m.MachineNetwork, m.MachineTime, m.MachineRegistries = nil, nil, v1alpha1.RegistriesConfig{} //nolint:staticcheck // Talos still accepts these

	if f := m.MachineFeatures; f != nil {
		f.KubernetesTalosAPIAccessConfig, f.KubePrismSupport, f.HostDNSSupport, f.ImageCacheSupport = nil, nil, nil, nil
		f.FeatureNodeAddressSortAlgorithm = ""
	}

	return rest
}
