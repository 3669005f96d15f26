package template

import (
	"cmp"
	"context"
	"slices"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// Action is what a change does to its resource.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	// Restore is an update of a set or machine that is on its way out, and takes it back.
	Restore Action = "restore"
	Delete  Action = "delete"
)

// Change is one write of a sync.
type Change struct {
	Resource resource.Resource
	Action   Action
}

// Diff returns the writes that make the state hold a template's resources, of which the first is the Cluster, in
// the order in which they are to be made.
func Diff(ctx context.Context, st state.State, wanted []resource.Resource) ([]Change, error) {
	var changes []Change

	declared := map[key]bool{}

	for _, res := range wanted {
		declared[keyOf(res)] = true

		switch old, err := st.Get(ctx, res.Metadata()); {
		case state.IsNotFoundError(err):
			changes = append(changes, Change{res.DeepCopy(), Create})
		case err != nil:
			return nil, err
		case object.IsTearingDown(old):
			changes = append(changes, Change{res.DeepCopy(), Restore})
		default:
			if next := succeed(old, res); !resource.Equal(old, next) {
				changes = append(changes, Change{next, Update})
			}
		}
	}

	slices.SortStableFunc(changes, func(a, b Change) int {
		return cmp.Compare(slices.Index(clusterspec.Declared, a.Resource.Metadata().Type()), slices.Index(clusterspec.Declared, b.Resource.Metadata().Type()))
	})

	dropped, err := drops(ctx, st, wanted, declared)

	return append(changes, dropped...), err
}

// drops returns the changes to what the cluster has and the template no longer declares.
func drops(ctx context.Context, st state.State, wanted []resource.Resource, declared map[key]bool) ([]Change, error) {
	inCluster := query.InCluster(wanted[0].Metadata().ID())

	nodes, err := query.List[*omni.MachineSetNode](ctx, st, inCluster)
	if err != nil {
		return nil, err
	}

	rest, err := query.Children(ctx, st, inCluster, append([]resource.Type{omni.MachineSetType}, clusterspec.Attachments...)...)
	if err != nil {
		return nil, err
	}

	installs, err := query.List[*omni.MachineInstallDiskConfig](ctx, st)
	if err != nil {
		return nil, err
	}

	arguments, err := query.List[*omni.KernelArgs](ctx, st)
	if err != nil {
		return nil, err
	}

	unlisted := slices.DeleteFunc(slices.Clone(nodes), func(n *omni.MachineSetNode) bool { return declared[keyOf(n)] })
	members, kept := object.ByID(nodes), allocated(wanted, unlisted)

	var changes []Change

	drop := func(res resource.Resource) {
		if !declared[keyOf(res)] && !object.IsTearingDown(res) {
			changes = append(changes, Change{res, Delete})
		}
	}

	// Machines go before their patches do, or they would be reconfigured on their way out.
	for _, node := range unlisted {
		if kept[node.Metadata().ID()] == nil {
			drop(node)
		}
	}

	for _, res := range rest {
		drop(res)
	}

	for _, install := range installs {
		if declared[key{omni.MachineSetNodeType, install.Metadata().ID()}] {
			drop(install)
		}
	}

	// Like omnictl, a template lets go of kernel arguments, and never deletes them.
	for _, args := range arguments {
		if _, managed := args.Metadata().Annotations().Get(omni.AnnotationManagedByTemplate); managed && members[args.Metadata().ID()] != nil && !declared[keyOf(args)] {
			args.Metadata().Annotations().Delete(omni.AnnotationManagedByTemplate)
			changes = append(changes, Change{args, Update})
		}
	}

	return changes, nil
}

// allocated returns the nodes that a template's sets have taken from their classes, and keep.
func allocated(wanted []resource.Resource, nodes []*omni.MachineSetNode) map[resource.ID]*omni.MachineSetNode {
	var kept []*omni.MachineSetNode

	for _, res := range wanted {
		if set, ok := res.(*omni.MachineSet); ok {
			a := clusterspec.NewAllocation(set, nodes)
			kept = append(kept, a.Staying[:len(a.Staying)-len(a.Surplus())]...)
		}
	}

	return object.ByID(kept)
}

// succeed returns a resource as the next version of another. A cluster's lock is not the template's to lift, and a
// text that omnictl has compressed stays so while it is the same.
func succeed(old, res resource.Resource) resource.Resource {
	next := res.DeepCopy()
	next.Metadata().SetVersion(old.Metadata().Version())
	next.Metadata().Finalizers().Set(*old.Metadata().Finalizers())

	if value, locked := old.Metadata().Annotations().Get(omni.AnnotationClusterLocked); locked {
		next.Metadata().Annotations().Set(omni.AnnotationClusterLocked, value)
	}

	switch next := next.(type) {
	case *omni.ConfigPatch:
		if old, ok := old.(*omni.ConfigPatch); ok && old.TypedSpec().Value.Data == next.TypedSpec().Value.Data {
			next.TypedSpec().Value.CompressedData = old.TypedSpec().Value.CompressedData
		}
	case *omni.KubernetesManifestGroup:
		if old, ok := old.(*omni.KubernetesManifestGroup); ok && old.TypedSpec().Value.Data == next.TypedSpec().Value.Data {
			next.TypedSpec().Value.CompressedData = old.TypedSpec().Value.CompressedData
		}
	}

	return next
}

// Summary says what the change is to.
func (c Change) Summary() *pb.Change {
	return &pb.Change{Action: string(c.Action), ResourceType: c.Resource.Metadata().Type(), ResourceId: c.Resource.Metadata().ID()}
}

// Apply makes the write. The server destroys what is torn down.
func (c Change) Apply(ctx context.Context, st state.State) error {
	switch c.Action {
	case Create:
		return st.Create(ctx, c.Resource.DeepCopy())
	case Update, Restore:
		old, err := st.Get(ctx, c.Resource.Metadata())
		if err != nil {
			return err
		}

		return st.Update(ctx, succeed(old, c.Resource), state.WithExpectedPhaseAny())
	default:
		if _, err := st.Teardown(ctx, c.Resource.Metadata()); !state.IsNotFoundError(err) {
			return err
		}

		return nil
	}
}
