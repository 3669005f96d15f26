package cli

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/naming"
)

// A wait may be older than the sync or the decision that ends it. One that needs an operator gets this long to go.
const operatorTime = 15 * time.Second

var errNeedsOperator = errors.New("it needs an operator")

func (a *app) status() *cobra.Command {
	command := &cobra.Command{Use: "status CLUSTER", Short: "Show how far a cluster has come; exit 0 if it is ready, and 4 if not", Args: arguments(1, 1)}
	timeout := durationFlag(command, "wait", 0, "follow it until it is ready or needs an operator, for this long at most")

	command.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		last, err := snapshot(ctx, c, args[0])

		// A cluster's debts outlive it.
		if a.format != "json" && (err == nil || status.Code(err) == codes.NotFound) {
			if _, err := showOwed(ctx, c, a.Out, func(o *pb.Owed) bool { return o.Debt.Cluster == args[0] }); err != nil {
				return err
			}
		}

		if err != nil {
			return err
		}

		var ended error

		if *timeout > 0 && last.Phase != pb.ClusterPhase_CLUSTER_PHASE_READY {
			last, ended = a.awaitReady(ctx, c, last, *timeout)
		}

		if err = a.show(last, func() { a.printStatus(loadNamesIn(ctx, c, last.Tasks...), last, *timeout > 0) }); err != nil {
			return err
		}

		return judgeStatus(last, ended, *timeout)
	})

	return a.withJSON(command)
}

// awaitReady returns the last state that it saw and, unless the cluster is ready or gone, why it looks no further.
func (a *app) awaitReady(ctx context.Context, c *client.Client, last *pb.WatchClusterResponse, timeout time.Duration) (*pb.WatchClusterResponse, error) {
	ctx, cancel := withTimeout(ctx, timeout)
	defer cancel(nil)

	stuck, wasStuck := time.AfterFunc(math.MaxInt64, func() { cancel(errNeedsOperator) }), false
	defer stuck.Stop()

	last, err := follower{client: c, out: a.narration(), until: pb.ClusterPhase_CLUSTER_PHASE_READY, onChange: func(next *pb.WatchClusterResponse) {
		isStuck := needsOperator(next.Tasks)
		if !isStuck {
			stuck.Stop()
		} else if !wasStuck {
			stuck.Reset(operatorTime)
		}

		wasStuck = isStuck
	}}.follow(ctx, last)
	if err != nil && ctx.Err() != nil {
		return last, context.Cause(ctx)
	}

	return last, err
}

// judgeStatus turns the last state of a cluster, and the reason for which it was followed no further, into the command's end.
func judgeStatus(last *pb.WatchClusterResponse, ended error, timeout time.Duration) error {
	phase := word(last.Phase, "CLUSTER_PHASE_")

	switch {
	case last.Phase == pb.ClusterPhase_CLUSTER_PHASE_READY:
		return nil
	case last.Phase == pb.ClusterPhase_CLUSTER_PHASE_GONE:
		return notFound("cluster %s is not ready: it is gone", last.Cluster)
	case errors.Is(ended, errTimeUp):
		return stillWaiting(last.Tasks, "cluster %s is not ready after %s: it is %s", last.Cluster, timeout, phase)
	case errors.Is(ended, errNeedsOperator):
		return stillWaiting(last.Tasks, "cluster %s is not ready: it is %s, and stays so until somebody applies a remedy", last.Cluster, phase)
	case ended == nil, errors.Is(ended, context.Canceled):
		return stillWaiting(last.Tasks, "cluster %s is not ready: it is %s", last.Cluster, phase)
	default:
		return ended
	}
}

func (a *app) printStatus(names naming.Names, progress *pb.WatchClusterResponse, followed bool) {
	say(a.Out, "cluster %s is %s", progress.Cluster, word(progress.Phase, "CLUSTER_PHASE_"))
	printPause(a.Out, progress)

	if request := progress.DeletionRequest; request != nil {
		say(a.Out, "%s", describeRequest(progress.Cluster, request))
	}

	// Whoever has followed it has seen the rest.
	if followed {
		printWaits(a.Out, names, progress.Tasks)
	} else {
		printTasks(a.Out, names, progress.Tasks)
	}
}
