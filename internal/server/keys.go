package server

import (
	"context"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/service/auth"
)

// keyService implements pb.KeyServiceServer.
type keyService struct {
	pb.UnimplementedKeyServiceServer

	keys *auth.Keyring
}

func (s keyService) CreateKey(ctx context.Context, request *pb.CreateKeyRequest) (*pb.CreateKeyResponse, error) {
	key, err := s.keys.Add(ctx, request)

	return &pb.CreateKeyResponse{Key: key}, err
}

func (s keyService) ListKeys(context.Context, *pb.ListKeysRequest) (*pb.ListKeysResponse, error) {
	return &pb.ListKeysResponse{Keys: s.keys.List()}, nil
}

func (s keyService) RevokeKey(ctx context.Context, request *pb.RevokeKeyRequest) (*pb.RevokeKeyResponse, error) {
	return &pb.RevokeKeyResponse{}, s.keys.Revoke(ctx, request.Name)
}

// sessionService implements pb.SessionServiceServer.
type sessionService struct {
	pb.UnimplementedSessionServiceServer

	keys *auth.Keyring
}

func (s sessionService) CreateToken(ctx context.Context, request *pb.CreateTokenRequest) (*pb.CreateTokenResponse, error) {
	token, err := s.keys.NewToken(ctx, request)

	return &pb.CreateTokenResponse{Token: token}, err
}

func (s sessionService) CreateSignIn(ctx context.Context, request *pb.CreateSignInRequest) (*pb.CreateSignInResponse, error) {
	code, err := s.keys.NewSignIn(ctx, request.Token)

	return &pb.CreateSignInResponse{Code: code}, err
}

func (s sessionService) SignIn(_ context.Context, request *pb.SignInRequest) (*pb.SignInResponse, error) {
	token, err := s.keys.SignIn(request.Code)

	return &pb.SignInResponse{Token: token}, err
}

func (sessionService) GetCaller(ctx context.Context, _ *pb.GetCallerRequest) (*pb.GetCallerResponse, error) {
	return &pb.GetCallerResponse{Key: auth.CallerKey(ctx)}, nil
}
