package server

import (
	"context"

	"github.com/cosi-project/runtime/pkg/state"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/datadir"
	"cleanslate.dev/cleanslate/internal/fleet"
	"cleanslate.dev/cleanslate/internal/guard"
	"cleanslate.dev/cleanslate/internal/power"
	"cleanslate.dev/cleanslate/internal/program"
	"cleanslate.dev/cleanslate/internal/record"
	"cleanslate.dev/cleanslate/internal/store"
	"cleanslate.dev/cleanslate/internal/version"
)

// service implements pb.CleanslateServiceServer.
type service struct {
	pb.UnimplementedCleanslateServiceServer

	state    state.State
	store    *store.Store
	dir      datadir.Dir
	guard    *guard.Guard
	programs *program.Set
	signer   *record.Signer
	provider power.Provider
	setup    setup
}

func refusal(err error) error { return status.Error(codes.FailedPrecondition, err.Error()) }

func findCluster(ctx context.Context, r fleet.Reader, name string) (*omni.Cluster, error) {
	cluster, err := fleet.Find[*omni.Cluster](ctx, r, name)
	if err == nil && cluster == nil {
		return nil, status.Errorf(codes.NotFound, "cluster %q not found; see `cleanslate get clusters`", name)
	}

	return cluster, err
}

// findIncarnation waits for the secrets of a cluster that was created a moment ago.
func findIncarnation(ctx context.Context, st state.State, name string) (*pb.IncarnationSpec, error) {
	cluster, err := findCluster(ctx, st, name)
	if err != nil {
		return nil, err
	}

	if !fleet.Leaving(cluster) {
		if _, err = st.WatchFor(ctx, resources.NewIncarnation(name).Metadata(), state.WithEventTypes(state.Created, state.Updated)); err != nil {
			return nil, err
		}
	}

	incarnation, err := fleet.Lookup(ctx, st, resources.NewIncarnation, name)
	if err == nil && incarnation == nil {
		return nil, status.Errorf(codes.NotFound, "cluster %q not found; it is all but deleted", name)
	}

	return incarnation, err
}

func (s *service) GetVersion(context.Context, *pb.GetVersionRequest) (*pb.GetVersionResponse, error) {
	return &pb.GetVersionResponse{Version: version.String()}, nil
}
