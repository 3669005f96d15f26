package server

import (
	"context"
	"time"

	"github.com/cosi-project/runtime/api/v1alpha1"
	stateserver "github.com/cosi-project/runtime/pkg/state/protobuf/server"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	_ "google.golang.org/grpc/encoding/gzip" // omnictl compresses every request
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/api/managementpb"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/service/audit"
	"cleanslate.dev/cleanslate/internal/service/auth"
)

// newGRPC returns a server without TLS, which the listener has taken off.
func newGRPC(more ...grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append(more,
		grpc.MaxRecvMsgSize(client.MaxMessageSize),
		grpc.WaitForHandlers(true),
		// omnictl pings every minute while it waits for a deletion, which the default would cut off.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 30 * time.Second, PermitWithoutStream: true}),
	)...)
}

func newAPI(s *service, keys *auth.Keyring, auditLog *audit.Log, log *zap.Logger) *grpc.Server {
	api := newGRPC(
		// The audit log sees each call of a known key, and so also those that a later link refuses.
		grpc.ChainUnaryInterceptor(leaderLost{s.store}.unary, keyless, keys.Unary, auditLog.Unary, recovery{log}.unary, auth.Unary, refuseOversized),
		grpc.ChainStreamInterceptor(leaderLost{s.store}.stream, keys.Stream, recovery{log}.stream, auth.Stream),
	)

	v1alpha1.RegisterStateServer(api, stateService{stateserver.NewState(s.guard)})
	pb.RegisterCleanslateServiceServer(api, s)
	pb.RegisterKeyServiceServer(api, keyService{keys: keys})
	pb.RegisterSessionServiceServer(api, sessionService{keys: keys})
	managementpb.RegisterManagementServiceServer(api, management{state: s.state})
	reflection.Register(api)

	return api
}

// keyless answers the two calls that need no key.
func keyless(ctx context.Context, request any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	switch info.FullMethod {
	case health.Health_Check_FullMethodName:
		return info.Server.(healthService).Check(ctx, request.(*health.HealthCheckRequest))
	case pb.SessionService_SignIn_FullMethodName:
		return info.Server.(sessionService).SignIn(ctx, request.(*pb.SignInRequest))
	default:
		return next(ctx, request)
	}
}
