package server

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/cosi-project/runtime/api/v1alpha1"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/limit"
	"cleanslate.dev/cleanslate/internal/infra/runqueue"
	"cleanslate.dev/cleanslate/internal/service/auth"
	"cleanslate.dev/cleanslate/internal/state/replica"
)

const (
	// A request's size is known only once it has been read, so each key has only so many read at once.
	receivedAtOnce = 2
	// templatesInAll bounds the calls with resources that run for all keys together.
	templatesInAll = 2 * limit.TemplatesAtOnce
)

// withResources are the methods whose requests may be large, and costly to check.
var withResources = []string{
	pb.FleetService_PreviewTemplate_FullMethodName,
	v1alpha1.State_Create_FullMethodName, v1alpha1.State_Update_FullMethodName, pb.CleanslateService_CheckTemplate_FullMethodName,
	pb.CleanslateService_SyncTemplate_FullMethodName, pb.CleanslateService_ImportCluster_FullMethodName,
}

// intake bounds what the calls of one caller can take from the others, in memory and in time.
type intake struct {
	templates *semaphore.Weighted
	callers   map[string]*usage
	mu        sync.Mutex
}

// usage is what one caller has open. Its calls and watches are refused when there are too many, and wait for the rest.
type usage struct {
	calls, watches              *semaphore.Weighted
	receiving, reads, templates *semaphore.Weighted
}

func newIntake() *intake {
	return &intake{templates: semaphore.NewWeighted(templatesInAll), callers: map[string]*usage{}}
}

// usageOf counts a key together with its tokens, and those who have no key together for each method.
func (in *intake) usageOf(ctx context.Context, method string) *usage {
	in.mu.Lock()
	defer in.mu.Unlock()

	name := cmp.Or(auth.Caller(ctx), method)

	if in.callers[name] == nil {
		in.callers[name] = &usage{
			calls: semaphore.NewWeighted(limit.Calls), watches: semaphore.NewWeighted(limit.Watches), receiving: semaphore.NewWeighted(receivedAtOnce),
			reads: semaphore.NewWeighted(limit.ReadsAtOnce), templates: semaphore.NewWeighted(limit.TemplatesAtOnce),
		}
	}

	return in.callers[name]
}

// intercept is a grpc.StreamServerInterceptor for calls of every kind. It comes after the check of the signature.
func (in *intake) intercept(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, next grpc.StreamHandler) error {
	ctx, method, rule := stream.Context(), info.FullMethod, auth.RuleOf(info.FullMethod)
	// The call that pauses a teardown is counted apart, so that not even its own key's other calls hold it up.
	u := in.usageOf(ctx, method)
	if method == pb.CleanslateService_AmendTeardown_FullMethodName {
		u = in.usageOf(auth.OnBehalfOf(ctx, auth.Caller(ctx)+method), method)
	}

	open, most, kind := u.calls, limit.Calls, "calls"
	if rule.Kind == auth.Watch {
		open, most, kind = u.watches, limit.Watches, "watches"
	}

	if !open.TryAcquire(1) {
		return status.Errorf(codes.ResourceExhausted, "the key %q has %d %s open; close some, or give each client a key of its own", auth.Caller(ctx), most, kind)
	}

	defer open.Release(1)

	// Neither a probe nor a stranger may slow a teardown.
	if auth.Caller(ctx) != "" {
		runqueue.Called()
	}

	timed := &timedStream{ServerStream: stream, receiving: u.receiving, time: limit.Greeting, size: limit.SmallRequest}

	var turns []*semaphore.Weighted

	switch {
	case slices.Contains(withResources, method):
		turns, timed.receiving, timed.time, timed.size = []*semaphore.Weighted{u.templates, in.templates}, nil, limit.Upload, limit.Request
	case rule.Kind == auth.Read || rule.Role == auth.Anyone:
		turns = []*semaphore.Weighted{u.reads}
	}

	for _, turn := range turns {
		if err := turn.Acquire(ctx, 1); err != nil {
			return status.FromContextError(err).Err()
		}

		defer turn.Release(1)
	}

	return next(server, timed)
}

// timedStream gives a client a turn, and a limit of time, to send its first message.
type timedStream struct {
	grpc.ServerStream

	// receiving is nil for a call that has had its turn already.
	receiving *semaphore.Weighted
	time      time.Duration
	size      int
	begun     bool
}

// RecvMsg measures a request before it decodes it.
func (s *timedStream) RecvMsg(request any) error {
	receive := s.ServerStream.RecvMsg
	if !s.begun {
		s.begun, receive = true, s.receiveFirst
	}

	var raw emptypb.Empty

	if err := receive(&raw); err != nil {
		return err
	}

	encoded, message := raw.ProtoReflect().GetUnknown(), request.(proto.Message)

	if len(encoded) > s.size {
		return status.Errorf(codes.ResourceExhausted, "the request is larger than %d MiB", s.size>>20)
	}

	if countElements(encoded, message.ProtoReflect().Descriptor(), limit.Nesting) > limit.Elements {
		return status.Errorf(codes.ResourceExhausted, "the request has more than %d objects and list items", limit.Elements)
	}

	if err := proto.Unmarshal(encoded, message); err != nil {
		return status.Errorf(codes.InvalidArgument, "the request cannot be decoded: %v", err)
	}

	return nil
}

// receiveFirst leaves its goroutine behind when the time is up. That ends with the call, and nobody looks at the request again.
func (s *timedStream) receiveFirst(request any) error {
	ctx, cancel := context.WithTimeoutCause(s.Context(), s.time, status.Errorf(codes.DeadlineExceeded, "the request has not arrived within %s", s.time))
	defer cancel()

	if s.receiving != nil {
		if s.receiving.Acquire(ctx, 1) != nil {
			return context.Cause(ctx)
		}

		defer s.receiving.Release(1)
	}

	replica.AskForRequest(s)

	received := make(chan error, 1)

	go func() { received <- s.ServerStream.RecvMsg(request) }()

	select {
	case err := <-received:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
