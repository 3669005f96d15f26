package auth

import (
	"context"

	"github.com/cosi-project/runtime/api/v1alpha1"
	"github.com/siderolabs/go-api-signature/pkg/message"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

func (k *Keyring) verify(ctx context.Context, method string) (*account, error) {
	md, _ := metadata.FromIncomingContext(ctx)
	call := message.NewGRPC(md, method)

	signature, err := call.Signature()
	if header := md.Get("authorization"); err != nil && len(header) == 1 {
		return k.verifyToken(header[0])
	}

	if err != nil {
		return nil, status.Error(codes.Unauthenticated,
			"the call is not signed; set OMNI_SERVICE_ACCOUNT_KEY as `cleanslate env` prints it, or send a bearer token from `cleanslate token`")
	}

	signer := k.find(signature.Identity)
	if signer == nil || signature.KeyFingerprint != signer.Fingerprint {
		return nil, status.Error(codes.Unauthenticated, "this server does not know the key, or has revoked it; take its own from `cleanslate env`, or ask an admin for one")
	}

	if err = call.VerifySignature(signer.public); err != nil {
		return nil, status.Errorf(codes.Unauthenticated, "the signature is not valid (%v); check that both clocks are right", err)
	}

	return signer, signer.ended()
}

// Unary is a grpc.UnaryServerInterceptor that admits only calls with a signature or a token, and breaks one off when its key ends.
func (k *Keyring) Unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	signer, err := k.verify(ctx, info.FullMethod)
	if err != nil {
		return nil, err
	}

	ctx, leave := signer.enter(ctx)
	defer leave()

	response, err := handler(ctx, request)
	if ended := signer.ended(); err != nil && ended != nil {
		return nil, ended
	}

	return response, err
}

// Stream is the grpc.StreamServerInterceptor that goes with Unary.
func (k *Keyring) Stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	signer, err := k.verify(stream.Context(), info.FullMethod)
	if err != nil {
		return err
	}

	ctx, leave := signer.enter(stream.Context())
	defer leave()

	err = handler(server, signedStream{ServerStream: stream, ctx: ctx})

	ended := signer.ended()
	if ended == nil {
		return err
	}

	// COSI's client reopens a broken watch for a quarter of an hour, unless the last event was an error.
	if info.FullMethod == v1alpha1.State_Watch_FullMethodName {
		event := &v1alpha1.Event{EventType: v1alpha1.EventType_ERRORED, Error: new(status.Convert(ended).Message())}
		_ = stream.SendMsg(&v1alpha1.WatchResponse{Event: []*v1alpha1.Event{event}}) // the status says the same
	}

	return ended
}

// signedStream sends nothing once its key has ended.
type signedStream struct {
	grpc.ServerStream

	ctx context.Context
}

func (s signedStream) Context() context.Context { return s.ctx }

func (s signedStream) SendMsg(reply any) error {
	if err := signerOf(s.ctx).ended(); err != nil {
		return err
	}

	return s.ServerStream.SendMsg(reply)
}
