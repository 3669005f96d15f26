package node

import (
	"context"
	"errors"
	"fmt"

	"github.com/blang/semver/v4"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/compatibility"
	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"

	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
)

// release returns nil for a version that is later than the tables which the lab is built with.
func release(version semver.Version) *compatibility.TalosVersion {
	parsed, err := compatibility.ParseTalosVersion(&machine.VersionInfo{Tag: version.String()})
	if err != nil || parsed.UpgradeableFrom(parsed) != nil {
		return nil
	}

	return parsed
}

func checkStep(from, to semver.Version) error {
	if host, target := release(from), release(to); host != nil && target != nil {
		return target.UpgradeableFrom(host)
	}

	return nil
}

// checkDocuments refuses the documents and keys that a version of Talos cannot load, or not together.
func checkDocuments(version semver.Version, source []byte) error {
	if machineconfig.IsNewerThanMachinery(version) {
		return checkDocuments114(source)
	}

	if _, err := configloader.NewFromBytes(source); err != nil {
		return err
	}

	return machineconfig.CheckKeys(source, version)
}

// checkRules refuses what a version of Talos refuses of a configuration that it has loaded.
func checkRules(ctx context.Context, st state.State, version semver.Version, cfg *configuration, mode metal) ([]string, error) {
	provider := cfg.Provider

	var err error

	if machineconfig.IsNewerThanMachinery(version) {
		if provider, err = checkSeparableVolumes(ctx, st, provider); err != nil {
			return nil, err
		}
	}

	// An UnattendedInstallConfig takes the place of machine.install.
	mode.installed = mode.installed || cfg.unattended != nil

	warnings, err := machineconfig.ValidateAs(provider, version, mode)
	if err != nil || provider.RawV1Alpha1() == nil {
		return warnings, err
	}

	// The machinery would hold the images to its own version of Talos.
	provider, err = provider.PatchV1Alpha1(func(c *v1alpha1.Config) error { return takeImages(version, c) })
	if err != nil {
		return nil, err
	}

	more, err := provider.RuntimeValidate(ctx, st, mode)

	return append(warnings, more...), err
}

// takeImages checks the images of Kubernetes, and takes them out of the configuration.
func takeImages(version semver.Version, c *v1alpha1.Config) error {
	var err error

	take := func(name string, image *string) {
		if *image == "" {
			return // the default of that Talos
		}

		if refusal := checkImage(version, *image); refusal != nil {
			err = errors.Join(err, fmt.Errorf("%s image is not valid: %w", name, refusal))
		}

		*image = ""
	}

	if kubelet := c.MachineConfig.MachineKubelet; kubelet != nil {
		take("kubelet", &kubelet.KubeletImage)
	}

	if !c.Machine().Type().IsControlPlane() {
		return err
	}

	if server := c.ClusterConfig.APIServerConfig; server != nil {
		take("kube-apiserver", &server.ContainerImage)
	}

	if manager := c.ClusterConfig.ControllerManagerConfig; manager != nil {
		take("kube-controller-manager", &manager.ContainerImage)
	}

	if scheduler := c.ClusterConfig.SchedulerConfig; scheduler != nil {
		take("kube-scheduler", &scheduler.ContainerImage)
	}

	return err
}

func checkImage(version semver.Version, image string) error {
	kubernetes, err := v1alpha1.KubernetesVersionFromImageRef(image)
	if err != nil {
		return err
	}

	if talos := release(version); talos != nil {
		return kubernetes.SupportedWith(talos)
	}

	parsed, err := semver.ParseTolerant(kubernetes.String())
	if err == nil && version.Minor == 14 && (parsed.Minor < oldestKubernetes114 || parsed.Minor > latestKubernetes114) {
		return fmt.Errorf("version of Kubernetes %s cannot be used with Talos %s", parsed, version)
	}

	return err
}
