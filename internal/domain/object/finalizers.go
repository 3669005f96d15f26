package object

// The finalizers that make a client's delete wait for the server. All but one are set on creation, so that no
// resource is ever without them.
const (
	// ChainFinalizer is on clusters, sets and cluster machines until the teardown chain lets them go.
	ChainFinalizer = "Teardown"
	// IncarnationFinalizer is on a cluster while its secrets exist.
	IncarnationFinalizer = "Incarnation"
	// MembershipFinalizer is on a node while its machine belongs to the cluster.
	MembershipFinalizer = "Membership"
	// CommittedFinalizer is put on a leaving node once it can no longer be put back.
	CommittedFinalizer = "Committed"
	// BindingFinalizer is on a cluster machine while its disks may still be bound, or wiped so that it can join.
	BindingFinalizer = "DiskBinding"
	// ConfigFinalizer is on a cluster machine while a configuration may still reach it.
	ConfigFinalizer = "MachineConfig"
)
