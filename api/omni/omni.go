// Package omni holds the resource types that cleanslate shares with omnictl.
package omni

import (
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/meta"
	"github.com/cosi-project/runtime/pkg/resource/protobuf"
	"github.com/cosi-project/runtime/pkg/resource/typed"

	"cleanslate.dev/cleanslate/api/internal/kind"
)

var definitions = []meta.ResourceDefinitionSpec{
	kind.Register(&Cluster{}),
	kind.Register(&MachineSet{}),
	kind.Register(&MachineSetNode{}),
	kind.Register(&ConfigPatch{}),
	kind.Register(&ExtensionsConfiguration{}),
	kind.Register(&KernelArgs{}),
	kind.Register(&KubernetesManifestGroup{}),
	kind.Register(&KubernetesHealthCheck{}),
	kind.Register(&ClusterMachine{}),
	kind.Register(&ClusterStatus{}),
	kind.Register(&MachineSetStatus{}),
	kind.Register(&ClusterMachineStatus{}),
	kind.Register(&MachineClass{}),
	kind.Register(&MachineLabels{}),
	kind.Register(&MachineInstallDiskConfig{}),
	kind.Register(&MachineStatus{}),
	kind.Register(&Link{}),
	kind.Register(&SysVersion{}),
	kind.Register(&Notification{}),
}

// Definitions describes every type of this package.
func Definitions() []meta.ResourceDefinitionSpec { return definitions }

// ClusterOf names the cluster that a resource is labelled with, or none.
func ClusterOf(res resource.Resource) string {
	name, _ := res.Metadata().Labels().Get(LabelCluster)

	return name
}

// IsControlPlane tells whether a set, node or cluster machine has the control plane role.
func IsControlPlane(res resource.Resource) bool {
	_, ok := res.Metadata().Labels().Get(LabelControlPlane)

	return ok
}

func build[T any, K typed.Extension, P protobuf.Spec[T]](id resource.ID) *typed.Resource[protobuf.ResourceSpec[T, P], K] {
	return typed.NewResource[protobuf.ResourceSpec[T, P], K](kind.Metadata[K](id), protobuf.NewResourceSpec(P(new(T))))
}
