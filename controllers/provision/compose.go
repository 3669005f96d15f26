package provision

import (
	"context"
	"errors"

	"github.com/blang/semver/v4"
	"github.com/siderolabs/talos/pkg/machinery/config"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/installer"
	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// older returns the older of two versions, or the second if the first is none.
func older(a, b string) string {
	first, firstErr := semver.Parse(a)
	second, secondErr := semver.Parse(b)

	if firstErr != nil || secondErr != nil || second.LT(first) {
		return b
	}

	return a
}

// compose chooses the machine's installer, and makes the configuration that it is to have now.
func (d *delivery) compose(ctx context.Context) error {
	secrets, err := connect.Secrets(ctx, d, d.incarnation.Id)
	if err != nil {
		return err
	}

	// Talos refuses the keys and documents of later versions.
	inputs := d.inputs
	inputs.Contract = older(inputs.Contract, d.running.Version.String())

	cfg, err := machineconfig.Generate(inputs, secrets)
	if err == nil {
		err = machineconfig.Validate(cfg, inputs.TalosVersion)
	}

	if err != nil {
		return wait.ConfigInvalid.Because(err)
	}

	if err = machineconfig.CheckEncryptionKeys(cfg, d.ID); err != nil && inputs.DiskEncryption {
		return wait.EncryptionKeyWeak.Because(err)
	}

	if err = d.chooseInstaller(ctx, cfg.Machine().Install().Image()); err != nil {
		return err
	}

	var kernelArgs []string
	if d.custom.KernelArgs != nil {
		kernelArgs = *d.custom.KernelArgs
	}

	if cfg, err = machineconfig.WithInstaller(cfg, d.choice.Image, kernelArgs); err != nil {
		return err
	}

	if d.config, err = d.keepKubernetes(ctx, cfg); err != nil {
		return err
	}

	// Talos can be upgraded only once it has a configuration, so a joining machine first gets one that runs nothing.
	if d.idle = d.preparing || (clusterspec.Joining(d.spec) && d.upgradeDue()); d.idle {
		d.config, err = d.quiesce(d.config)
	}

	return err
}

func (d *delivery) chooseInstaller(ctx context.Context, patched string) error {
	version, err := semver.Parse(d.inputs.TalosVersion)
	if err != nil {
		return err
	}

	if d.running.SecureBoot, err = d.node.SecureBoot(ctx); err != nil {
		return err
	}

	wish := installer.Wish{Customization: d.custom.Customization, Patched: patched, Version: version, Joining: clusterspec.Joining(d.spec)}

	if d.choice, err = installer.Choose(wish, d.running, d.factory.Registry()); err != nil || d.choice.Order == nil {
		return obstructed(err)
	}

	schematic, err := d.factory.Order(ctx, d.choice.Order)
	if err != nil {
		return wait.ImageFactoryFailed.Because(err)
	}

	d.choice = d.choice.Ordered(schematic)
	d.choice.Upgrade = d.choice.Upgrade && !d.running.Is(d.choice.Version, schematic)

	return nil
}

// obstructed turns an obstacle into a wait.
func obstructed(err error) error {
	if obstacle, ok := errors.AsType[*installer.Obstacle](err); ok {
		return wait.NoInstaller.Because(obstacle).Try(obstacle.Remedies...)
	}

	return err
}

// keepKubernetes keeps what `talosctl upgrade-k8s` has done: to the machine, or to the cluster before it joined.
func (d *delivery) keepKubernetes(ctx context.Context, cfg config.Provider) (config.Provider, error) {
	err := machineconfig.CheckKubernetes(cfg, d.declared.Cluster.TypedSpec().Value.KubernetesVersion, d.liveImages())
	if err != nil && !clusterspec.Joining(d.spec) {
		return nil, wait.ConfigInvalid.Because(err)
	}

	cfg, err = machineconfig.KeepKubernetes(cfg, d.liveImages())
	if err != nil || (d.spec.Applied != "" && d.node.Configured) {
		return cfg, err
	}

	nodes, err := controlPlanesOf(ctx, d, omni.ClusterOf(d.declared.Node))
	if err != nil {
		return nil, err
	}

	var reached []machineconfig.Images

	for _, node := range nodes {
		machine, err := query.Lookup(ctx, d, resources.NewMachine, node.Metadata().ID())
		if err != nil {
			return nil, err
		}

		spec, err := query.Lookup(ctx, d, resources.NewMachineConfig, node.Metadata().ID())
		if err != nil {
			return nil, err
		}

		if spec.GetApplied() != "" && !object.IsTearingDown(node) {
			reached = append(reached, machine.GetKubernetesImages())
		}
	}

	return machineconfig.KeepKubernetes(cfg, machineconfig.Oldest(reached...))
}

func (d *delivery) liveImages() machineconfig.Images {
	if d.live == nil {
		return nil
	}

	return machineconfig.KubernetesImages(d.live)
}

func (d *delivery) quiesce(cfg config.Provider) (config.Provider, error) {
	cfg, err := machineconfig.Quiesce(cfg)

	// Even an idle control plane serves its cluster's API, so it gets no older Kubernetes than the others have.
	if err != nil || d.needsEtcd() {
		return cfg, err
	}

	return machineconfig.FitKubernetes(cfg, func(kubernetes semver.Version) bool { return installer.Supports(d.running.Version, kubernetes) })
}
