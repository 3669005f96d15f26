package cli

import (
	"cmp"
	"context"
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
	"cleanslate.dev/cleanslate/internal/domain/naming"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
)

func (a *app) report() *cobra.Command {
	command := &cobra.Command{Use: "report CLUSTER", Short: "Print the outcome of a cluster's latest teardown", Args: arguments(1, 1)}
	machine := command.Flags().String("machine", "", "that of this `MACHINE`'s leaving instead")

	command.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		request := &pb.GetReportRequest{Cluster: args[0]}

		if *machine != "" {
			id, err := findLeaver(ctx, c, *machine, args[0])
			if err != nil {
				return err
			}

			request.Machine = id
		}

		found, err := c.GetReport(ctx, request)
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

// namesIn returns what the machines of a report were called in their cluster.
func namesIn(report *pb.TeardownReportSpec) naming.Names {
	return naming.NamesOf(xslices.Map(report.Machines, func(m *pb.MachineReport) *pb.MachineSummary {
		return &pb.MachineSummary{Id: m.Id, Hostname: m.Hostname}
	}))
}

func printReport(w io.Writer, report *pb.TeardownReportSpec) {
	names := namesIn(report)

	finished, what := report.Finished.AsTime(), "Cluster "+report.Cluster+" was deleted"
	if report.Machine != "" {
		what = "Machine " + names.Machine(report.Machine) + " left cluster " + report.Cluster
	} else if report.Request.GetForget() {
		what = "Cluster " + report.Cluster + " was forgotten, with no machine touched,"
	}

	say(w, "%s at %s, in %s, at the request of %s", what, finished.Format(time.RFC3339),
		finished.Sub(report.Started.AsTime()).Round(100*time.Millisecond), cmp.Or(report.Request.GetRequestedBy(), "an unrecorded client"))

	for _, undone := range teardown.Shortfalls(report) {
		say(w, "  LEFT UNDONE: %s", names.In(undone))
	}

	for _, amendment := range report.Request.GetAmendments() {
		say(w, "  %s %s %s", amendment.At.AsTime().Format(time.RFC3339), amendment.By, describeAmendment(amendment))
	}

	for _, note := range report.Notes {
		say(w, "  %s", names.In(note))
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
		say(w, "\nVolumes: %s", strings.TrimPrefix(report.StorageOutcome, "volumes were "))
	}

	if len(report.Volumes) > 0 {
		printVolumes(w, report.Volumes, false)
	}

	warnings := slices.Clone(report.Warnings)

	for _, machine := range report.Machines {
		printMachineReport(w, machine)

		warnings = append(warnings, warningsOf(machine)...)
	}

	if len(report.EtcdBackups) > 0 {
		say(w, "\nBackups of etcd that remain in %s, with the cluster's Secrets", report.EtcdBackupsLocation)
		printBackups(w, "  ", report.EtcdBackups)
	}

	if report.EtcdBackupsUnknown != "" {
		warnings = append(warnings, "backups of etcd may remain: "+report.EtcdBackupsUnknown)
	}

	printWarnings(w, xslices.Map(warnings, names.In))
}

func printMachineReport(w io.Writer, machine *pb.MachineReport) {
	var rows [][]string

	for _, wipe := range slices.Concat(machine.Wipes, machine.Replaced) {
		rows = append(rows, wipeRows(wipe, disk.Describe(wipe.Identity))...)
	}

	for _, wipe := range machine.SystemWipes {
		rows = append(rows, wipeRows(wipe, "system volume "+wipe.Identity.GetPartitionLabel())...)
	}

	for _, d := range machine.Spared {
		rows = append(rows, []string{"spared", disk.Describe(d.Identity), d.Content, d.Note})
	}

	say(w, "\nMachine %s, %s: %s", withUUID(machine.Hostname, machine.Id), role(machine.ControlPlane), machine.Outcome)
	table(w, "  ", rows...)
}

func wipeRows(wipe *pb.Wipe, what string) [][]string {
	rows := [][]string{{"NOT WIPED", what, "", teardown.WhyNotWiped(wipe)}}
	if wipe.Finished != nil {
		rows[0] = []string{"wiped at " + formatTime(wipe.Finished, ""), what, "found " + wipe.Found, word(wipe.Method, "WIPE_METHOD_") + ": " + wipe.Verification}
	}

	if wipe.Record == "" {
		return rows
	}

	return append(rows, []string{"", "record " + wipe.Record})
}

// warningsOf words the data that may be left on a machine.
func warningsOf(machine *pb.MachineReport) []string {
	var (
		warnings []string
		ifAny    string
	)

	if machine.Gone != "" {
		ifAny = ", if it has outlived its machine"
	}

	for _, wipe := range slices.Concat(machine.Wipes, machine.Replaced) {
		switch which := "the disk with " + disk.Describe(wipe.Identity); {
		case wipe.Finished == nil && len(wipe.Bad) > 0:
			warnings = append(warnings, which+" may still have data in its bad sectors"+ifAny)
		case wipe.Finished == nil:
			warnings = append(warnings, which+" may still have its data"+ifAny)
		case wipe.NotRechecked > 0:
			warnings = append(warnings, "on "+which+", "+teardown.DescribeNotRechecked(wipe))
		}

		for _, unmapped := range wipe.Unmapped {
			warnings = append(warnings, fmt.Sprintf("the wipe of %s did not look into %s", wipe.OwnedDisk, unmapped))
		}
	}

	for _, wipe := range machine.SystemWipes {
		if wipe.Finished == nil {
			warnings = append(warnings, "the files of "+wipe.Identity.GetPartitionLabel()+" on machine "+machine.Id+" may still be recovered")
		}
	}

	if machine.Abandoned {
		warnings = append(warnings, "machine "+machine.Id+" gets what it is owed when it answers again; see `cleanslate owed`")
	}

	return warnings
}
