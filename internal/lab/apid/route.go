package apid

import (
	"errors"
	"sync"

	"github.com/siderolabs/talos/pkg/machinery/api/common"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// route hands a call to the machines that its "node" or "nodes" metadata names.
func (s *Server) route(_ any, stream grpc.ServerStream) error {
	path, _ := grpc.MethodFromServerStream(stream)

	m, err := findMethod(path)
	if err != nil {
		return err
	}

	c := call{
		ServerStream: stream, ctx: stream.Context(), method: m, request: m.input.New().Interface(),
		send: func(reply proto.Message) error { return stream.SendMsg(reply) },
	}

	if err = stream.RecvMsg(c.request); err != nil {
		return err
	}

	node, nodes := metadata.ValueFromIncomingContext(c.ctx, "node"), metadata.ValueFromIncomingContext(c.ctx, "nodes")
	if s.config.Peer == nil && len(nodes) == 1 && s.Answers(nodes[0]) {
		nodes = nil
	}

	switch {
	case s.config.maintenance(), len(node)+len(nodes) == 0:
		return s.serve(c)
	case len(node) > 1:
		return status.Error(codes.InvalidArgument, `"node" takes one value`)
	case len(nodes) > 0 && m.service == "cosi.resource.State":
		return status.Errorf(codes.InvalidArgument, `one-2-many proxying is not supported for %s: use "node"`, path)
	case s.config.Peer == nil && (len(nodes) > 0 || !s.Answers(node[0])):
		return status.Error(codes.PermissionDenied, "no request forwarding")
	case len(nodes) > 0:
		return s.fanOut(c, nodes)
	default:
		return s.forward(c, node[0])
	}
}

func (s *Server) forward(c call, host string) error {
	if s.Answers(host) {
		return s.serve(c)
	}

	if target := s.config.Peer(host); target != nil {
		return target.serve(c)
	}

	return status.Errorf(codes.Unavailable, "no machine of this cluster answers at %q", host)
}

// fanOut puts each machine's name, and its error if any, in the metadata of its messages.
func (s *Server) fanOut(c call, hosts []string) error {
	var (
		mu     sync.Mutex
		group  sync.WaitGroup
		merged = c.method.output.New().Interface()
		unary  = merged.ProtoReflect().Descriptor().Fields().ByName("messages") != nil
		errs   = make([]error, len(hosts))
	)

	deliver := func(reply proto.Message, from *common.Metadata) error {
		mu.Lock()
		defer mu.Unlock()

		reply = proto.Clone(reply)
		stamp(reply.ProtoReflect(), from)

		if !unary {
			return c.send(reply)
		}

		proto.Merge(merged, reply)

		return nil
	}

	for i, host := range hosts {
		share := c
		share.send = func(reply proto.Message) error { return deliver(reply, &common.Metadata{Hostname: host}) }

		group.Go(func() {
			if err := s.forward(share, host); err != nil {
				errs[i] = deliver(c.method.blankReply(), &common.Metadata{Hostname: host, Error: err.Error(), Status: status.Convert(err).Proto()})
			}
		})
	}

	group.Wait()

	if err := errors.Join(errs...); err != nil || !unary {
		return err
	}

	return c.send(merged)
}
