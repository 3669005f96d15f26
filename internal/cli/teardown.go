package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/naming"
)

func (a *app) teardown() *cobra.Command {
	return group("teardown", "Steer a teardown that is under way",
		a.amend("pause CLUSTER", "Stop before the next destructive step", func([]string) *pb.Amendment { return &pb.Amendment{Pause: true} }),
		a.amend("resume CLUSTER", "Go on after a pause", func([]string) *pb.Amendment { return &pb.Amendment{Resume: true} }),
		a.amend("release CLUSTER HOLD", "Release a hold", func(args []string) *pb.Amendment { return &pb.Amendment{Release: args[1]} }),
		a.amend("skip CLUSTER STEP", "Give up on a step; the report says what was left", func(args []string) *pb.Amendment { return &pb.Amendment{Skip: args[1]} }),
		a.amend("retry CLUSTER STEP", "Run a hook again that has failed", func(args []string) *pb.Amendment { return &pb.Amendment{Retry: args[1]} }),
		a.approve(), a.reject(), a.abandon(),
	)
}

// teardownFlag adds the flag that keeps a command from acting on a later teardown than the one that it is meant for.
func teardownFlag(command *cobra.Command) *string {
	return command.Flags().String("teardown", "", "fail unless this is the teardown's ID, or the incarnation of its cluster")
}

func (a *app) amend(use, short string, amendment func(args []string) *pb.Amendment) *cobra.Command {
	n := strings.Count(use, " ")
	command := &cobra.Command{Use: use, Short: short, Args: arguments(n, n)}
	name := command.Flags().String("machine", "", "only for the teardown of this leaving `MACHINE`")
	teardown := teardownFlag(command)

	command.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		request := &pb.AmendTeardownRequest{Cluster: args[0], Amendment: amendment(args), Teardown: *teardown}

		// An empty name is refused: it must not widen the command to all machines.
		if command.Flags().Changed("machine") {
			machine, err := findMachine(ctx, c, *name, args[0], naming.ToChange)
			if err != nil {
				return err
			}

			request.Machine = machine.id
		}

		amended, err := c.AmendTeardown(ctx, request)
		if err == nil {
			say(a.Out, "%s in %s", describeAmendment(amendment(args)), count(len(amended.Teardowns), "teardown"))
		}

		return err
	})

	return command
}

func (a *app) approve() *cobra.Command {
	command := &cobra.Command{
		Use: "approve CLUSTER [MACHINE]", Short: "Let a machine with owned disks leave, or be the second person to agree to a cluster's deletion", Args: arguments(1, 2),
	}
	yes := command.Flags().BoolP("yes", "y", false, "do not ask")
	teardown := teardownFlag(command)

	command.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		if len(args) == 1 {
			return a.approveDeletion(ctx, c, &pb.PlanTeardownRequest{Cluster: args[0], Teardown: *teardown}, *yes)
		}

		machine, err := findMachine(ctx, c, args[1], args[0], naming.ToChange)
		if err != nil {
			return err
		}

		request := &pb.PlanTeardownRequest{Cluster: args[0], Machine: machine.id, Teardown: *teardown}

		planned, err := c.PlanTeardown(ctx, request)
		if err != nil {
			return err
		}

		printPlan(a.Out, loadNamesIn(ctx, c, planned.Plan), planned.Plan)

		if err = a.confirm(ctx, *yes, fmt.Sprintf("Remove machine %s and wipe %s? This cannot be undone.", machine, disksToWipe(planned.Plan))); err != nil {
			return err
		}

		if _, err = c.StartTeardown(ctx, &pb.StartTeardownRequest{Planned: request, PlanDigest: planned.Plan.Digest}); err == nil {
			say(a.Out, "approved; follow it with `cleanslate status %s --wait 30m`", args[0])
		}

		return err
	})

	return command
}

// approveDeletion shows the plan as it was asked for.
func (a *app) approveDeletion(ctx context.Context, c *client.Client, request *pb.PlanTeardownRequest, yes bool) error {
	status, err := snapshot(ctx, c, request.Cluster)
	if err != nil {
		return err
	}

	asked := status.DeletionRequest
	if asked == nil {
		return fmt.Errorf("nobody has asked for the deletion of cluster %s; to approve a machine's leaving, name the machine", request.Cluster)
	}

	request.DeleteVolumes, request.RemoveDeadWebhooks = asked.DeleteVolumes, asked.RemoveDeadWebhooks

	planned, err := c.PlanTeardown(ctx, request)
	if err != nil {
		return err
	}

	plan := planned.Plan
	printDeletion(a.Out, loadNamesIn(ctx, c, plan), plan)

	if !strings.HasPrefix(plan.Digest, asked.PlanDigest) {
		return fmt.Errorf("the plan has changed since %s asked for it; have them run `cleanslate delete cluster %s` again", asked.By, plan.Cluster)
	}

	if err = a.confirm(ctx, yes, fmt.Sprintf("%s asks for this. Delete cluster %s and wipe %s? This cannot be undone.", asked.By, plan.Cluster, disksToWipe(plan))); err != nil {
		return err
	}

	if err = startTeardown(ctx, c, request, plan.Digest); err == nil {
		say(a.Out, "approved; follow it with `cleanslate status %s`, and then see `cleanslate report %[1]s`", plan.Cluster)
	}

	return err
}

func (a *app) reject() *cobra.Command {
	return &cobra.Command{
		Use: "reject CLUSTER", Short: "Drop a request to delete a cluster that waits for a second person", Args: arguments(1, 1),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			_, err := c.RejectDeletion(ctx, &pb.RejectDeletionRequest{Cluster: args[0]})
			if err == nil {
				say(a.Out, "rejected the deletion of cluster %s", args[0])
			}

			return err
		}),
	}
}

func (a *app) abandon() *cobra.Command {
	command := &cobra.Command{Use: "abandon CLUSTER MACHINE", Short: "Stop waiting for an unreachable machine; its wipe stays owed", Args: arguments(2, 2)}
	yes := command.Flags().BoolP("yes", "y", false, "do not ask")
	teardown := teardownFlag(command)

	command.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		machine, err := findMachine(ctx, c, args[1], args[0], naming.ToChange)
		if err != nil {
			return err
		}

		request := &pb.AbandonMachineRequest{Cluster: args[0], Machine: machine.id, DryRun: true, Teardown: *teardown}

		if !*yes {
			found, err := c.AbandonMachine(ctx, request)
			if err != nil {
				return err
			}

			if err = a.confirm(ctx, false, fmt.Sprintf("Go on without machine %s? When it answers again, it is wiped and reset unasked.", machine)); err != nil {
				return err
			}

			request.Teardown = found.Teardown
		}

		request.DryRun = false

		if _, err = c.AbandonMachine(ctx, request); err != nil {
			return err
		}

		say(a.Out, "abandoned machine %s; see what is owed with `cleanslate owed`", machine)

		return nil
	})

	return command
}

func describeAmendment(amendment *pb.Amendment) string {
	var done []string

	for _, part := range []struct {
		text  string
		given bool
	}{
		{"had the volumes deleted", amendment.DeleteVolumes},
		{"allowed dead webhooks to be removed", amendment.RemoveDeadWebhooks},
		{"skipped the step " + amendment.Skip, amendment.Skip != ""},
		{"retried the step " + amendment.Retry, amendment.Retry != ""},
		{"released the hold " + amendment.Release, amendment.Release != ""},
		{"paused", amendment.Pause},
		{"resumed", amendment.Resume},
		{"approved", amendment.Approve},
	} {
		if part.given {
			done = append(done, part.text)
		}
	}

	return strings.Join(done, " and ")
}
