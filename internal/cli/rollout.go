package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/siderolabs/gen/xslices"
	"github.com/spf13/cobra"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/naming"
	"cleanslate.dev/cleanslate/internal/domain/rollout"
	"cleanslate.dev/cleanslate/internal/service/progress"
)

func (a *app) rollout() *cobra.Command {
	return group("rollout", "Follow and steer the changes to a cluster's machines",
		a.rolloutStatus(),
		a.steer("pause", "Send no further change; a machine that has one finishes it", &pb.SteerRolloutRequest{Pause: true}),
		a.steer("resume", "Go on after a pause", &pb.SteerRolloutRequest{Resume: true}),
		a.rolloutSkip(),
	)
}

func (a *app) steer(verb, short string, request *pb.SteerRolloutRequest) *cobra.Command {
	return &cobra.Command{Use: verb + " CLUSTER", Short: short, Args: arguments(1, 1), RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
		request.Cluster = args[0]

		_, err := c.SteerRollout(ctx, request)
		if err == nil {
			say(a.Out, "%sd the rollout of cluster %s", verb, args[0])
		}

		return err
	})}
}

func (a *app) rolloutSkip() *cobra.Command {
	return &cobra.Command{
		Use: "skip CLUSTER MACHINE STEP", Short: "Give up on the drain or the check that a machine waits for", Args: arguments(3, 3),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			step := pb.RollStep(pb.RollStep_value["ROLL_STEP_"+strings.ReplaceAll(strings.ToUpper(args[2]), "-", "_")])
			if step == pb.RollStep_ROLL_STEP_UNSPECIFIED {
				return fmt.Errorf("%q is not one of the steps checks-before, replicas, drain, node-ready, uncordon and checks-after", args[2])
			}

			machine, err := findMachine(ctx, c, args[1], args[0], naming.ToChange)
			if err != nil {
				return err
			}

			if _, err = c.SteerRollout(ctx, &pb.SteerRolloutRequest{Cluster: args[0], Machine: machine.id, Step: step}); err == nil {
				say(a.Out, "skipped the step %s of machine %s", rollout.StepName(step), machine)
			}

			return err
		}),
	}
}

func (a *app) rolloutStatus() *cobra.Command {
	command := &cobra.Command{Use: "status CLUSTER", Short: "Show which machines have yet to change; exit 0 if none but locked ones has, and else 4", Args: arguments(1, 1)}

	command.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		last, err := snapshot(ctx, c, args[0])
		if err != nil {
			return err
		}

		if last.Phase == pb.ClusterPhase_CLUSTER_PHASE_TEARING_DOWN || last.Phase == pb.ClusterPhase_CLUSTER_PHASE_GONE {
			return judgeStatus(last, nil, 0)
		}

		machines := xslices.Filter(last.Tasks, func(t *pb.Task) bool { return t.Step == progress.StepJoin })
		last.Tasks = xslices.Filter(last.Tasks, func(t *pb.Task) bool {
			return t.State != pb.TaskState_TASK_STATE_DONE && slices.Contains([]string{progress.StepJoin, progress.StepEndpoint, progress.StepKeys, progress.StepKubernetes}, t.Step)
		})

		err = a.show(last, func() {
			done, locked := xslices.Filter(machines, func(t *pb.Task) bool { return t.State == pb.TaskState_TASK_STATE_DONE }), xslices.Filter(machines, progress.IsHeldByLock)
			say(a.Out, "%d of %s of cluster %s are ready and up to date", len(done)-len(locked), count(len(machines), "machine"), last.Cluster)
			printPause(a.Out, last)

			if shown := slices.Concat(locked, last.Tasks); len(shown) > 0 {
				printTasks(a.Out, loadNamesIn(ctx, c, shown...), shown)
			}
		})
		if err != nil || len(last.Tasks) == 0 {
			return err
		}

		return stillWaiting(last.Tasks, "the rollout of cluster %s has not ended", last.Cluster)
	})

	return a.withJSON(command)
}

func printPause(w io.Writer, cluster *pb.WatchClusterResponse) {
	if pause := cluster.RolloutPause; pause != nil {
		say(w, "its rollout is paused, by %s since %s", pause.By, formatTime(pause.At, ""))
	}
}
