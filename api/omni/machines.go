package omni

import (
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/meta"
	"github.com/cosi-project/runtime/pkg/resource/protobuf"
	"github.com/cosi-project/runtime/pkg/resource/typed"

	"cleanslate.dev/cleanslate/api/internal/kind"
	"cleanslate.dev/cleanslate/api/omnipb"
)

// MachineClassType is the resource type of MachineClass.
const MachineClassType = "MachineClasses.omni.sidero.dev"

// MachineClass selects, by their labels, the machines that a set may take.
type MachineClass = typed.Resource[protobuf.ResourceSpec[omnipb.MachineClassSpec, *omnipb.MachineClassSpec], machineClassKind]

// NewMachineClass returns an empty MachineClass.
func NewMachineClass(id resource.ID) *MachineClass {
	return build[omnipb.MachineClassSpec, machineClassKind](id)
}

type machineClassKind struct{}

func (machineClassKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(MachineClassType, DefaultNamespace, kind.Column("Labels", ".matchlabels"))
}

// MachineLabelsType is the resource type of MachineLabels.
const MachineLabelsType = "MachineLabels.omni.sidero.dev"

// MachineLabels has the labels of the machine whose UUID is its ID.
type MachineLabels = typed.Resource[protobuf.ResourceSpec[omnipb.MachineLabelsSpec, *omnipb.MachineLabelsSpec], machineLabelsKind]

// NewMachineLabels returns an empty MachineLabels.
func NewMachineLabels(id resource.ID) *MachineLabels {
	return build[omnipb.MachineLabelsSpec, machineLabelsKind](id)
}

type machineLabelsKind struct{}

func (machineLabelsKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(MachineLabelsType, DefaultNamespace)
}

// MachineInstallDiskConfigType is the resource type of MachineInstallDiskConfig.
const MachineInstallDiskConfigType = "MachineInstallDiskConfigs.omni.sidero.dev"

// MachineInstallDiskConfig chooses the install disk of the machine whose UUID is its ID.
type MachineInstallDiskConfig = typed.Resource[protobuf.ResourceSpec[omnipb.MachineInstallDiskConfigSpec, *omnipb.MachineInstallDiskConfigSpec], machineInstallDiskConfigKind]

// NewMachineInstallDiskConfig returns an empty MachineInstallDiskConfig.
func NewMachineInstallDiskConfig(id resource.ID) *MachineInstallDiskConfig {
	return build[omnipb.MachineInstallDiskConfigSpec, machineInstallDiskConfigKind](id)
}

type machineInstallDiskConfigKind struct{}

func (machineInstallDiskConfigKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(MachineInstallDiskConfigType, DefaultNamespace, kind.Column("Disk", ".disk"), kind.Column("Selector", ".diskselector"))
}

// MachineStatusType is the resource type of MachineStatus.
const MachineStatusType = "MachineStatuses.omni.sidero.dev"

// MachineStatus has, as labels, a machine's cluster and whether it answers. Only the server writes it.
type MachineStatus = typed.Resource[protobuf.ResourceSpec[omnipb.MachineStatusSpec, *omnipb.MachineStatusSpec], machineStatusKind]

// NewMachineStatus returns an empty MachineStatus.
func NewMachineStatus(id resource.ID) *MachineStatus {
	return build[omnipb.MachineStatusSpec, machineStatusKind](id)
}

type machineStatusKind struct{}

func (machineStatusKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(MachineStatusType, DefaultNamespace)
}

// LinkType is the resource type of Link.
const LinkType = "Links.omni.sidero.dev"

// Link exists for each machine. Deleting that of an unreachable member abandons the machine.
type Link = typed.Resource[protobuf.ResourceSpec[omnipb.LinkSpec, *omnipb.LinkSpec], linkKind]

// NewLink returns an empty Link.
func NewLink(id resource.ID) *Link {
	return build[omnipb.LinkSpec, linkKind](id)
}

type linkKind struct{}

func (linkKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(LinkType, DefaultNamespace)
}
