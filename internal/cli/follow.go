package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/api/pb"
)

const (
	// A server that restarts in mid-watch gets this long to come back.
	restartTime = time.Minute
	// Machines get their hostnames as they join, so the names are read again at this interval, or less often in a large fleet.
	renameTime = 5 * time.Second
	// None joins during a deletion, which each call would slow down on a busy server.
	renameTimeInDeletion = 5 * time.Minute
)

var errTimeUp = errors.New("the time is up")

// withTimeout is context.WithTimeout without a deadline, which gRPC would pass on for the server to notice first. Zero is no limit.
func withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	if timeout > 0 {
		timer := time.AfterFunc(timeout, func() { cancel(errTimeUp) })
		context.AfterFunc(ctx, func() { timer.Stop() })
	}

	return ctx, cancel
}

func snapshot(ctx context.Context, c *client.Client, cluster string) (*pb.WatchClusterResponse, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	stream, err := c.WatchCluster(ctx, &pb.WatchClusterRequest{Cluster: cluster})
	if err != nil {
		return nil, err
	}

	return stream.Recv()
}

// follower shows a cluster's progress until it reaches a phase or is gone.
type follower struct {
	client *client.Client
	out    io.Writer
	until  pb.ClusterPhase
	// onChange, if set, gets each state.
	onChange func(*pb.WatchClusterResponse)
}

// follow returns the last state that it saw, with an error too.
func (f follower) follow(ctx context.Context, last *pb.WatchClusterResponse) (*pb.WatchClusterResponse, error) {
	display := startDisplay(f.out)
	defer display.stop()

	var (
		renameAt time.Time
		named    int // how many tasks there were at the last naming
	)

	show := func(next *pb.WatchClusterResponse) {
		if began := time.Now(); began.After(renameAt) || len(next.Tasks) > 2*named {
			names := loadNamesIn(ctx, f.client, next.Tasks...)
			display.rename(names)

			renameAt, named = time.Now().Add(max(renameTime, 100*time.Since(began))), len(next.Tasks)

			if next.Phase == pb.ClusterPhase_CLUSTER_PHASE_TEARING_DOWN && len(names) > 0 {
				renameAt = time.Now().Add(renameTimeInDeletion)
			}
		}

		display.update(next.Tasks)

		if f.onChange != nil {
			f.onChange(next)
		}
	}

	for heard := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		next, err := f.watch(ctx, last, show)
		if next != last {
			last, heard = next, time.Now()
		}

		if status.Code(err) != codes.Unavailable || time.Since(heard) > restartTime || ctx.Err() != nil {
			return last, err
		}
	}
}

// watch follows one stream.
func (f follower) watch(ctx context.Context, last *pb.WatchClusterResponse, show func(*pb.WatchClusterResponse)) (*pb.WatchClusterResponse, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	stream, err := f.client.WatchCluster(ctx, &pb.WatchClusterRequest{Cluster: last.Cluster, AllowPartial: true})
	if err != nil {
		return last, err
	}

	var tasks taskList

	for {
		next, err := stream.Recv()
		if err != nil && status.Code(err) != codes.NotFound {
			return last, err
		}

		if err != nil || hasEnded(last, next) {
			return &pb.WatchClusterResponse{Cluster: last.Cluster, Incarnation: last.Incarnation, Phase: pb.ClusterPhase_CLUSTER_PHASE_GONE}, nil
		}

		next.Incarnation, next.Tasks, next.Partial = cmp.Or(next.Incarnation, last.Incarnation), tasks.apply(next), false
		last = next
		show(last)

		if last.Phase == f.until {
			return last, nil
		}
	}
}

// hasEnded tells whether the cluster is gone, or another has its name. A cluster has no incarnation in its first and its last moment.
func hasEnded(last, next *pb.WatchClusterResponse) bool {
	return next.Phase == pb.ClusterPhase_CLUSTER_PHASE_GONE || (last.Incarnation != "" && next.Incarnation != "" && next.Incarnation != last.Incarnation)
}
