// Package object has what is the same for every resource: its spec, its phase and its finalizers.
package object

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/protobuf"
	"github.com/cosi-project/runtime/pkg/resource/typed"
	"github.com/google/uuid"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/resources"
)

// Spec returns the spec of one of our resources. For a nil resource it is nil, on which the getters still work.
func Spec[T any, P protobuf.Spec[T], K typed.Extension](res *typed.Resource[resources.Spec[T, P], K]) P {
	if res == nil {
		return nil
	}

	return res.TypedSpec().Value
}

// IsTearingDown tells whether a resource is being torn down.
func IsTearingDown(res resource.Resource) bool {
	return res.Metadata().Phase() == resource.PhaseTearingDown
}

// HasLabel tells whether a resource has a label.
func HasLabel(res resource.Resource, label string) bool {
	_, ok := res.Metadata().Labels().Get(label)

	return ok
}

// ByID indexes resources.
func ByID[R resource.Resource](items []R) map[resource.ID]R {
	index := make(map[resource.ID]R, len(items))

	for _, item := range items {
		index[item.Metadata().ID()] = item
	}

	return index
}

// Kind names a type in the default namespace.
func Kind(typ resource.Type) resource.Metadata {
	return resource.NewMetadata(omni.DefaultNamespace, typ, "", resource.VersionUndefined)
}

// Name words a resource for a message, such as "MachineSet metrics-workers".
func Name(ptr resource.Pointer) string {
	kind, _, _ := strings.Cut(ptr.Type(), ".")

	switch ptr.Type() {
	case omni.MachineSetNodeType:
		kind = "Machine"
	case omni.ConfigPatchType:
		kind = "ConfigPatch"
	case omni.MachineClassType:
		kind = "MachineClass"
	case omni.KernelArgsType, omni.MachineLabelsType:
	default:
		kind = strings.TrimSuffix(kind, "s")
	}

	return kind + " " + ptr.ID()
}

// CanonicalID puts an ID that is a UUID into lower case, in which machines are stored.
func CanonicalID(id string) string {
	if parsed, err := uuid.Parse(id); err == nil && strings.EqualFold(parsed.String(), id) {
		return parsed.String()
	}

	return id
}

func Digest(text []byte) string {
	sum := sha256.Sum256(text)

	return hex.EncodeToString(sum[:16])
}
