// Command example deletes a cluster through the API: it shows the plan, asks, starts exactly that plan, follows it and reads the report.
//
//	eval "$(cleanslate env)"
//	go run ./api/example CLUSTER
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/api/pb"
)

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	if len(os.Args) != 2 {
		return errors.New("usage: example CLUSTER")
	}

	c, err := client.New(os.Getenv("OMNI_ENDPOINT"), os.Getenv("OMNI_SERVICE_ACCOUNT_KEY"))
	if err != nil {
		return err
	}

	defer func() { _ = c.Close() }()

	request := &pb.PlanTeardownRequest{Cluster: os.Args[1]}

	planned, err := c.PlanTeardown(ctx, request)
	if err != nil {
		return err
	}

	if !confirmed(planned.Plan) {
		return errors.New("that is not its name, so nothing was changed")
	}

	// The server refuses this if the disks or volumes at stake are no longer those that were shown.
	if _, err = c.StartTeardown(ctx, &pb.StartTeardownRequest{Planned: request, PlanDigest: planned.Plan.Digest}); err != nil {
		return err
	}

	// Only a report shows that a teardown has finished, however the stream has ended.
	streamErr := follow(ctx, c, request.Cluster)

	found, err := c.GetReport(ctx, &pb.GetReportRequest{Id: planned.Plan.Teardown})
	if err != nil {
		return errors.Join(streamErr, err)
	}

	for _, machine := range found.Report.Machines {
		for _, wipe := range machine.Wipes {
			fmt.Printf("disk %q: wiped %t, record %s\n", wipe.Identity.Serial, wipe.Finished != nil, wipe.Record)
		}
	}

	return nil
}

func confirmed(plan *pb.Plan) bool {
	for _, machine := range plan.Machines {
		for _, disk := range machine.Disks {
			fmt.Printf("machine %s, disk %q: %s\n", machine.Id, disk.Identity.Serial, disk.Role)
		}
	}

	for _, volume := range plan.Volumes {
		fmt.Printf("volume %q: %s\n", volume.Claim, volume.Fate)
	}

	for _, warning := range plan.Warnings {
		fmt.Printf("warning: %q\n", warning)
	}

	fmt.Print("To delete the cluster and wipe its owned disks, type its name: ")

	var answer string

	_, err := fmt.Scanln(&answer)

	return err == nil && answer == plan.Cluster
}

func follow(ctx context.Context, c *client.Client, cluster string) error {
	stream, err := c.WatchCluster(ctx, &pb.WatchClusterRequest{Cluster: cluster})
	if err != nil {
		return err
	}

	for {
		progress, err := stream.Recv()
		if err != nil || progress.Phase == pb.ClusterPhase_CLUSTER_PHASE_GONE {
			return err
		}

		for _, task := range progress.Tasks {
			if task.Blocker != nil {
				fmt.Printf("%s waits for %q\n", task.Step, task.Blocker.WaitsFor)
			}
		}
	}
}
