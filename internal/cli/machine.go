package cli

import (
	"cmp"
	context "context"
	"errors"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	codes "google.golang.org/grpc/codes"
	status "google.golang.org/grpc/status"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/service/connect"
)

func (a *app) machineAdd() *cobra.Command {
	var (
		pairs       []string
		instance    string
		trustBackup bool
		takeOver    bool
		yes         bool
	)

	command := a.withJSON(&cobra.Command{
		Use: "add ADDRESS...", Short: "Register machines in maintenance mode, or give a known one its new address", Args: arguments(1, -1),
		RunE: a.online(func(ctx context.Context, c *client.Client, addresses []string) error {
			labels, err := parseLabels(pairs)
			if err != nil {
				return err
			}

			if instance != "" && len(addresses) > 1 {
				return errors.New("--provider-id names one instance; give one address with it")
			}

			var failures error

			for _, address := range addresses {
				added, err := a.addMachine(ctx, c, &pb.AddMachineRequest{Address: address, ProviderId: instance, Labels: labels, TrustBackup: trustBackup, TakeOver: takeOver}, yes)

				switch status.Code(err) {
				case codes.OK:
					printWarnings(a.Err, added.Warnings)

					err = a.show(added, func() { a.printAdded(added) })
				case codes.FailedPrecondition:
					failures, err = errors.Join(failures, bare(err)), nil
				default:
				}

				if err != nil {
					return err
				}
			}

			return failures
		}),
	})
	command.Flags().StringArrayVarP(&pairs, "label", "l", nil, "KEY=VALUE, by which a class can select them")
	command.Flags().BoolVar(&trustBackup, "trust-backup", false, "after a restore: go on with what the backup has in store for them, wipes included")
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask before a machine is taken over")
	command.Flags().BoolVar(&takeOver, "take-over", false, "claim them although their mark, their STATE or their disks speak against it; wipes that they are owed go ahead")
	command.Flags().StringVar(&instance, "provider-id", "", "the cloud instance that it is, such as aws:///us-east-1a/i-0123456789abcdef0 or openstack:///UUID; or none")

	return command
}

// addMachine asks before it takes a machine over. The refusal of a plain request says what would follow from that.
func (a *app) addMachine(ctx context.Context, c *client.Client, request *pb.AddMachineRequest, yes bool) (*pb.AddMachineResponse, error) {
	if request.TakeOver && !yes {
		request.TakeOver = false

		added, err := c.AddMachine(ctx, request)
		if status.Code(err) != codes.FailedPrecondition {
			return added, err
		}

		say(a.Err, "%s", bare(err))

		if err = a.confirm(ctx, false, "Take the machine over?"); err != nil {
			return nil, err
		}

		request.TakeOver = true
	}

	return c.AddMachine(ctx, request)
}

func (a *app) printAdded(added *pb.AddMachineResponse) {
	verb, machine := "added", added.Machine
	if added.Known {
		verb = "updated"
	}

	say(a.Out, "%s %s at %s: Talos %s, %s", verb, added.Id, connect.Address(machine), machine.TalosVersion, count(len(disk.Group(machine.Disks).Hardware()), "disk"))
}

func (a *app) machineConfirm() *cobra.Command {
	command := &cobra.Command{
		Use: "confirm stopped|gone UUID", Short: "Confirm that an unreachable machine is off, so that its pods and volumes are released by force", Args: arguments(2, 2),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			state := power.Confirmable[args[0]]

			_, err := c.ConfirmPower(ctx, &pb.ConfirmPowerRequest{Machine: args[1], State: state})
			if err == nil {
				say(a.Out, "machine %s counts as %s until it answers again", object.CanonicalID(args[1]), args[0])
			}

			return err
		}),
	}
	command.Flags().BoolP("yes", "y", false, "changes nothing: the command is the confirmation, and does not ask")

	return command
}

func (a *app) machineDisks() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use: "disks UUID", Short: "List a machine's disks with their identity, content and owner", Args: arguments(1, 1),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			listed, err := c.ListDisks(ctx, &pb.ListDisksRequest{Machine: args[0]})
			if err != nil {
				return err
			}

			if listed.Stale {
				say(a.Err, "warning: the machine does not answer; these are its disks as last seen")
			}

			return a.show(listed, func() {
				rows := [][]string{{"NAME", "SERIAL", "WWID", "SIZE", "TRANSPORT", "CONTENT", "OWNER", "NOTE"}}

				for _, d := range listed.Disks {
					rows = append(rows, []string{
						diskNames(d), dash(d.Identity.Serial), dash(d.Identity.Wwid), humanize.IBytes(d.Size), dash(d.Transport), d.Content, owner(d), diskNote(d),
					})
				}

				table(a.Out, "", rows...)
			})
		}),
	})
}

func dash(text string) string { return cmp.Or(text, "-") }

func diskNames(d *pb.DiskSummary) string { return cmp.Or(strings.Join(d.Names, ","), "(missing)") }

func owner(d *pb.DiskSummary) string {
	switch d.Role {
	case pb.DiskRole_DISK_ROLE_SYSTEM:
		return "(system)"
	case pb.DiskRole_DISK_ROLE_OWNED:
		return d.Cluster + "/" + d.Entry
	default:
		return "-"
	}
}

func diskNote(d *pb.DiskSummary) string {
	if d.Weak && d.Role == pb.DiskRole_DISK_ROLE_OWNED {
		return strings.TrimSuffix("weak identity; "+d.Note, "; ")
	}

	return d.Note
}
