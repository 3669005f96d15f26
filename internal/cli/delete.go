package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/siderolabs/gen/xslices"
	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/naming"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
)

// deletion is what `delete cluster` was asked for.
type deletion struct {
	request *pb.PlanTeardownRequest
	// digest is that of the plan which the user has approved, if any.
	digest                              string
	timeout                             *time.Duration
	dryRun, yes, noWait, ignoreNotFound bool
}

func (a *app) deleteCluster() *cobra.Command {
	command := &cobra.Command{
		Use: "cluster NAME", Short: "Release a cluster's volumes, wipe the disks that it owns and reset its machines", Args: arguments(1, 1),
	}
	d, flags := deletion{request: &pb.PlanTeardownRequest{}}, command.Flags()

	flags.BoolVar(&d.dryRun, "dry-run", false, "show the plan and its digest, and change nothing")
	flags.BoolVarP(&d.yes, "yes", "y", false, "do not ask")
	flags.StringVar(&d.digest, "plan", "", "the `DIGEST` that --dry-run has shown: carry out that plan without asking, and refuse any other")
	flags.BoolVar(&d.noWait, "no-wait", false, "return once the deletion has started")
	flags.BoolVar(&d.ignoreNotFound, "ignore-not-found", false, "succeed if there is no such cluster, unless its deletion left something undone")
	flags.BoolVar(&d.request.DeleteVolumes, "run-storage-finalizers", false, `delete the claims and their volumes, as "volumes: delete" does`)
	flags.BoolVar(&d.request.RemoveDeadWebhooks, "remove-dead-webhooks", false, `remove a webhook that blocks that, as "deadWebhooks: remove" does`)
	d.timeout = durationFlag(command, "timeout", 0, "stop waiting after this long, and exit 4; the deletion goes on")
	command.MarkFlagsMutuallyExclusive("no-wait", "timeout")

	command.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		if flags.Changed("plan") && d.digest == "" {
			return errors.New("--plan is empty; give it the digest that --dry-run shows")
		}

		d.request.Cluster = args[0]

		planned, err := c.PlanTeardown(ctx, d.request)
		if status.Code(err) == codes.NotFound && (d.ignoreNotFound || d.digest != "") {
			return a.alreadyGone(ctx, c, d, err)
		}

		if err != nil {
			return err
		}

		if d.dryRun {
			return a.showPlan(ctx, c, planned.Plan, d.digest)
		}

		return a.carryOut(ctx, c, planned.Plan, d)
	})

	return a.withJSON(command)
}

func (a *app) showPlan(ctx context.Context, c *client.Client, plan *pb.Plan, approved string) error {
	err := a.show(plan, func() {
		printDeletion(a.Out, loadNamesIn(ctx, c, plan), plan)
		say(a.Out, "dry run: nothing was changed")
	})
	if err != nil {
		return err
	}

	if approved != "" && approved != plan.Digest {
		return errors.New("the plan has changed since it was shown: its digest is not that of --plan")
	}

	return nil
}

func printDeletion(w io.Writer, names naming.Names, plan *pb.Plan) {
	printPlan(w, names, plan)
	say(w, "\nPlan digest: %s", plan.Digest)
}

// start shows a plan, and starts it once it is agreed to. The plan of a cluster that is still being made can change in between.
// With --yes, the new one is then shown and started, unless --plan has named the only one that may run.
func (a *app) start(ctx context.Context, c *client.Client, plan *pb.Plan, d deletion) (*pb.Plan, error) {
	const tries = 3

	for try := 1; ; try++ {
		printDeletion(a.narration(), loadNamesIn(ctx, c, plan), plan)

		question := fmt.Sprintf("Delete cluster %s and wipe %s? This cannot be undone.", plan.Cluster, disksToWipe(plan))
		if err := a.confirm(ctx, d.yes || d.digest != "", question); err != nil {
			return nil, err
		}

		// The server compares the digest, since a teardown that is under way changes its volumes itself.
		refusal := startTeardown(ctx, c, d.request, cmp.Or(d.digest, plan.Digest))
		if status.Code(refusal) != codes.FailedPrecondition || !d.yes || d.digest != "" || try == tries {
			return plan, refusal
		}

		next, err := c.PlanTeardown(ctx, d.request)
		if err != nil || next.Plan.Teardown != plan.Teardown || next.Plan.Digest == plan.Digest {
			return nil, refusal
		}

		say(a.narration(), "\nThe plan has changed before it could start.\n")

		plan = next.Plan
	}
}

// startTeardown fails for a deletion that has only been asked for.
func startTeardown(ctx context.Context, c *client.Client, planned *pb.PlanTeardownRequest, digest string) error {
	started, err := c.StartTeardown(ctx, &pb.StartTeardownRequest{Planned: planned, PlanDigest: digest})
	if request := started.GetAwaitsSecondPerson(); request != nil {
		return stillWaiting(nil, "cluster %s is NOT deleted: %s", planned.Cluster, describeRequest(planned.Cluster, request))
	}

	return err
}

func describeRequest(cluster string, request *pb.DeletionRequest) string {
	return fmt.Sprintf("%s has asked for its deletion; until %s, somebody else can run `cleanslate teardown approve %s`",
		request.By, request.At.AsTime().Add(teardown.RequestLifetime).Format(time.RFC3339), cluster)
}

func (a *app) carryOut(ctx context.Context, c *client.Client, plan *pb.Plan, d deletion) error {
	plan, err := a.start(ctx, c, plan, d)
	if err != nil {
		return err
	}

	if d.noWait {
		say(a.narration(), "\nThe deletion has started, and is NOT finished. To wait for its report, run this command without --no-wait, or see `cleanslate status %s`.", plan.Cluster)

		return a.show(plan, func() {})
	}

	if err := a.awaitGone(ctx, c, plan, *d.timeout); err != nil {
		return err
	}

	return a.showOutcome(ctx, c, plan)
}

func (a *app) awaitGone(ctx context.Context, c *client.Client, plan *pb.Plan, timeout time.Duration) error {
	say(a.narration(), "")

	following, cancel := withTimeout(ctx, timeout)
	defer cancel(nil)

	last, err := follower{client: c, out: a.narration(), until: pb.ClusterPhase_CLUSTER_PHASE_GONE}.
		follow(following, &pb.WatchClusterResponse{Cluster: plan.Cluster, Incarnation: plan.Incarnation})

	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return stillWaiting(last.Tasks, "interrupted, but the server goes on; see `cleanslate status %s`", plan.Cluster)
	case following.Err() != nil:
		printWaits(a.narration(), loadNamesIn(ctx, c, last.Tasks...), last.Tasks)

		return stillWaiting(last.Tasks, "cluster %s is not deleted after %s, and the server goes on; see `cleanslate status %[1]s`", plan.Cluster, timeout)
	default:
		return err
	}
}

// showOutcome prints a teardown's report. Only that shows that it has finished.
func (a *app) showOutcome(ctx context.Context, c *client.Client, plan *pb.Plan) error {
	found, err := c.GetReport(ctx, &pb.GetReportRequest{Id: plan.Teardown})
	if err != nil {
		return fmt.Errorf("cluster %s is gone, but nothing shows that its teardown has finished: %w", plan.Cluster, bare(err))
	}

	say(a.narration(), "")

	return a.endWith(found.Report)
}

func (a *app) endWith(report *pb.TeardownReportSpec) error {
	if err := a.show(report, func() { printReport(a.Out, report) }); err != nil {
		return err
	}

	return checkDone(report)
}

// alreadyGone ends the deletion of a cluster that does not exist. A pipeline that runs again gets the outcome that it missed.
func (a *app) alreadyGone(ctx context.Context, c *client.Client, d deletion, refusal error) error {
	cluster := d.request.Cluster

	// In its last moment, a cluster has no plan and no tasks.
	last, err := snapshot(ctx, c, cluster)
	if err != nil && status.Code(err) != codes.NotFound {
		return err
	}

	if len(last.GetTasks()) > 0 {
		return refusal
	}

	found, err := c.GetReport(ctx, &pb.GetReportRequest{Cluster: cluster})
	if err != nil && status.Code(err) != codes.NotFound {
		return err
	}

	if agreed := found.GetReport().GetRequest().GetPlanDigest(); agreed != "" && strings.HasPrefix(d.digest, agreed) {
		return a.endWith(found.Report)
	}

	if !d.ignoreNotFound {
		return refusal
	}

	owed, err := showOwed(ctx, c, a.narration(), func(o *pb.Owed) bool { return o.Debt.Cluster == cluster })
	if err != nil {
		return err
	}

	if len(owed) > 0 {
		return fmt.Errorf("%w: the wipes or the reset of %s; see `cleanslate owed`", errUndone, count(len(owed), "machine"))
	}

	if len(found.GetShortfalls()) > 0 {
		return fmt.Errorf("%w; see `cleanslate report %s`", checkDone(found.Report), cluster)
	}

	gone := &pb.WatchClusterResponse{Cluster: cluster, Phase: pb.ClusterPhase_CLUSTER_PHASE_GONE}

	return a.show(gone, func() { say(a.Out, "cluster %s does not exist, so there is nothing to delete", cluster) })
}

// disksToWipe words what some plans destroy.
func disksToWipe(plans ...*pb.Plan) string {
	machines := xslices.FlatMap(plans, (*pb.Plan).GetMachines)
	text := count(len(slices.DeleteFunc(xslices.FlatMap(machines, teardown.ToWipe), (*pb.DiskSummary).GetWrittenOff)), "disk")

	if toDelete := xslices.Filter(machines, teardown.DeletesInstance); len(toDelete) > 0 {
		text += " (and delete " + count(len(toDelete), "instance") + ")"
	}

	return text
}
