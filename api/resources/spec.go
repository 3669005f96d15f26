package resources

import (
	"github.com/cosi-project/runtime/pkg/resource/protobuf"
	"go.yaml.in/yaml/v4"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// Spec makes a protobuf message the spec of a resource. Unlike COSI's own wrapper, it prints in protobuf's
// JSON mapping, where enums have names and times can be read.
type Spec[T any, P protobuf.Spec[T]] struct {
	Value P
}

// GetValue returns the message, as COSI's own wrapper does, for code that handles specs of any type.
func (s *Spec[T, P]) GetValue() proto.Message { return s.Value }

// DeepCopy implements typed.DeepCopyable.
func (s Spec[T, P]) DeepCopy() Spec[T, P] {
	clone := P(new(T))
	proto.Merge(clone, s.Value)

	return Spec[T, P]{Value: clone}
}

// Equal lets COSI skip a write that changes nothing.
func (s *Spec[T, P]) Equal(other any) bool {
	spec, ok := other.(*Spec[T, P])

	return ok && proto.Equal(s.Value, spec.Value)
}

// MarshalProto implements protobuf.ProtoMarshaler.
func (s *Spec[T, P]) MarshalProto() ([]byte, error) { return proto.Marshal(s.Value) }

// UnmarshalProto implements protobuf.ProtoUnmarshaler.
func (s *Spec[T, P]) UnmarshalProto(data []byte) error {
	s.Value = new(T)

	return proto.Unmarshal(data, s.Value)
}

// MarshalYAML implements yaml.Marshaler.
func (s *Spec[T, P]) MarshalYAML() (any, error) {
	text, err := protojson.Marshal(s.Value)
	if err != nil {
		return nil, err
	}

	var document yaml.Node

	if err = yaml.Unmarshal(text, &document); err != nil {
		return nil, err
	}

	dropJSONStyle(&document)

	return document.Content[0], nil
}

func dropJSONStyle(node *yaml.Node) {
	node.Style = 0

	for _, child := range node.Content {
		dropJSONStyle(child)
	}
}
