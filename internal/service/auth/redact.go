package auth

import (
	"slices"

	"github.com/cosi-project/runtime/api/v1alpha1"
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/protobuf"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	protoreflect "google.golang.org/protobuf/reflect/protoreflect"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
)

// Hidden stands where a reader may not see something.
const Hidden = "(hidden from readers)"

// closed are the types that a reader cannot read at all. Served with empty bodies, they would make an exported
// template that looks whole, and that strips a cluster when it is synced.
var closed = []resource.Type{omni.ConfigPatchType, omni.KubernetesManifestGroupType, omni.KubernetesHealthCheckType, omni.KernelArgsType}

func refuseClosed(key *pb.Key, request proto.Message) error {
	if typed, ok := request.(interface{ GetType() string }); ok && slices.Contains(closed, typed.GetType()) {
		return denied(key, "reading "+typed.GetType(), operator)
	}

	return nil
}

// redacted returns a copy of a reply, less what a reader may not see, wherever in the reply that is.
func redacted(reply proto.Message) (proto.Message, error) {
	shown := proto.Clone(reply)

	return shown, redact(shown)
}

func redact(root proto.Message) error {
	return protorange.Range(root.ProtoReflect(), func(at protopath.Values) error {
		if message, ok := at.Index(-1).Value.Interface().(protoreflect.Message); ok {
			hideQuotes(message.Interface())

			return hide(message.Interface())
		}

		return nil
	})
}

func hide(message proto.Message) error {
	switch m := message.(type) {
	case *v1alpha1.Resource:
		return redactSpec(m)
	case *v1alpha1.Metadata:
		// All of it, since a hook's Job can also lie in an anchor or a comment. A plan shows the policy.
		if _, ok := m.Annotations[resources.AnnotationTeardown]; ok {
			m.Annotations[resources.AnnotationTeardown] = Hidden
		}
	case *pb.Hook:
		cover(&m.Job)
	case *pb.HookRunSpec:
		if len(m.Log) > 0 {
			m.Log = []string{Hidden}
		}
	// With these digests a reader could try guesses at a password in a patch.
	case *pb.MachineConfigSpec:
		cover(&m.Applied)
	case *pb.ManifestSyncSpec:
		cover(&m.Applied)
	case *pb.InstallationCheck:
		cover(&m.Inputs, &m.Schematic)
	case *pb.DiskBindingSpec:
		cover(&m.Declarations)
	case *pb.TemplateSyncSpec_Machine:
		cover(&m.Declarations)
	// An Image Factory gives the kernel arguments to whoever has a schematic's ID.
	case *pb.MachineSpec:
		cover(&m.Schematic)
	case *pb.TalosUpgrade:
		cover(&m.Schematic)
	}

	return nil
}

func cover(texts ...*string) {
	for _, text := range texts {
		if *text != "" {
			*text = Hidden
		}
	}
}

// redactSpec makes both forms of a spec anew. A tombstone and a bookmark have neither.
func redactSpec(wire *v1alpha1.Resource) error {
	if len(wire.GetSpec().GetProtoSpec()) == 0 {
		return nil
	}

	untyped, err := protobuf.Unmarshal(wire)
	if err != nil {
		return err
	}

	res, err := protobuf.UnmarshalResource(untyped)
	if err != nil {
		return err
	}

	spec, ok := res.Spec().(interface{ GetValue() proto.Message })
	if !ok {
		return nil // COSI's own definitions
	}

	if err = redact(spec.GetValue()); err != nil {
		return err
	}

	if untyped, err = protobuf.FromResource(res); err != nil {
		return err
	}

	shown, err := untyped.Marshal()
	wire.Spec = shown.GetSpec()

	return err
}
