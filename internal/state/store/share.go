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
				if isEqual(field, before.Get(i), value.List().Get(i)) {
					value.List().Set(i, before.Get(i))
				}
			}
		case isEqual(field, was.Get(field), value):
			is.Set(field, was.Get(field))
		}

		return true
	})
}

// isEqual compares two single values of a field. For messages, proto.Equal has a fast path that Value.Equal lacks.
func isEqual(field protoreflect.FieldDescriptor, a, b protoreflect.Value) bool {
	if field.Message() == nil {
		return a.Equal(b)
	}

	return proto.Equal(a.Message().Interface(), b.Message().Interface())
}
