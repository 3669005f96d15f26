package cli

import (
	"cmp"
	context "context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	codes "google.golang.org/grpc/codes"
	status "google.golang.org/grpc/status"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/api/pb"
)

// A server that restarts in mid-watch gets this long to come back.
const restartTime = time.Minute

func (a *app) status() *cobra.Command {
	command := &cobra.Command{Use: "status CLUSTER", Short: "Show how far a cluster has come; exit 0 if it is ready", Args: arguments(1, 1)}
	wait := command.Flags().Duration("wait", 0, "follow it until it is ready, for this long at most")

	command.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		last, err := snapshot(ctx, c, args[0])

		// A cluster's debts outlive it.
		if a.format != "json" && (err == nil || status.Code(err) == codes.NotFound) {
			_, owedErr := showOwed(ctx, c, a.Out, func(o *pb.Owed) bool { return o.Debt.Cluster == args[0] })
			err = cmp.Or(err, owedErr)
		}

		if err != nil {
			return err
		}

		if *wait > 0 && last.Phase != pb.ClusterPhase_CLUSTER_PHASE_READY {
			ctx, cancel := context.WithTimeout(ctx, *wait)
			defer cancel()

			if last, err = follow(ctx, c, last, pb.ClusterPhase_CLUSTER_PHASE_READY, a.narration()); err != nil && ctx.Err() == nil {
				return err
			}
		}

		if err = a.show(last, func() { a.printStatus(last, *wait > 0) }); err != nil || last.Phase == pb.ClusterPhase_CLUSTER_PHASE_READY {
			return err
		}

		return fmt.Errorf("cluster %s is not ready: it is %s", args[0], word(last.Phase, "CLUSTER_PHASE_"))
	})

	return a.withJSON(command)
}

func (a *app) printStatus(progress *pb.WatchClusterResponse, followed bool) {
	say(a.Out, "cluster %s is %s", progress.Cluster, word(progress.Phase, "CLUSTER_PHASE_"))

	// Whoever has followed it has seen the rest.
	tasks := progress.Tasks
	if followed {
		tasks = blocked(tasks)
	}

	printTasks(a.Out, tasks)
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

// follow shows a cluster's progress until it reaches a phase or is gone, and returns the last that it saw.
func follow(ctx context.Context, c *client.Client, last *pb.WatchClusterResponse, until pb.ClusterPhase, out io.Writer) (*pb.WatchClusterResponse, error) {
	display := startDisplay(out)
	defer display.stop()

	gone := &pb.WatchClusterResponse{Cluster: last.Cluster, Incarnation: last.Incarnation, Phase: pb.ClusterPhase_CLUSTER_PHASE_GONE}

	for heard := time.Now(); ; {
		stream, err := c.WatchCluster(ctx, &pb.WatchClusterRequest{Cluster: last.Cluster})

		for err == nil {
			var next *pb.WatchClusterResponse

			if next, err = stream.Recv(); err != nil {
				break
			}

			// A cluster has no incarnation in its first and its last moment.
			gone.Incarnation = cmp.Or(gone.Incarnation, next.Incarnation)

			if next.Phase == gone.Phase || (next.Incarnation != "" && next.Incarnation != gone.Incarnation) {
				return gone, nil
			}

			last = next
			display.update(last.Tasks)

			if last.Phase == until {
				return last, nil
			}
		}

		if stream != nil {
			heard = time.Now()
		}

		switch status.Code(err) {
		case codes.NotFound:
			return gone, nil
		case codes.Unavailable:
			if time.Since(heard) < restartTime && ctx.Err() == nil {
				time.Sleep(200 * time.Millisecond)

				continue
			}
		default:
		}

		return last, err
	}
}
