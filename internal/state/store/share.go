package store

import (
	"github.com/cosi-project/runtime/pkg/resource"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// shareUnchanged has a new version use the old one's memory for the parts of its spec that are the same. The history may keep
// thousands of versions, most of which differ in one small field, and nobody changes a stored one.
func shareUnchanged(old, res resource.Resource) {
	type spec interface{ GetValue() proto.Message }

	next, ok := res.Spec().(spec)
	if old == nil || !ok {
		return
	}

	was, is := old.Spec().(spec).GetValue().ProtoReflect(), next.GetValue().ProtoReflect()

	is.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.IsMap() || (field.Message() == nil && field.Kind() != protoreflect.BytesKind) || !was.Has(field):
		case field.IsList():
			for before, i := was.Get(field).List(), 0; i < min(before.Len(), value.List().Len()); i++ {
				if before.Get(i).Equal(value.List().Get(i)) {
					value.List().Set(i, before.Get(i))
				}
			}
		case was.Get(field).Equal(value):
			is.Set(field, was.Get(field))
		}

		return true
	})
}
