package cli

import (
	context "context"
	"fmt"
	"slices"
	"strings"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/meta"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/spf13/cobra"
	"google.golang.org/grpc/metadata"
	"k8s.io/apimachinery/pkg/labels"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/yamldoc"
	"cleanslate.dev/cleanslate/internal/state/query"
)

func (a *app) get() *cobra.Command {
	return a.withFormats(&cobra.Command{
		Use: "get TYPE [ID]", Short: "Print resources; `get resourcedefinitions` lists the types", Args: arguments(1, 2),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			definition, err := findType(ctx, c.State, args[0])
			if err != nil {
				return err
			}

			items, err := fetch(withPlainText(ctx), c.State, definition, args[1:])
			if err != nil {
				return err
			}

			if a.format == "table" {
				return a.printTable(definition, items)
			}

			return a.printResources(items, len(args) > 1)
		}),
	}, "table", "yaml", "json")
}

func withPlainText(ctx context.Context) context.Context {
	return metadata.AppendToOutgoingContext(ctx, omni.PlainTextKey, "true")
}

func findType(ctx context.Context, st state.State, name string) (*meta.ResourceDefinitionSpec, error) {
	definitions, err := query.List[*meta.ResourceDefinition](ctx, st)
	if err != nil {
		return nil, err
	}

	var names, matches []string

	var found *meta.ResourceDefinitionSpec

	for _, definition := range definitions {
		spec := definition.TypedSpec()
		short, _, _ := strings.Cut(definition.Metadata().ID(), ".")
		names = append(names, short)

		if slices.ContainsFunc(append(spec.AllAliases, spec.Type), func(alias string) bool { return strings.EqualFold(alias, name) }) {
			found, matches = spec, append(matches, short)
		}
	}

	switch len(matches) {
	case 0:
		return nil, fmt.Errorf("type %q not found; there are %s", name, strings.Join(names, ", "))
	case 1:
		return found, nil
	default:
		return nil, fmt.Errorf("type %q is ambiguous; say %s", name, strings.Join(matches, " or "))
	}
}

func fetch(ctx context.Context, st state.State, definition *meta.ResourceDefinitionSpec, id []string) ([]resource.Resource, error) {
	if len(id) == 0 {
		list, err := st.List(ctx, resource.NewMetadata(definition.DefaultNamespace, definition.Type, "", resource.VersionUndefined))

		return list.Items, err
	}

	ptr := resource.NewMetadata(definition.DefaultNamespace, definition.Type, object.CanonicalID(id[0]), resource.VersionUndefined)

	res, err := st.Get(ctx, ptr)
	if state.IsNotFoundError(err) {
		return nil, fmt.Errorf("%s %q not found", definition.DisplayType, id[0])
	}

	return []resource.Resource{res}, err
}

func (a *app) printTable(definition *meta.ResourceDefinitionSpec, items []resource.Resource) error {
	rows := [][]string{{"ID", "CLUSTER", "PHASE"}}

	for _, column := range definition.PrintColumns {
		rows[0] = append(rows[0], strings.ToUpper(column.Name))
	}

	if definition.Type == omni.MachineLabelsType {
		rows[0] = append(rows[0], "LABELS")
	}

	for _, res := range items {
		text, err := resourceYAML(res)
		if err != nil {
			return err
		}

		documents, err := yamldoc.Parse([]byte(text))
		if err != nil {
			return err
		}

		row := []string{res.Metadata().ID(), omni.ClusterOf(res), res.Metadata().Phase().String()}

		for _, column := range definition.PrintColumns {
			row = append(row, cell(documents[0].Path("spec"+strings.Trim(column.JSONPath, "{}"))))
		}

		if definition.Type == omni.MachineLabelsType {
			row = append(row, labels.Set(res.Metadata().Labels().Raw()).String())
		}

		rows = append(rows, row)
	}

	// Most types have no use for these two columns.
	for _, column := range []struct {
		index int
		usual string
	}{{2, resource.PhaseRunning.String()}, {1, ""}} {
		if !slices.ContainsFunc(rows[1:], func(row []string) bool { return row[column.index] != column.usual }) {
			for i := range rows {
				rows[i] = slices.Delete(rows[i], column.index, column.index+1)
			}
		}
	}

	table(a.Out, "", rows...)

	return nil
}

func cell(node yamldoc.Node) string {
	parts := []string{node.Text()}

	for i := 0; node.Item(i).Exists(); i++ {
		parts = append(parts, node.Item(i).Text())
	}

	return strings.TrimPrefix(strings.Join(parts, "; "), "; ")
}

func (a *app) kubeconfig() *cobra.Command {
	return a.credentials("kubeconfig", (*client.Client).Kubeconfig)
}

func (a *app) talosconfig() *cobra.Command {
	return a.credentials("talosconfig", (*client.Client).Talosconfig)
}

func (a *app) credentials(name string, issue func(*client.Client, context.Context, string) ([]byte, error)) *cobra.Command {
	return &cobra.Command{
		Use: name + " CLUSTER", Short: "Print an admin's " + name + " for a cluster", Args: arguments(1, 1),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			text, err := issue(c, ctx, args[0])
			if err == nil {
				_, err = a.Out.Write(text)
			}

			return err
		}),
	}
}
