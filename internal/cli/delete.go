package cli

import (
	context "context"
	"fmt"
	"slices"

	"github.com/siderolabs/gen/xslices"
	"github.com/spf13/cobra"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
)

func (a *app) deleteCluster() *cobra.Command {
	command := &cobra.Command{
		Use: "cluster NAME", Short: "Release a cluster's volumes, wipe the disks that it owns and reset its machines", Args: arguments(1, 1),
	}
	dryRun := command.Flags().Bool("dry-run", false, "show the plan, and change nothing")
	yes := command.Flags().BoolP("yes", "y", false, "do not ask")
	request := &pb.PlanTeardownRequest{}
	command.Flags().BoolVar(&request.DeleteVolumes, "run-storage-finalizers", false, `delete the claims and their volumes, as "volumes: delete" does`)
	command.Flags().BoolVar(&request.RemoveDeadWebhooks, "remove-dead-webhooks", false, `remove a webhook that blocks that, as "deadWebhooks: remove" does`)

	command.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		request.Cluster = args[0]

		planned, err := c.PlanTeardown(ctx, request)
		if err != nil {
			return err
		}

		plan := planned.Plan

		if *dryRun {
			return a.show(plan, func() {
				printPlan(a.Out, plan)
				say(a.Out, "\ndry run: nothing was changed")
			})
		}

		printPlan(a.narration(), plan)

		if err = a.confirm(ctx, *yes, fmt.Sprintf("Delete cluster %s and wipe %s? This cannot be undone.", plan.Cluster, disksToWipe(plan))); err != nil {
			return err
		}

		if _, err = c.StartTeardown(ctx, &pb.StartTeardownRequest{Planned: request, PlanDigest: plan.Digest}); err != nil {
			return err
		}

		return a.seeThrough(ctx, c, plan)
	})

	return a.withJSON(command)
}

// seeThrough follows a teardown. Only its report shows that it has finished.
func (a *app) seeThrough(ctx context.Context, c *client.Client, plan *pb.Plan) error {
	say(a.narration(), "")

	_, err := follow(ctx, c, &pb.WatchClusterResponse{Cluster: plan.Cluster, Incarnation: plan.Incarnation}, pb.ClusterPhase_CLUSTER_PHASE_GONE, a.narration())
	if ctx.Err() != nil {
		return fmt.Errorf("interrupted, but the server goes on; see `cleanslate status %s`", plan.Cluster)
	}

	if err != nil {
		return err
	}

	found, err := c.GetReport(ctx, &pb.GetReportRequest{Id: plan.Teardown})
	if err != nil {
		return fmt.Errorf("cluster %s is gone, but nothing shows that its teardown has finished: %w", plan.Cluster, bare(err))
	}

	say(a.narration(), "")

	if err = a.show(found.Report, func() { printReport(a.Out, found.Report) }); err != nil {
		return err
	}

	return checkDone(plan, found.Report)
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
