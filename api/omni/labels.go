package omni

// Namespaces, as omnictl knows them.
const (
	DefaultNamespace   = "default"
	EphemeralNamespace = "ephemeral"
)

// SystemPrefix starts every label and annotation that a template's author may not set.
const SystemPrefix = "omni.sidero.dev/"

// Labels that tie resources together.
const (
	LabelCluster        = SystemPrefix + "cluster"
	LabelMachineSet     = SystemPrefix + "machine-set"
	LabelClusterMachine = SystemPrefix + "cluster-machine"
	LabelControlPlane   = SystemPrefix + "role-controlplane"
	LabelWorker         = SystemPrefix + "role-worker"
	LabelSystemPatch    = SystemPrefix + "system-patch"
	// LabelAllocated is on the nodes that a set took from its class. Templates leave those alone.
	LabelAllocated = SystemPrefix + "managed-by-machine-set-node-controller"
)

// Labels that say how a machine is.
const (
	LabelArch         = SystemPrefix + "arch"
	LabelConnected    = SystemPrefix + "connected"
	LabelDisconnected = SystemPrefix + "disconnected"
)

// PlainTextKey is a gRPC metadata key. With it, a patch or manifest that omnictl sent compressed is read as its text.
const PlainTextKey = "cleanslate-plain-text"

// Annotations that omnictl sets.
const (
	AnnotationManagedByTemplate = SystemPrefix + "managed-by-cluster-templates"
	AnnotationMachineLocked     = SystemPrefix + "locked"
	AnnotationClusterLocked     = SystemPrefix + "cluster-locked"
	AnnotationName              = "name"
)
