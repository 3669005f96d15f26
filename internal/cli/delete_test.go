package cli

import (
	"bytes"
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/api/pb"
)

// replanned is a server that starts only its present plan.
type replanned struct {
	pb.CleanslateServiceClient

	plan *pb.Plan
}

func (replanned) ListMachines(context.Context, *pb.ListMachinesRequest, ...grpc.CallOption) (*pb.ListMachinesResponse, error) {
	return &pb.ListMachinesResponse{}, nil
}

func (s replanned) PlanTeardown(context.Context, *pb.PlanTeardownRequest, ...grpc.CallOption) (*pb.PlanTeardownResponse, error) {
	return &pb.PlanTeardownResponse{Plan: s.plan}, nil
}

func (s replanned) StartTeardown(_ context.Context, request *pb.StartTeardownRequest, _ ...grpc.CallOption) (*pb.StartTeardownResponse, error) {
	if request.PlanDigest != s.plan.Digest {
		return nil, status.Error(codes.FailedPrecondition, "the plan has changed")
	}

	return &pb.StartTeardownResponse{}, nil
}

func TestOnlyYesGoesOnWithAChangedPlanAndShowsItFirst(t *testing.T) {
	for name, c := range map[string]struct {
		asked    deletion
		teardown string
		starts   bool
	}{
		"--yes":                        {deletion{yes: true}, "first", true},
		"--plan":                       {deletion{yes: true, digest: "old"}, "first", false},
		"another cluster of that name": {deletion{yes: true}, "second", false},
	} {
		var out bytes.Buffer

		a := &app{Streams: Streams{Out: &out, Err: &out}}
		server := replanned{plan: &pb.Plan{Teardown: c.teardown, Digest: "new", Storage: &pb.StoragePolicy{}}}
		shown := &pb.Plan{Teardown: "first", Digest: "old", Storage: &pb.StoragePolicy{}}

		_, err := a.start(t.Context(), &client.Client{CleanslateServiceClient: server}, shown, c.asked)

		assert.Equal(t, c.starts, err == nil, name)
		assert.Equal(t, c.starts, bytes.Contains(out.Bytes(), []byte("Plan digest: new")), name)
	}
}
