package omni

import (
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/meta"
	"github.com/cosi-project/runtime/pkg/resource/protobuf"
	"github.com/cosi-project/runtime/pkg/resource/typed"

	"cleanslate.dev/cleanslate/api/internal/kind"
	"cleanslate.dev/cleanslate/api/omnipb"
)

// ClusterType is the resource type of Cluster.
const ClusterType = "Clusters.omni.sidero.dev"

// Cluster declares a cluster. Tearing it down starts the teardown chain.
type Cluster = typed.Resource[protobuf.ResourceSpec[omnipb.ClusterSpec, *omnipb.ClusterSpec], clusterKind]

// NewCluster returns an empty Cluster.
func NewCluster(id resource.ID) *Cluster {
	return build[omnipb.ClusterSpec, clusterKind](id)
}

type clusterKind struct{}

func (clusterKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(ClusterType, DefaultNamespace, kind.Column("Talos", ".talosversion"), kind.Column("Kubernetes", ".kubernetesversion"))
}

// MachineSetType is the resource type of MachineSet.
const MachineSetType = "MachineSets.omni.sidero.dev"

// MachineSet is a group of a cluster's machines with one role.
type MachineSet = typed.Resource[protobuf.ResourceSpec[omnipb.MachineSetSpec, *omnipb.MachineSetSpec], machineSetKind]

// NewMachineSet returns an empty MachineSet.
func NewMachineSet(id resource.ID) *MachineSet {
	return build[omnipb.MachineSetSpec, machineSetKind](id)
}

type machineSetKind struct{}

func (machineSetKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(MachineSetType, DefaultNamespace)
}

// MachineSetNodeType is the resource type of MachineSetNode.
const MachineSetNodeType = "MachineSetNodes.omni.sidero.dev"

// MachineSetNode puts the machine whose UUID is its ID into a set.
type MachineSetNode = typed.Resource[protobuf.ResourceSpec[omnipb.MachineSetNodeSpec, *omnipb.MachineSetNodeSpec], machineSetNodeKind]

// NewMachineSetNode returns an empty MachineSetNode.
func NewMachineSetNode(id resource.ID) *MachineSetNode {
	return build[omnipb.MachineSetNodeSpec, machineSetNodeKind](id)
}

type machineSetNodeKind struct{}

func (machineSetNodeKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(MachineSetNodeType, DefaultNamespace)
}

// ConfigPatchType is the resource type of ConfigPatch.
const ConfigPatchType = "ConfigPatches.omni.sidero.dev"

// ConfigPatch changes the Talos configuration of a cluster, a set or a machine.
type ConfigPatch = typed.Resource[protobuf.ResourceSpec[omnipb.ConfigPatchSpec, *omnipb.ConfigPatchSpec], configPatchKind]

// NewConfigPatch returns an empty ConfigPatch.
func NewConfigPatch(id resource.ID) *ConfigPatch {
	return build[omnipb.ConfigPatchSpec, configPatchKind](id)
}

type configPatchKind struct{}

func (configPatchKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(ConfigPatchType, DefaultNamespace)
}

// ExtensionsConfigurationType is the resource type of ExtensionsConfiguration.
const ExtensionsConfigurationType = "ExtensionsConfigurations.omni.sidero.dev"

// ExtensionsConfiguration lists system extensions.
type ExtensionsConfiguration = typed.Resource[protobuf.ResourceSpec[omnipb.ExtensionsConfigurationSpec, *omnipb.ExtensionsConfigurationSpec], extensionsConfigurationKind]

// NewExtensionsConfiguration returns an empty ExtensionsConfiguration.
func NewExtensionsConfiguration(id resource.ID) *ExtensionsConfiguration {
	return build[omnipb.ExtensionsConfigurationSpec, extensionsConfigurationKind](id)
}

type extensionsConfigurationKind struct{}

func (extensionsConfigurationKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(ExtensionsConfigurationType, DefaultNamespace)
}

// KernelArgsType is the resource type of KernelArgs.
const KernelArgsType = "KernelArgs.omni.sidero.dev"

// KernelArgs lists a machine's extra kernel arguments.
type KernelArgs = typed.Resource[protobuf.ResourceSpec[omnipb.KernelArgsSpec, *omnipb.KernelArgsSpec], kernelArgsKind]

// NewKernelArgs returns an empty KernelArgs.
func NewKernelArgs(id resource.ID) *KernelArgs {
	return build[omnipb.KernelArgsSpec, kernelArgsKind](id)
}

type kernelArgsKind struct{}

func (kernelArgsKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(KernelArgsType, DefaultNamespace)
}

// KubernetesManifestGroupType is the resource type of KubernetesManifestGroup.
const KubernetesManifestGroupType = "KubernetesManifestGroups.omni.sidero.dev"

// KubernetesManifestGroup holds manifests for a cluster.
type KubernetesManifestGroup = typed.Resource[protobuf.ResourceSpec[omnipb.KubernetesManifestGroupSpec, *omnipb.KubernetesManifestGroupSpec], kubernetesManifestGroupKind]

// NewKubernetesManifestGroup returns an empty KubernetesManifestGroup.
func NewKubernetesManifestGroup(id resource.ID) *KubernetesManifestGroup {
	return build[omnipb.KubernetesManifestGroupSpec, kubernetesManifestGroupKind](id)
}

type kubernetesManifestGroupKind struct{}

func (kubernetesManifestGroupKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(KubernetesManifestGroupType, DefaultNamespace)
}

// KubernetesHealthCheckType is the resource type of KubernetesHealthCheck.
const KubernetesHealthCheckType = "KubernetesHealthChecks.omni.sidero.dev"

// KubernetesHealthCheck holds a Job that checks a cluster.
type KubernetesHealthCheck = typed.Resource[protobuf.ResourceSpec[omnipb.KubernetesHealthCheckSpec, *omnipb.KubernetesHealthCheckSpec], kubernetesHealthCheckKind]

// NewKubernetesHealthCheck returns an empty KubernetesHealthCheck.
func NewKubernetesHealthCheck(id resource.ID) *KubernetesHealthCheck {
	return build[omnipb.KubernetesHealthCheckSpec, kubernetesHealthCheckKind](id)
}

type kubernetesHealthCheckKind struct{}

func (kubernetesHealthCheckKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(KubernetesHealthCheckType, DefaultNamespace)
}
