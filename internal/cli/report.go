package cli

import (
	"cmp"
	context "context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/siderolabs/gen/xslices"
	"github.com/spf13/cobra"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
)

func (a *app) report() *cobra.Command {
	command := &cobra.Command{Use: "report CLUSTER", Short: "Print the outcome of a cluster's latest teardown", Args: arguments(1, 1)}
	machine := command.Flags().String("machine", "", "that of this machine's leaving instead")

	command.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		found, err := c.GetReport(ctx, &pb.GetReportRequest{Cluster: args[0], Machine: *machine})
		if err != nil {
			return err
		}

		for _, note := range found.Notes {
			say(a.Err, "note: %s", note)
		}

		return a.show(found.Report, func() { printReport(a.Out, found.Report) })
	})

	return a.withJSON(command)
}

func printReport(w io.Writer, report *pb.TeardownReportSpec) {
	finished, what := report.Finished.AsTime(), "Cluster "+report.Cluster+" was deleted"
	if report.Machine != "" {
		what = "Machine " + report.Machine + " left cluster " + report.Cluster
	} else if report.Request.GetForget() {
		what = "Cluster " + report.Cluster + " was forgotten, with no machine touched,"
	}

	say(w, "%s at %s, in %s, at the request of %s", what, finished.Format(time.RFC3339),
		finished.Sub(report.Started.AsTime()).Round(100*time.Millisecond), cmp.Or(report.Request.GetRequestedBy(), "an unrecorded client"))

	if undone := teardown.Undone(report); len(undone) > 0 {
		say(w, "  LEFT UNDONE: %s", strings.Join(undone, ", "))
	}

	for _, amendment := range report.Request.GetAmendments() {
		say(w, "  %s %s %s", amendment.At.AsTime().Format(time.RFC3339), amendment.By, describeAmendment(amendment))
	}

	for _, note := range report.Notes {
		say(w, "  %s", note)
	}

	for _, hook := range report.Hooks {
		say(w, "\nHook %s: %s", hook.Name, hook.Step.GetOutcome())

		for _, line := range hook.Log {
			say(w, "  | %s", line)
		}
	}

	if len(report.Steps) > 0 {
		say(w, "\nKubernetes")
		table(w, "  ", xslices.Map(report.Steps, func(s *pb.NodeStepSpec) []string { return []string{s.Action, s.Step.GetOutcome()} })...)
	}

	if report.StorageOutcome != "" {
		say(w, "\nVolumes (%s)", report.StorageOutcome)
	}

	if len(report.Volumes) > 0 {
		printVolumes(w, report.Volumes, false)
	}

	warnings := report.Warnings

	for _, machine := range report.Machines {
		var (
			rows  [][]string
			ifAny string
		)

		if machine.Gone != "" {
			ifAny = ", if it has outlived its machine"
		}

		for _, wipe := range slices.Concat(machine.Wipes, machine.Replaced) {
			row := []string{"wiped (" + word(wipe.Method, "WIPE_METHOD_") + ")", disk.Describe(wipe.Identity), "found " + wipe.Found, wipe.Verification}
			if wipe.Finished == nil {
				row = []string{"NOT WIPED", disk.Describe(wipe.Identity), "", teardown.WhyNotWiped(wipe)}
				left := " still has its data"
				if len(wipe.Bad) > 0 {
					left = " may still have data in its bad sectors"
				}

				warnings = append(warnings, "the disk with "+disk.Describe(wipe.Identity)+left+ifAny)
			} else if wipe.NotRechecked > 0 {
				warnings = append(warnings, "on the disk with "+disk.Describe(wipe.Identity)+", "+teardown.DescribeNotRechecked(wipe))
			}

			if rows = append(rows, row); wipe.Record != "" {
				rows = append(rows, []string{"", "record " + wipe.Record})
			}

			for _, unmapped := range wipe.Unmapped {
				warnings = append(warnings, fmt.Sprintf("the wipe of %s did not look into %s", wipe.OwnedDisk, unmapped))
			}
		}

		for _, wipe := range machine.SystemWipes {
			label := wipe.Identity.GetPartitionLabel()

			row := []string{"wiped (" + word(wipe.Method, "WIPE_METHOD_") + ")", "system volume " + label, "found " + wipe.Found, wipe.Verification}
			if wipe.Finished == nil {
				row = []string{"NOT WIPED", "system volume " + label, "", teardown.WhyNotWiped(wipe)}
				warnings = append(warnings, "the files of "+label+" on machine "+machine.Id+" may still be recovered")
			}

			rows = append(rows, row, []string{"", "record " + wipe.Record})
		}

		if machine.Abandoned {
			warnings = append(warnings, "machine "+machine.Id+" gets what it is owed when it answers again; see `cleanslate owed`")
		}

		for _, d := range machine.Spared {
			rows = append(rows, []string{"spared", disk.Describe(d.Identity), d.Content, d.Note})
		}

		say(w, "\nMachine %s (%s): %s", machine.Id, role(machine.ControlPlane), machine.Outcome)
		table(w, "  ", rows...)
	}

	printWarnings(w, warnings)
}
