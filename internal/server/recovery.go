package server

import (
	"context"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// recovery turns a handler's panic into the failure of one call. COSI's handlers panic on some malformed requests, and
// a reader could otherwise stop the server.
type recovery struct {
	log *zap.Logger
}

func (s recovery) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (_ any, err error) {
	defer s.recoverPanic(info.FullMethod, &err)

	return handler(ctx, request)
}

func (s recovery) stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) (err error) {
	defer s.recoverPanic(info.FullMethod, &err)

	return handler(server, stream)
}

// recoverPanic logs only the stack, since what was panicked with may quote the request.
func (s recovery) recoverPanic(method string, err *error) {
	if recover() != nil {
		s.log.Error("panic", zap.String("call", method), zap.Stack("stack"))
		*err = status.Error(codes.Internal, "the server failed on this request, which may lack a field; see the server's log")
	}
}
