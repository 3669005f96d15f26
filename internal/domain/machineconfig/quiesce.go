package machineconfig

import (
	"slices"

	"github.com/siderolabs/talos/pkg/machinery/config"
	configdoc "github.com/siderolabs/talos/pkg/machinery/config/config"
	"github.com/siderolabs/talos/pkg/machinery/config/container"
	"github.com/siderolabs/talos/pkg/machinery/config/types/block"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
)

// activeKinds make Talos run a workload, or provision, assemble or mount a data disk.
var activeKinds = []string{
	block.UserVolumeConfigKind, block.RawVolumeConfigKind, block.ExistingVolumeConfigKind, block.SwapVolumeConfigKind,
	kindVolumeGroup, kindLogicalVolume, kindRAIDArray, kindStaticPod, kindContainer,
}

// Quiesce returns a configuration under which nothing writes to a data disk, also after a reboot. Talos has no
// call that stops the kubelet, but one that does not register runs no pods besides the control plane's.
func Quiesce(cfg config.Provider) (config.Provider, error) {
	cfg, err := withoutActiveDocuments(cfg)
	if err != nil {
		return nil, err
	}

	return cfg.PatchV1Alpha1(func(c *v1alpha1.Config) error {
		if c.MachineConfig.MachineKubelet == nil {
			c.MachineConfig.MachineKubelet = &v1alpha1.KubeletConfig{}
		}

		c.MachineConfig.MachineKubelet.KubeletSkipNodeRegistration = new(true)
		c.MachineConfig.MachinePods = nil
		c.MachineConfig.MachineDisks = nil //nolint:staticcheck // deprecated, and still honoured by Talos

		return nil
	})
}

// IsQuiet tells whether Quiesce would leave a configuration as it is.
func IsQuiet(cfg config.Provider) bool {
	active := slices.ContainsFunc(cfg.Documents(), isActive)
	if cfg, ok := cfg.(*newer); ok {
		active = len(cfg.documents.inactive()) < len(cfg.documents)
	}

	machine := cfg.Machine()

	return machine.Kubelet().SkipNodeRegistration() && len(machine.Pods()) == 0 && len(machine.Disks()) == 0 && !active
}

func isActive(d configdoc.Document) bool { return slices.Contains(activeKinds, d.Kind()) }

func withoutActiveDocuments(cfg config.Provider) (config.Provider, error) {
	if cfg, ok := cfg.(*newer); ok {
		return fromDocuments(cfg.documents.clone().inactive().withNodeDocument())
	}

	return container.New(slices.DeleteFunc(cfg.Documents(), isActive)...)
}

func (all documents) inactive() documents {
	needed := all.beneathSystemVolumes()

	return slices.DeleteFunc(slices.Clone(all), func(d document) bool { return slices.Contains(activeKinds, d.kind()) && needed.index(d) < 0 })
}

// withNodeDocument makes a place for skipNodeRegistration where Talos 1.14 would refuse machine.kubelet. What Talos
// refuses beside that document moves into it, or goes if it means nothing to a node that does not register.
func (all documents) withNodeDocument() documents {
	legacy := all.ofKind(v1alpha1.Version)

	if legacy == nil || all.ofKind(kindNode) != nil || (all.ofKind(kindKubelet) == nil && all.ofKind(kindCredentialProvider) == nil) {
		return all
	}

	node := newMapping()
	setKey(node, "apiVersion", newText("v1alpha1"))
	setKey(node, "kind", newText(kindNode))

	for _, keys := range [][2]string{{"nodeLabels", "labels"}, {"nodeAnnotations", "annotations"}, {"nodeTaints", "taints"}} {
		if value := getPath(legacy, "machine."+keys[0]); value != nil {
			setKey(node, keys[1], value)
			deleteKey(getKey(legacy, "machine"), keys[0])
		}
	}

	deleteKey(getKey(legacy, "cluster"), "allowSchedulingOnControlPlanes")
	deleteKey(getKey(legacy, "cluster"), "allowSchedulingOnMasters")

	return append(all, document{node})
}
