package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/siderolabs/gen/xslices"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/naming"
	"cleanslate.dev/cleanslate/internal/domain/object"
)

// inventory is the server's machines at one moment. A command resolves a name once, and goes on with the UUID, so that it
// acts on the machine that it has shown.
type inventory struct {
	naming.Names

	machines []*pb.MachineSummary
}

func loadInventory(ctx context.Context, c *client.Client) (inventory, error) {
	listed, err := c.ListMachines(ctx, &pb.ListMachinesRequest{WithoutDisks: true})
	if err != nil {
		return inventory{}, fmt.Errorf("listing the machines: %w", err)
	}

	return inventory{Names: naming.NamesOf(listed.Machines), machines: listed.Machines}, nil
}

// loadNames is for output alone. If it fails, machines are shown by their UUIDs.
func loadNames(ctx context.Context, c *client.Client) naming.Names {
	known, _ := loadInventory(ctx, c)

	return known.Names
}

// loadNamesIn is loadNames for the machines that some messages speak of, however many others there are.
func loadNamesIn[M proto.Message](ctx context.Context, c *client.Client, messages ...M) naming.Names {
	// Searching more than this takes longer than listing a fleet of that size.
	const most = 256 << 10

	size := 0

	for _, message := range messages {
		if size += proto.Size(message); size > most {
			return loadNames(ctx, c)
		}
	}

	ids := naming.UUIDsIn(fmt.Sprint(messages))
	if len(ids) == 0 {
		return nil
	}

	listed, _ := c.ListMachines(ctx, &pb.ListMachinesRequest{WithoutDisks: true, Ids: ids})

	return xslices.ToMap(listed.GetMachines(), func(m *pb.MachineSummary) (string, string) { return m.Id, m.Name })
}

// machineRef is a machine that the user has named.
type machineRef struct {
	id, name string
}

// String has the whole UUID too, for a question or for what was changed.
func (m machineRef) String() string { return withUUID(m.name, m.id) }

func withUUID(name, id string) string {
	if hostname, _, _ := strings.Cut(name, " ("); !strings.HasPrefix(id, hostname) {
		return hostname + " (" + id + ")"
	}

	return id
}

// findMachine resolves what a user has called a machine. The cluster is empty unless the command names one.
func findMachine(ctx context.Context, c *client.Client, text, cluster string, purpose naming.Purpose) (machineRef, error) {
	known, err := loadInventory(ctx, c)
	if err != nil {
		return machineRef{}, err
	}

	id, err := naming.Resolve(known.machines, text, cluster, purpose)
	if err != nil {
		return machineRef{}, err
	}

	return machineRef{id: id, name: known.Machine(id)}, nil
}

// findAnyMachine also takes the UUID of a machine that is no longer registered.
func findAnyMachine(ctx context.Context, c *client.Client, text string, purpose naming.Purpose) (machineRef, error) {
	machine, err := findMachine(ctx, c, text, "", purpose)
	if id := object.CanonicalID(text); errors.Is(err, naming.ErrNotFound) && naming.IsUUID(id) {
		return machineRef{id: id}, nil
	}

	return machine, err
}

// findDisk returns the ID of an owned disk whose machine may be named in any way.
func findDisk(ctx context.Context, c *client.Client, text string, purpose naming.Purpose) (string, error) {
	name, rest, ok := naming.SplitDisk(text)
	if !ok {
		return text, nil // the server has the words
	}

	machine, err := findMachine(ctx, c, name, "", purpose)
	if err != nil {
		return "", err
	}

	return machine.id + rest, nil
}

// findLeaver resolves a name among the machines that have left a cluster, which it knew by other hostnames than they have now.
func findLeaver(ctx context.Context, c *client.Client, text, cluster string) (string, error) {
	known, err := loadInventory(ctx, c)
	if err != nil {
		return "", err
	}

	listed, err := c.ListReports(ctx, &pb.ListReportsRequest{Cluster: cluster})
	if err != nil {
		return "", fmt.Errorf("listing the reports: %w", err)
	}

	var leavers []*pb.MachineSummary

	for _, report := range listed.Reports {
		if report.Machine != "" {
			leavers = append(leavers, &pb.MachineSummary{Id: report.Machine, Hostname: report.Hostname, State: "left at " + formatTime(report.Finished, "-")})
			leavers = append(leavers, xslices.Filter(known.machines, func(m *pb.MachineSummary) bool { return m.Id == report.Machine })...)
		}
	}

	id, err := naming.Resolve(leavers, text, "", naming.ToRead)
	if errors.Is(err, naming.ErrNotFound) {
		return "", fmt.Errorf("machine %q %w among those that have left cluster %s; see `cleanslate get teardownreports`", text, naming.ErrNotFound, cluster)
	}

	return id, err
}

// addressesOf turns each hostname or UUID of a registered machine into its address. Any other text is taken for an address.
func (known inventory) addressesOf(texts []string) ([]string, error) {
	addresses := slices.Clone(texts)
	byName := xslices.Map(known.machines, func(m *pb.MachineSummary) *pb.MachineSummary {
		return &pb.MachineSummary{Id: m.Id, Hostname: m.Hostname, Cluster: m.Cluster}
	})

	for i, text := range texts {
		id, err := naming.Resolve(byName, text, "", naming.ToRead)
		if errors.Is(err, naming.ErrAmbiguous) {
			return nil, err
		}

		if j := slices.IndexFunc(known.machines, func(m *pb.MachineSummary) bool { return m.Id == id }); j >= 0 {
			addresses[i] = cmp.Or(known.machines[j].Addresses...)
		}
	}

	return addresses, nil
}
