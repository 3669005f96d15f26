package act

import (
	"context"
	"slices"
	"strings"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Writes returns a state in which each write is an act that passes a hook. An update is named for what it changes.
func Writes(st state.CoreState, hook Hook) state.State { return state.WrapCore(writes{st, hook}) }

type writes struct {
	state.CoreState

	hook Hook
}

func (w writes) do(ctx context.Context, verb string, ptr resource.Pointer, detail string, write func() error) error {
	kind, _, _ := strings.Cut(ptr.Type(), ".")

	return Do(context.WithValue(ctx, hooksKey{}, w.hook), strings.TrimSpace(verb+" "+kind+" "+detail), write)
}

func (w writes) Create(ctx context.Context, res resource.Resource, options ...state.CreateOption) error {
	return w.do(ctx, "creating", res.Metadata(), "", func() error { return w.CoreState.Create(ctx, res, options...) })
}

func (w writes) Update(ctx context.Context, res resource.Resource, options ...state.UpdateOption) error {
	old, err := w.Get(ctx, res.Metadata())
	if err != nil {
		return err
	}

	return w.do(ctx, "updating", res.Metadata(), strings.Join(changes(old, res), ","), func() error { return w.CoreState.Update(ctx, res, options...) })
}

func (w writes) Destroy(ctx context.Context, ptr resource.Pointer, options ...state.DestroyOption) error {
	return w.do(ctx, "destroying", ptr, "", func() error { return w.CoreState.Destroy(ctx, ptr, options...) })
}

func changes(old, res resource.Resource) []string {
	var names []string

	was, is := old.Metadata(), res.Metadata()

	for name, changed := range map[string]bool{
		"@phase": was.Phase() != is.Phase(), "@finalizers": !slices.Equal(*was.Finalizers(), *is.Finalizers()), "@labels": !was.Labels().Equal(*is.Labels()),
	} {
		if changed {
			names = append(names, name)
		}
	}

	type spec interface{ GetValue() proto.Message }

	if before, ok := old.Spec().(spec); ok {
		names = append(names, changedFields("", before.GetValue().ProtoReflect(), res.Spec().(spec).GetValue().ProtoReflect())...)
	}

	slices.Sort(names)

	return names
}

func changedFields(prefix string, was, is protoreflect.Message) []string {
	var names []string

	for i := range was.Descriptor().Fields().Len() {
		switch field := was.Descriptor().Fields().Get(i); {
		case was.Get(field).Equal(is.Get(field)):
		case field.Name() == "step" && field.Message() != nil:
			names = append(names, changedFields("step.", was.Get(field).Message(), is.Get(field).Message())...)
		default:
			names = append(names, prefix+string(field.Name()))
		}
	}

	return names
}
