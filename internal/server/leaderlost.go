package server

import (
	"context"
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/internal/state/store"
)

// leaderLost tells the callers of a leader that has lost etcd to try again, since the next one takes over.
type leaderLost struct {
	store *store.Store
}

func (l leaderLost) reword(err error) error {
	if err != nil && errors.Is(l.store.Err(), store.ErrEtcd) {
		return status.Error(codes.Unavailable, client.NoLeader)
	}

	return err
}

func (l leaderLost) unary(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	reply, err := next(ctx, request)

	return reply, l.reword(err)
}

func (l leaderLost) stream(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
	return l.reword(next(server, stream))
}
