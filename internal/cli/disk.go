package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/naming"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/state/query"
)

func (a *app) diskRebind() *cobra.Command {
	request := &pb.RebindDiskRequest{DryRun: true}

	command := &cobra.Command{Use: "rebind ID", Short: "Point an owned disk at its replacement, or confirm that it is still the same", Args: arguments(1, 1)}
	command.Flags().StringVar(&request.Serial, "serial", "", "the new disk's serial")
	command.Flags().StringVar(&request.Wwid, "wwid", "", "the new disk's WWID")
	command.Flags().StringVar(&request.Path, "path", "", "the new disk's path in this boot")
	command.Flags().BoolVar(&request.UserSpace, "user-space", false, "the disk is missing because a driver such as SPDK has it; it is still wiped")
	command.Flags().BoolVar(&request.Exclusive, "exclusive", false, "no other machine uses the disk, although one reports the same WWID or content")
	command.Flags().Var((*method)(&request.Method), "method", "for a wipe that waits: go on with full, purge or best")
	yes := command.Flags().BoolP("yes", "y", false, "do not ask")

	command.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		id, err := findDisk(ctx, c, args[0], naming.ToChange)
		if err != nil {
			return err
		}

		request.Id = id

		chosen, err := c.RebindDisk(ctx, request)
		if err != nil {
			return err
		}

		if chosen.Unchanged {
			say(a.Out, "nothing was changed: %s is the disk with %s already, and no wipe waits for it", id, disk.Describe(chosen.Disk.Identity))
			say(a.Out, "To own another disk in its place, name that with --serial, --wwid or --path.")

			return nil
		}

		action := "own"

		question := "Own this disk? It is wiped whenever the other would have been: at once, if a wipe waits for it."
		if request.UserSpace {
			question = "Count this disk as present although the kernel does not show it?"
		}

		if chosen.ContentDigest != "" {
			action, question = "WIPE", "Erase this disk, with what it holds now? This cannot be undone."
		}

		table(a.Out, "", diskRow(action, chosen.Disk))

		if err = a.confirm(ctx, *yes, question); err != nil {
			return err
		}

		request.DryRun, request.Expect, request.ExpectContent = false, chosen.Disk.Identity, chosen.ContentDigest

		if _, err = c.RebindDisk(ctx, request); err == nil {
			say(a.Out, "%s is now the disk with %s", request.Id, disk.Describe(request.Expect))
		}

		return err
	})

	return command
}

func (a *app) diskWriteOff() *cobra.Command {
	command := &cobra.Command{Use: "write-off ID", Short: "Give up on wiping an owned disk, on record", Args: arguments(1, 1)}
	yes := command.Flags().BoolP("yes", "y", false, "do not ask")
	teardown, reason := teardownFlag(command), reasonFlag(command)

	command.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		id, err := findDisk(ctx, c, args[0], naming.ToChange)
		if err != nil {
			return err
		}

		shown, err := query.Find[*resources.OwnedDisk](ctx, c.State, id)
		if err != nil {
			return err
		}

		owned, request := object.Spec(shown), &pb.WriteOffDiskRequest{Id: id, Teardown: *teardown, Reason: *reason}
		if shown != nil && request.Teardown == "" {
			request.Teardown = resources.IncarnationOf(shown)
		}

		// For a disk that does not exist, the server has the words.
		if err = a.confirm(ctx, *yes || owned == nil, fmt.Sprintf("Leave the data on the disk with %s?", disk.Describe(owned.GetIdentity()))); err != nil {
			return err
		}

		if _, err = c.WriteOffDisk(ctx, request); err == nil {
			say(a.Out, "%s is written off: nothing more is done to it, and its record will say that it was not wiped", id)
		}

		return err
	})

	return command
}
