package resources

import (
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/meta"
	"github.com/cosi-project/runtime/pkg/resource/typed"

	"cleanslate.dev/cleanslate/api/internal/kind"
	"cleanslate.dev/cleanslate/api/pb"
)

// MachineType is the resource type of Machine.
const MachineType = "Machines.cleanslate.dev"

// Machine is a registered machine, by its UUID.
type Machine = typed.Resource[Spec[pb.MachineSpec, *pb.MachineSpec], machineKind]

// NewMachine returns an empty Machine.
func NewMachine(id resource.ID) *Machine {
	return build[pb.MachineSpec, machineKind](id)
}

type machineKind struct{}

func (machineKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(MachineType, DefaultNamespace, kind.Column("Mode", ".mode"), kind.Column("Power", ".power.state"),
		kind.Column("Address", ".maintenanceAddress"), kind.Column("Configured-At", ".configuredAddress"), kind.Column("Talos", ".talosVersion"), kind.Column("Stage", ".stage"))
}

// IncarnationType is the resource type of Incarnation.
const IncarnationType = "Incarnations.cleanslate.dev"

// Incarnation is the cluster instance that has a name at present.
type Incarnation = typed.Resource[Spec[pb.IncarnationSpec, *pb.IncarnationSpec], incarnationKind]

// NewIncarnation returns an empty Incarnation.
func NewIncarnation(id resource.ID) *Incarnation {
	return build[pb.IncarnationSpec, incarnationKind](id)
}

type incarnationKind struct{}

func (incarnationKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(IncarnationType, DefaultNamespace, kind.Column("Incarnation", ".id"), kind.Column("Endpoint", ".endpoint"), kind.Column("Bootstrapped", ".bootstrapped"))
}

// ClusterSecretType is the resource type of ClusterSecret.
const ClusterSecretType = "ClusterSecrets.cleanslate.dev"

// ClusterSecret holds an incarnation's keys. The API does not serve it.
type ClusterSecret = typed.Resource[Spec[pb.ClusterSecretSpec, *pb.ClusterSecretSpec], clusterSecretKind]

// NewClusterSecret returns an empty ClusterSecret.
func NewClusterSecret(id resource.ID) *ClusterSecret {
	return build[pb.ClusterSecretSpec, clusterSecretKind](id)
}

type clusterSecretKind struct{}

func (clusterSecretKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(ClusterSecretType, SecretNamespace)
}

// TemplateSyncType is the resource type of TemplateSync.
const TemplateSyncType = "TemplateSyncs.cleanslate.dev"

// TemplateSync is the latest sync of a whole template for a cluster.
type TemplateSync = typed.Resource[Spec[pb.TemplateSyncSpec, *pb.TemplateSyncSpec], templateSyncKind]

// NewTemplateSync returns an empty TemplateSync.
func NewTemplateSync(id resource.ID) *TemplateSync {
	return build[pb.TemplateSyncSpec, templateSyncKind](id)
}

type templateSyncKind struct{}

func (templateSyncKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(TemplateSyncType, DefaultNamespace, kind.Column("By", ".by"), kind.Column("Open", ".open"))
}

// DiskBindingType is the resource type of DiskBinding.
const DiskBindingType = "DiskBindings.cleanslate.dev"

// DiskBinding is the outcome of a machine's disk declarations.
type DiskBinding = typed.Resource[Spec[pb.DiskBindingSpec, *pb.DiskBindingSpec], diskBindingKind]

// NewDiskBinding returns an empty DiskBinding.
func NewDiskBinding(id resource.ID) *DiskBinding {
	return build[pb.DiskBindingSpec, diskBindingKind](id)
}

type diskBindingKind struct{}

func (diskBindingKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(DiskBindingType, DefaultNamespace, kind.Column("Phase", ".phase"), kind.Column("Waits-For", ".blocker.waitsFor"))
}

// OwnedDiskType is the resource type of OwnedDisk.
const OwnedDiskType = "OwnedDisks.cleanslate.dev"

// OwnedDisk is a disk that a cluster owns.
type OwnedDisk = typed.Resource[Spec[pb.OwnedDiskSpec, *pb.OwnedDiskSpec], ownedDiskKind]

// NewOwnedDisk returns an empty OwnedDisk.
func NewOwnedDisk(id resource.ID) *OwnedDisk {
	return build[pb.OwnedDiskSpec, ownedDiskKind](id)
}

type ownedDiskKind struct{}

func (ownedDiskKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(OwnedDiskType, DefaultNamespace, kind.Column("Serial", ".identity.serial"), kind.Column("WWID", ".identity.wwid"), kind.Column("Disk-Size", ".identity.size"), kind.Column("Partition-Size", ".identity.partitionSize"), kind.Column("Wipe", ".wipe"))
}

// MachineConfigType is the resource type of MachineConfig.
const MachineConfigType = "MachineConfigs.cleanslate.dev"

// MachineConfig says how far a machine's Talos configuration has come.
type MachineConfig = typed.Resource[Spec[pb.MachineConfigSpec, *pb.MachineConfigSpec], machineConfigKind]

// NewMachineConfig returns an empty MachineConfig.
func NewMachineConfig(id resource.ID) *MachineConfig {
	return build[pb.MachineConfigSpec, machineConfigKind](id)
}

type machineConfigKind struct{}

func (machineConfigKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(MachineConfigType, DefaultNamespace, kind.Column("Joined", ".joined"), kind.Column("Waits-For", ".blocker.waitsFor"))
}
