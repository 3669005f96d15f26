// Package remedy turns the commands that a way out names into calls. A blocker is stored as text, and so a user interface
// offers exactly what the command line is told.
package remedy

import (
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/infra/power"
)

// A command ends where its sentence goes on.
var command = regexp.MustCompile("cleanslate ((?:teardown|machine|disk) [^;`,]+)")

// A command that amends a teardown, up to its last argument.
var amending = regexp.MustCompile(strings.ReplaceAll(
	"cleanslate (?:teardown (?:pause|resume) ARG|teardown (?:release|skip|approve|abandon) ARG ARG|(?:disk|machine) write-off ARG)(?: --machine ARG)?",
	"ARG", "[^ ;`,]+"))

// Naming returns a blocker whose commands name a teardown or an incarnation, so that none of them can act on a later one.
func Naming(blocker *pb.Blocker, teardown string) *pb.Blocker {
	if blocker == nil || teardown == "" {
		return blocker
	}

	named := proto.CloneOf(blocker)
	named.WayOut = amending.ReplaceAllStringFunc(blocker.WayOut, func(command string) string { return command + " --teardown " + teardown })

	return named
}

// Of returns the calls that end a wait.
func Of(blocker *pb.Blocker) []*pb.Remedy {
	var all []*pb.Remedy

	for _, match := range command.FindAllStringSubmatch(blocker.GetWayOut(), -1) {
		if words := strings.Fields(match[1]); len(words) > 2 {
			all = append(all, calls(words[0]+" "+words[1], append(words[2:], ""))...)
		}
	}

	return all
}

// calls takes the arguments padded with an empty one.
func calls(name string, args []string) []*pb.Remedy {
	teardown := flag(args, "--teardown")

	amend := func(amendment *pb.Amendment) []*pb.Remedy {
		return []*pb.Remedy{{AmendTeardown: &pb.AmendTeardownRequest{Cluster: args[0], Machine: flag(args, "--machine"), Amendment: amendment, Teardown: teardown}}}
	}

	switch name {
	case "teardown resume":
		return amend(&pb.Amendment{Resume: true})
	case "teardown release":
		return amend(&pb.Amendment{Release: args[1]})
	case "teardown skip":
		return amend(&pb.Amendment{Skip: args[1]})
	case "teardown approve":
		return []*pb.Remedy{{PlanTeardown: &pb.PlanTeardownRequest{Cluster: args[0], Machine: args[1], Teardown: teardown}}}
	case "teardown abandon":
		return []*pb.Remedy{{AbandonMachine: &pb.AbandonMachineRequest{Cluster: args[0], Machine: args[1], Teardown: teardown}}}
	case "machine confirm":
		return confirmations(args[0], args[1])
	case "machine write-off":
		return []*pb.Remedy{{WriteOffDebt: &pb.WriteOffDebtRequest{Machine: args[0], Teardown: teardown}}}
	case "disk rebind":
		// The page offers the choice of a disk, which is not what this flag does.
		if args[1] == "--user-space" {
			return nil
		}

		return []*pb.Remedy{{RebindDisk: &pb.RebindDiskRequest{Id: args[0], DryRun: true}}}
	case "disk write-off":
		return []*pb.Remedy{{WriteOffDisk: &pb.WriteOffDiskRequest{Id: args[0], Teardown: teardown}}}
	case "machine add":
		// With a label or a provider ID, the address alone would not end the wait.
		if trust, takeOver := args[1] == "--trust-backup", args[1] == "--take-over"; trust || takeOver || args[1] == "" {
			return []*pb.Remedy{{AddMachine: &pb.AddMachineRequest{TrustBackup: trust, TakeOver: takeOver}}}
		}
	}

	return nil
}

func flag(args []string, name string) string {
	if i := slices.Index(args, name); i >= 0 {
		return args[i+1]
	}

	return ""
}

func confirmations(states, machine string) []*pb.Remedy {
	var all []*pb.Remedy

	for state := range strings.SplitSeq(states, "|") {
		all = append(all, &pb.Remedy{ConfirmPower: &pb.ConfirmPowerRequest{Machine: machine, State: power.Confirmable[state]}})
	}

	return all
}
