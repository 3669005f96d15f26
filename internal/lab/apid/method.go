package apid

import (
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// method is an RPC as its descriptor has it.
type method struct {
	service, name string
	input, output protoreflect.MessageType
}

func findMethod(path string) (method, error) {
	service, name, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	m := method{service: service, name: name}

	found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service + "." + name))

	descriptor, ok := found.(protoreflect.MethodDescriptor)
	if err != nil || !ok {
		return m, m.unimplemented()
	}

	if m.input, err = protoregistry.GlobalTypes.FindMessageByName(descriptor.Input().FullName()); err != nil {
		return m, err
	}

	m.output, err = protoregistry.GlobalTypes.FindMessageByName(descriptor.Output().FullName())

	return m, err
}

func (m method) unimplemented() error {
	return status.Errorf(codes.Unimplemented, "method %s of %s is not implemented", m.name, m.service)
}

// blankReply returns a reply that says nothing but success.
func (m method) blankReply() proto.Message {
	reply := m.output.New()

	if field := reply.Descriptor().Fields().ByName("messages"); field != nil && field.IsList() {
		reply.Mutable(field).List().AppendMutable()
	}

	return reply.Interface()
}

// stamp sets the metadata that tells the answers of several machines apart.
func stamp(reply protoreflect.Message, metadata *common.Metadata) {
	fields := reply.Descriptor().Fields()

	if field := fields.ByName("metadata"); field != nil && field.Message() == metadata.ProtoReflect().Descriptor() {
		reply.Set(field, protoreflect.ValueOfMessage(metadata.ProtoReflect()))
	} else if field = fields.ByName("messages"); field != nil && field.IsList() {
		for list, i := reply.Get(field).List(), 0; i < list.Len(); i++ {
			stamp(list.Get(i).Message(), metadata)
		}
	}
}
