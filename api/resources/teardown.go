package resources

import (
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/meta"
	"github.com/cosi-project/runtime/pkg/resource/typed"

	"cleanslate.dev/cleanslate/api/internal/kind"
	"cleanslate.dev/cleanslate/api/pb"
)

// TeardownRequestType is the resource type of TeardownRequest.
const TeardownRequestType = "TeardownRequests.cleanslate.dev"

// TeardownRequest is what operators asked of a teardown.
type TeardownRequest = typed.Resource[Spec[pb.TeardownRequestSpec, *pb.TeardownRequestSpec], teardownRequestKind]

// NewTeardownRequest returns an empty TeardownRequest.
func NewTeardownRequest(id resource.ID) *TeardownRequest {
	return build[pb.TeardownRequestSpec, teardownRequestKind](id)
}

type teardownRequestKind struct{}

func (teardownRequestKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(TeardownRequestType, DefaultNamespace, kind.Column("By", ".requestedBy"))
}

// TeardownType is the resource type of Teardown.
const TeardownType = "Teardowns.cleanslate.dev"

// Teardown is a teardown under way: of a cluster, or of one machine that leaves it.
type Teardown = typed.Resource[Spec[pb.TeardownSpec, *pb.TeardownSpec], teardownKind]

// NewTeardown returns an empty Teardown.
func NewTeardown(id resource.ID) *Teardown {
	return build[pb.TeardownSpec, teardownKind](id)
}

type teardownKind struct{}

func (teardownKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(TeardownType, DefaultNamespace, kind.Column("Machine", ".plan.machine"), kind.Column("Waits-For", ".blocker.waitsFor"))
}

// StorageFinalizerType is the resource type of StorageFinalizer.
const StorageFinalizerType = "StorageFinalizers.cleanslate.dev"

// StorageFinalizer is the step that releases a cluster's volumes.
type StorageFinalizer = typed.Resource[Spec[pb.StorageFinalizerSpec, *pb.StorageFinalizerSpec], storageFinalizerKind]

// NewStorageFinalizer returns an empty StorageFinalizer.
func NewStorageFinalizer(id resource.ID) *StorageFinalizer {
	return build[pb.StorageFinalizerSpec, storageFinalizerKind](id)
}

type storageFinalizerKind struct{}

func (storageFinalizerKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(StorageFinalizerType, DefaultNamespace, kind.Column("Finished", ".step.finished"), kind.Column("Waits-For", ".step.blocker.waitsFor"))
}

// HookRunType is the resource type of HookRun.
const HookRunType = "HookRuns.cleanslate.dev"

// HookRun is the step that runs a hook.
type HookRun = typed.Resource[Spec[pb.HookRunSpec, *pb.HookRunSpec], hookRunKind]

// NewHookRun returns an empty HookRun.
func NewHookRun(id resource.ID) *HookRun {
	return build[pb.HookRunSpec, hookRunKind](id)
}

type hookRunKind struct{}

func (hookRunKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(HookRunType, DefaultNamespace, kind.Column("Finished", ".step.finished"), kind.Column("Waits-For", ".step.blocker.waitsFor"))
}

// NodeStepType is the resource type of NodeStep.
const NodeStepType = "NodeSteps.cleanslate.dev"

// NodeStep is a step that cordons, drains or deletes Nodes, or takes a machine out of etcd.
type NodeStep = typed.Resource[Spec[pb.NodeStepSpec, *pb.NodeStepSpec], nodeStepKind]

// NewNodeStep returns an empty NodeStep.
func NewNodeStep(id resource.ID) *NodeStep {
	return build[pb.NodeStepSpec, nodeStepKind](id)
}

type nodeStepKind struct{}

func (nodeStepKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(NodeStepType, DefaultNamespace, kind.Column("Finished", ".step.finished"), kind.Column("Waits-For", ".step.blocker.waitsFor"))
}

// DiskReleaseType is the resource type of DiskRelease.
const DiskReleaseType = "DiskReleases.cleanslate.dev"

// DiskRelease is the step that frees a machine's owned disks.
type DiskRelease = typed.Resource[Spec[pb.DiskReleaseSpec, *pb.DiskReleaseSpec], diskReleaseKind]

// NewDiskRelease returns an empty DiskRelease.
func NewDiskRelease(id resource.ID) *DiskRelease {
	return build[pb.DiskReleaseSpec, diskReleaseKind](id)
}

type diskReleaseKind struct{}

func (diskReleaseKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(DiskReleaseType, DefaultNamespace, kind.Column("Finished", ".step.finished"), kind.Column("Waits-For", ".step.blocker.waitsFor"))
}

// DiskWipeType is the resource type of DiskWipe.
const DiskWipeType = "DiskWipes.cleanslate.dev"

// DiskWipe is the step that wipes one disk.
type DiskWipe = typed.Resource[Spec[pb.DiskWipeSpec, *pb.DiskWipeSpec], diskWipeKind]

// NewDiskWipe returns an empty DiskWipe.
func NewDiskWipe(id resource.ID) *DiskWipe {
	return build[pb.DiskWipeSpec, diskWipeKind](id)
}

type diskWipeKind struct{}

func (diskWipeKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(DiskWipeType, DefaultNamespace, kind.Column("Mechanism", ".wipe.mechanism"), kind.Column("Finished", ".step.finished"), kind.Column("Waits-For", ".step.blocker.waitsFor"))
}

// MachineResetType is the resource type of MachineReset.
const MachineResetType = "MachineResets.cleanslate.dev"

// MachineReset is the step that returns a machine to maintenance mode.
type MachineReset = typed.Resource[Spec[pb.MachineResetSpec, *pb.MachineResetSpec], machineResetKind]

// NewMachineReset returns an empty MachineReset.
func NewMachineReset(id resource.ID) *MachineReset {
	return build[pb.MachineResetSpec, machineResetKind](id)
}

type machineResetKind struct{}

func (machineResetKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(MachineResetType, DefaultNamespace, kind.Column("Finished", ".step.finished"), kind.Column("Waits-For", ".step.blocker.waitsFor"))
}

// TeardownReportType is the resource type of TeardownReport.
const TeardownReportType = "TeardownReports.cleanslate.dev"

// TeardownReport is the outcome of a teardown, and outlives the cluster.
type TeardownReport = typed.Resource[Spec[pb.TeardownReportSpec, *pb.TeardownReportSpec], teardownReportKind]

// NewTeardownReport returns an empty TeardownReport.
func NewTeardownReport(id resource.ID) *TeardownReport {
	return build[pb.TeardownReportSpec, teardownReportKind](id)
}

type teardownReportKind struct{}

func (teardownReportKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(TeardownReportType, DefaultNamespace, kind.Column("Machine", ".machine"), kind.Column("Finished", ".finished"))
}

// WipeRecordType is the resource type of WipeRecord.
const WipeRecordType = "WipeRecords.cleanslate.dev"

// WipeRecord is the signed account of one wipe, and outlives the cluster.
type WipeRecord = typed.Resource[Spec[pb.WipeRecordSpec, *pb.WipeRecordSpec], wipeRecordKind]

// NewWipeRecord returns an empty WipeRecord.
func NewWipeRecord(id resource.ID) *WipeRecord {
	return build[pb.WipeRecordSpec, wipeRecordKind](id)
}

type wipeRecordKind struct{}

func (wipeRecordKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(WipeRecordType, DefaultNamespace,
		kind.Column("Machine", ".record.wipe.machine"), kind.Column("Serial", ".record.wipe.identity.serial"),
		kind.Column("Mechanism", ".record.wipe.mechanism"), kind.Column("Finished", ".record.wipe.finished"))
}
