package omni

import (
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/meta"
	"github.com/cosi-project/runtime/pkg/resource/protobuf"
	"github.com/cosi-project/runtime/pkg/resource/typed"

	"cleanslate.dev/cleanslate/api/internal/kind"
	"cleanslate.dev/cleanslate/api/omnipb"
)

// ClusterMachineType is the resource type of ClusterMachine.
const ClusterMachineType = "ClusterMachines.omni.sidero.dev"

// ClusterMachine exists while a machine belongs to a cluster. Only the server writes it.
type ClusterMachine = typed.Resource[protobuf.ResourceSpec[omnipb.ClusterMachineSpec, *omnipb.ClusterMachineSpec], clusterMachineKind]

// NewClusterMachine returns an empty ClusterMachine.
func NewClusterMachine(id resource.ID) *ClusterMachine {
	return build[omnipb.ClusterMachineSpec, clusterMachineKind](id)
}

type clusterMachineKind struct{}

func (clusterMachineKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(ClusterMachineType, DefaultNamespace)
}

// ClusterStatusType is the resource type of ClusterStatus.
const ClusterStatusType = "ClusterStatuses.omni.sidero.dev"

// ClusterStatus sums up a cluster. Only the server writes it.
type ClusterStatus = typed.Resource[protobuf.ResourceSpec[omnipb.ClusterStatusSpec, *omnipb.ClusterStatusSpec], clusterStatusKind]

// NewClusterStatus returns an empty ClusterStatus.
func NewClusterStatus(id resource.ID) *ClusterStatus {
	return build[omnipb.ClusterStatusSpec, clusterStatusKind](id)
}

type clusterStatusKind struct{}

func (clusterStatusKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(ClusterStatusType, DefaultNamespace, kind.Column("Ready", ".ready"), kind.Column("Total", ".machines.total"), kind.Column("Healthy", ".machines.healthy"))
}

// SysVersionType is the resource type of SysVersion.
const SysVersionType = "SysVersions.system.sidero.dev"

// SysVersion tells omnictl which API version the server speaks.
type SysVersion = typed.Resource[protobuf.ResourceSpec[omnipb.SysVersionSpec, *omnipb.SysVersionSpec], sysVersionKind]

// NewSysVersion returns an empty SysVersion.
func NewSysVersion(id resource.ID) *SysVersion {
	return build[omnipb.SysVersionSpec, sysVersionKind](id)
}

type sysVersionKind struct{}

func (sysVersionKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(SysVersionType, EphemeralNamespace)
}

// NotificationType is the resource type of Notification.
const NotificationType = "Notifications.omni.sidero.dev"

// Notification is something that omnictl prints before each command.
type Notification = typed.Resource[protobuf.ResourceSpec[omnipb.NotificationSpec, *omnipb.NotificationSpec], notificationKind]

// NewNotification returns an empty Notification.
func NewNotification(id resource.ID) *Notification {
	return build[omnipb.NotificationSpec, notificationKind](id)
}

type notificationKind struct{}

func (notificationKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(NotificationType, EphemeralNamespace, kind.Column("Title", ".title"), kind.Column("Body", ".body"))
}

// MachineSetStatusType is the resource type of MachineSetStatus.
const MachineSetStatusType = "MachineSetStatuses.omni.sidero.dev"

// MachineSetStatus sums up a set. Only the server writes it.
type MachineSetStatus = typed.Resource[protobuf.ResourceSpec[omnipb.MachineSetStatusSpec, *omnipb.MachineSetStatusSpec], machineSetStatusKind]

// NewMachineSetStatus returns an empty MachineSetStatus.
func NewMachineSetStatus(id resource.ID) *MachineSetStatus {
	return build[omnipb.MachineSetStatusSpec, machineSetStatusKind](id)
}

type machineSetStatusKind struct{}

func (machineSetStatusKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(MachineSetStatusType, DefaultNamespace, kind.Column("Ready", ".ready"), kind.Column("Total", ".machines.total"), kind.Column("Healthy", ".machines.healthy"))
}

// ClusterMachineStatusType is the resource type of ClusterMachineStatus.
const ClusterMachineStatusType = "ClusterMachineStatuses.omni.sidero.dev"

// ClusterMachineStatus sums up a member. Only the server writes it.
type ClusterMachineStatus = typed.Resource[protobuf.ResourceSpec[omnipb.ClusterMachineStatusSpec, *omnipb.ClusterMachineStatusSpec], clusterMachineStatusKind]

// NewClusterMachineStatus returns an empty ClusterMachineStatus.
func NewClusterMachineStatus(id resource.ID) *ClusterMachineStatus {
	return build[omnipb.ClusterMachineStatusSpec, clusterMachineStatusKind](id)
}

type clusterMachineStatusKind struct{}

func (clusterMachineStatusKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(ClusterMachineStatusType, DefaultNamespace, kind.Column("Ready", ".ready"), kind.Column("Stage", ".stage"))
}
