package cli

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/siderolabs/gen/xslices"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/infra/talos"
)

func (a *app) machineList() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List the machines with their hostname, cluster, role, state, version and labels", Args: arguments(0, 0)}
	only := withFilter(command)

	command.RunE = a.online(func(ctx context.Context, c *client.Client, _ []string) error {
		wanted, err := only.compile()
		if err != nil {
			return err
		}

		listed, err := c.ListMachines(ctx, &pb.ListMachinesRequest{WithoutDisks: a.format != "json"})
		if err != nil {
			return err
		}

		machines := xslices.Filter(listed.Machines, func(m *pb.MachineSummary) bool { return wanted(m.Labels, m.Cluster) })
		slices.SortStableFunc(machines, func(x, y *pb.MachineSummary) int {
			return cmp.Or(cmp.Compare(x.Cluster, y.Cluster), cmp.Compare(x.Hostname, y.Hostname))
		})

		return showList(a, machines, func() { printMachines(a.Out, machines) })
	})

	return a.withJSON(command)
}

func printMachines(w io.Writer, machines []*pb.MachineSummary) {
	rows := [][]string{{"HOSTNAME", "UUID", "ADDRESS", "CLUSTER", "ROLE", "STATE", "VERSION", "LABELS"}}

	for _, m := range machines {
		address := talos.Endpoint(cmp.Or(cmp.Or(m.Addresses...), m.Address))
		rows = append(rows, xslices.Map([]string{m.Hostname, m.Id, address, m.Cluster, roleOf(m), m.State, m.TalosVersion, labels.Set(m.Labels).String()}, dash))
	}

	table(w, "", rows...)
}

// roleOf is empty for a machine that is no member.
func roleOf(m *pb.MachineSummary) string {
	if m.GetCluster() == "" || m.GetOwed() {
		return ""
	}

	return role(m.ControlPlane)
}
