// Package remedy turns the commands that a way out names into calls. A blocker is stored as text, and so a user interface
// offers exactly what the command line is told.
package remedy

import (
	"regexp"
	"slices"
	"strings"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/power"
)

// A command ends where its sentence goes on.
var command = regexp.MustCompile("cleanslate ((?:teardown|machine|disk) [^;`,]+)")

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
	amend := func(amendment *pb.Amendment) []*pb.Remedy {
		request := &pb.AmendTeardownRequest{Cluster: args[0], Amendment: amendment}
		if i := slices.Index(args, "--machine"); i >= 0 {
			request.Machine = args[i+1]
		}

		return []*pb.Remedy{{AmendTeardown: request}}
	}

	switch name {
	case "teardown resume":
		return amend(&pb.Amendment{Resume: true})
	case "teardown release":
		return amend(&pb.Amendment{Release: args[1]})
	case "teardown skip":
		return amend(&pb.Amendment{Skip: args[1]})
	case "teardown approve":
		return []*pb.Remedy{{PlanTeardown: &pb.PlanTeardownRequest{Cluster: args[0], Machine: args[1]}}}
	case "teardown abandon":
		return []*pb.Remedy{{AbandonMachine: &pb.AbandonMachineRequest{Cluster: args[0], Machine: args[1]}}}
	case "machine confirm":
		return confirmations(args[0], args[1])
	case "machine write-off":
		return []*pb.Remedy{{WriteOffDebt: &pb.WriteOffDebtRequest{Machine: args[0]}}}
	case "disk rebind":
		return []*pb.Remedy{{RebindDisk: &pb.RebindDiskRequest{Id: args[0], DryRun: true}}}
	case "disk write-off":
		return []*pb.Remedy{{WriteOffDisk: &pb.WriteOffDiskRequest{Id: args[0]}}}
	case "machine add":
		// With a label or a provider ID, the address alone would not end the wait.
		if trust, takeOver := args[1] == "--trust-backup", args[1] == "--take-over"; trust || takeOver || args[1] == "" {
			return []*pb.Remedy{{AddMachine: &pb.AddMachineRequest{TrustBackup: trust, TakeOver: takeOver}}}
		}
	}

	return nil
}

func confirmations(states, machine string) []*pb.Remedy {
	var all []*pb.Remedy

	for state := range strings.SplitSeq(states, "|") {
		all = append(all, &pb.Remedy{ConfirmPower: &pb.ConfirmPowerRequest{Machine: machine, State: power.Confirmable[state]}})
	}

	return all
}
