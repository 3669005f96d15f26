package apid

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

var errGone = status.Error(codes.Unavailable, "the machine's API has gone away")

// call is one machine's share of an RPC. It replays the request, which routing has read already.
type call struct {
	grpc.ServerStream

	ctx      context.Context
	method   method
	request  proto.Message
	replayed bool
	send     func(proto.Message) error
}

func (c *call) Context() context.Context { return c.ctx }

func (c *call) RecvMsg(into any) error {
	message, ok := into.(proto.Message)
	if !ok || c.replayed {
		return c.ServerStream.RecvMsg(into)
	}

	c.replayed = true
	proto.Merge(message, c.request)

	return nil
}

func (c *call) SendMsg(reply any) error {
	message, ok := reply.(proto.Message)
	if !ok {
		return fmt.Errorf("the reply of %s is a %T", c.method.name, reply)
	}

	return c.send(message)
}

// serve answers a call on this machine, whichever machine it came through.
func (s *Server) serve(c call) error {
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()

	c.ctx = ctx

	i := slices.IndexFunc(s.config.Services, func(service Service) bool { return service.Desc.ServiceName == c.method.service })
	if i < 0 {
		return c.method.unimplemented()
	}

	service := s.config.Services[i]

	for _, unary := range service.Desc.Methods {
		if unary.MethodName == c.method.name {
			return s.serveUnary(&c, service, unary)
		}
	}

	for _, stream := range service.Desc.Streams {
		if stream.StreamName == c.method.name {
			return s.serveStream(&c, service, stream)
		}
	}

	return c.method.unimplemented()
}

func (s *Server) admit(c *call) error {
	switch {
	case s.ctx.Err() != nil:
		return errGone
	case s.config.Absent(c.method.name):
		return c.method.unimplemented()
	case !roles(c.ctx).IncludesAny(allowed(c.method.name)):
		return ErrNotAuthorized
	}

	return nil
}

func (s *Server) serveUnary(c *call, service Service, unary grpc.MethodDesc) error {
	var reply any = c.method.blankReply()

	err := s.config.Around(c.method.name, c.request, func() error {
		if err := s.admit(c); err != nil {
			return err
		}

		c.replayed = false

		result, err := unary.Handler(service.Impl, c.ctx, c.RecvMsg, nil)
		if err == nil {
			reply = result
		}

		return err
	})
	if err != nil {
		return err
	}

	return c.SendMsg(reply)
}

func (s *Server) serveStream(c *call, service Service, stream grpc.StreamDesc) error {
	err := s.config.Around(c.method.name, c.request, func() error {
		if err := s.admit(c); err != nil {
			return err
		}

		return stream.Handler(service.Impl, c)
	})
	if s.ctx.Err() != nil {
		return errGone
	}

	return err
}
