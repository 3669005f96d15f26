package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/protobuf"
	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/siderolabs/gen/xslices"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/naming"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/service/preflight"
	"cleanslate.dev/cleanslate/internal/service/template"
)

func (a *app) sync() *cobra.Command {
	command := &cobra.Command{Use: "sync -f FILE", Short: "Make a cluster what its template says", Args: arguments(0, 0)}
	load := withTemplate(command)
	dryRun := command.Flags().Bool("dry-run", false, "show what would change, and change nothing")
	exitCode := command.Flags().Bool("exit-code", false, "exit 2 if anything was changed, or with --dry-run would be")
	yes := command.Flags().BoolP("yes", "y", false, "do not ask before data is wiped or a machine is removed")

	command.RunE = func(_ *cobra.Command, args []string) error {
		t, err := load(usualOmniAPI)
		if err != nil {
			return err
		}

		return a.online(func(ctx context.Context, c *client.Client, _ []string) error {
			server, err := safe.StateGetByID[*omni.SysVersion](ctx, c.State, "current")
			if err == nil && server.TypedSpec().Value.BackendApiVersion != usualOmniAPI {
				t, err = load(server.TypedSpec().Value.BackendApiVersion)
			}

			if err != nil {
				return err
			}

			return a.runSync(ctx, c, t, syncOptions{dryRun: *dryRun, yes: *yes, exitCode: *exitCode})
		})(command, args)
	}

	return a.withJSON(command)
}

type syncOptions struct {
	dryRun, yes, exitCode bool
}

// end returns how a sync ends that has succeeded.
func (o syncOptions) end(checked *pb.CheckTemplateResponse) error {
	if o.exitCode && len(checked.Changes)+len(checked.WipedOnJoin) > 0 {
		return errChanged
	}

	return nil
}

func (a *app) runSync(ctx context.Context, c *client.Client, t *template.Template, o syncOptions) error {
	encoded, err := encode(t.Resources)
	if err != nil {
		return err
	}

	checked, err := c.CheckTemplate(ctx, &pb.CheckTemplateRequest{Resources: encoded})
	if err != nil {
		return err
	}

	if err = a.judge(t, checked.Findings); err != nil {
		return fmt.Errorf("%w\nnothing was changed", err)
	}

	printChanges(a.narration(), loadNames(ctx, c), checked)

	if o.dryRun {
		if err = a.show(checked, func() { say(a.Out, "dry run: nothing was changed") }); err != nil {
			return err
		}

		return o.end(checked)
	}

	request := &pb.SyncTemplateRequest{Resources: encoded, WipedOnJoin: checked.WipedOnJoin, RemovalsDigest: checked.RemovalsDigest}

	if i := slices.IndexFunc(checked.Removals, (*pb.Plan).GetNeedsApproval); i >= 0 {
		request.Approved = checked.Removals[i]
	}

	if question := question(checked); question != "" {
		if err = a.confirm(ctx, o.yes, question); err != nil {
			return err
		}
	}

	synced, err := c.SyncTemplate(ctx, request)
	if err != nil {
		return err
	}

	if preflight.Findings(synced.Findings).Failed() {
		return fmt.Errorf("%w\nnothing was changed", a.judge(t, synced.Findings))
	}

	err = a.show(checked, func() {
		if len(synced.Changes) == 0 {
			say(a.Out, "cluster %s is as its template says", t.Cluster())
		} else {
			say(a.Out, "synced; follow it with `cleanslate status %s --wait 10m`", t.Cluster())
		}
	})
	if err != nil {
		return err
	}

	return o.end(checked)
}

// question words what a sync would destroy, or nothing.
func question(checked *pb.CheckTemplateResponse) string {
	var parts []string

	if wiped := len(xslices.FlatMap(checked.WipedOnJoin, (*pb.MachinePlan).GetDisks)); wiped > 0 {
		parts = append(parts, "destroy the data on "+count(wiped, "disk")+" now")
	}

	if n := len(checked.Removals); n > 0 {
		parts = append(parts, "remove "+count(n, "machine")+" and wipe "+disksToWipe(checked.Removals...))
	}

	if len(parts) == 0 {
		return ""
	}

	return "This will " + strings.Join(parts, ", and ") + ". Go on?"
}

func encode(rendered []resource.Resource) ([][]byte, error) {
	encoded := make([][]byte, len(rendered))

	for i, res := range rendered {
		untyped, err := protobuf.FromResource(res, protobuf.WithoutYAML())
		if err != nil {
			return nil, err
		}

		wire, err := untyped.Marshal()
		if err == nil {
			encoded[i], err = proto.Marshal(wire)
		}

		if err != nil {
			return nil, err
		}
	}

	return encoded, nil
}

func printChanges(w io.Writer, names naming.Names, checked *pb.CheckTemplateResponse) {
	for _, change := range checked.Changes {
		say(w, "%s %s", change.Action, object.Name(resource.NewMetadata("", change.ResourceType, change.ResourceId, resource.VersionUndefined)))
	}

	for i, machine := range slices.Concat(checked.Bindings, checked.WipedOnJoin) {
		var rows [][]string

		for _, d := range machine.Disks {
			switch {
			case i >= len(checked.Bindings):
				rows = append(rows, diskRow("own and WIPE NOW", d))
			case d.OwnedDisk == "":
				rows = append(rows, diskRow("disown", d))
			default:
				rows = append(rows, diskRow("own", d))
			}
		}

		say(w, "disks of machine %s:", withUUID(names.Machine(machine.Id), machine.Id))
		table(w, "  ", rows...)
	}

	for _, set := range checked.WipingSets {
		say(w, "%s takes machines from a class, and this sync cannot show the disks of one that it takes later. "+
			"On such a machine, `existingData: wipe` WIPES UNASKED only a disk that its entry names by serial or wwid. "+
			"If any other declared disk holds data, the machine is held until you sync again and agree to that wipe.", set)
	}

	approved := false

	for _, plan := range checked.Removals {
		say(w, "")
		printPlan(w, names, plan)

		if plan.NeedsApproval && approved {
			say(w, "This machine will wait for `cleanslate teardown approve %s %s`.", plan.Cluster, plan.Machine)
		}

		approved = approved || plan.NeedsApproval
	}
}
