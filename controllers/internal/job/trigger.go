package job

import (
	"context"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/gen/xslices"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// Mapper names the keys that a changed resource concerns.
type Mapper func(context.Context, query.Reader, *resource.Metadata) ([]resource.ID, error)

// Triggers gives some types a mapper each.
type Triggers map[resource.Type]Mapper

// With adds types that share a mapper.
func (t Triggers) With(mapper Mapper, types ...resource.Type) Triggers {
	for _, typ := range types {
		t[typ] = mapper
	}

	return t
}

// On starts a set of triggers.
func On(mapper Mapper, types ...resource.Type) Triggers { return Triggers{}.With(mapper, types...) }

func label(labels *resource.Labels, key string) []resource.ID {
	if value, ok := labels.Get(key); ok {
		return []resource.ID{value}
	}

	return nil
}

// ItsMachine maps a resource to the machine that it is labelled with.
func ItsMachine(_ context.Context, _ query.Reader, md *resource.Metadata) ([]resource.ID, error) {
	return label(md.Labels(), resources.LabelMachine), nil
}

// ItsCluster maps a resource to its cluster. For a Machine, it reads the MachineSetNode.
func ItsCluster(ctx context.Context, r query.Reader, md *resource.Metadata) ([]resource.ID, error) {
	switch md.Type() {
	case omni.ClusterType:
		return []resource.ID{md.ID()}, nil
	case resources.MachineType:
		node, err := query.Find[*omni.MachineSetNode](ctx, r, md.ID())
		if node == nil {
			return nil, err
		}

		return []resource.ID{omni.ClusterOf(node)}, nil
	default:
		return label(md.Labels(), omni.LabelCluster), nil
	}
}

// ItsSteps maps a teardown's request to the teardown's steps of one type.
func ItsSteps(typ resource.Type) Mapper {
	return func(ctx context.Context, r query.Reader, md *resource.Metadata) ([]resource.ID, error) {
		return childIDs(ctx, r, query.InTeardown(md.ID()), typ)
	}
}

// OfItsCluster maps a resource, as ItsCluster does, to all that the cluster has of one type.
func OfItsCluster(typ resource.Type) Mapper {
	return func(ctx context.Context, r query.Reader, md *resource.Metadata) ([]resource.ID, error) {
		cluster, err := ItsCluster(ctx, r, md)
		if cluster == nil {
			return nil, err
		}

		return childIDs(ctx, r, query.InCluster(cluster[0]), typ)
	}
}

func childIDs(ctx context.Context, r query.Reader, scope state.ListOption, typ resource.Type) ([]resource.ID, error) {
	children, err := query.Children(ctx, r, scope, typ)

	return xslices.Map(children, func(res resource.Resource) resource.ID { return res.Metadata().ID() }), err
}

// ItsMembers maps a resource to the machines of its cluster, or to the one that a patch is for. It reads the
// MachineSetNodes.
func ItsMembers(ctx context.Context, r query.Reader, md *resource.Metadata) ([]resource.ID, error) {
	if machine := label(md.Labels(), omni.LabelClusterMachine); machine != nil {
		return machine, nil
	}

	return OfItsCluster(omni.MachineSetNodeType)(ctx, r, md)
}
