package admission

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/naming"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/state/query"
)

const remedyHost = "stop the server, move its data folder to a host outside the cluster, and run it there"

// Host is where the server itself runs. A teardown of that would stop half way, with its state gone.
type Host struct {
	// BootID is the kernel's, which a container shares with its machine.
	BootID string
	// KubernetesCA is that of the cluster whose pod the server is, in PEM.
	KubernetesCA []byte
	// Machines are said by the operator to run the server or to hold its state.
	Machines []string
}

// DetectHost reads what shows where this process runs. Outside Linux and outside a pod there is nothing to read.
func DetectHost(machines []string) Host {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	ca, _ := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/ca.crt")

	return Host{BootID: strings.TrimSpace(string(boot)), KubernetesCA: ca, Machines: machines}
}

func (g *Guard) checkNotOnMachine(ctx context.Context, id string) error {
	machine, err := query.Lookup(ctx, g.state, resources.NewMachine, id)

	if slices.ContainsFunc(g.host.Machines, func(m string) bool { return naming.MayMean(id, machine, m) }) || (g.host.BootID != "" && g.host.BootID == machine.GetBootId()) {
		return fmt.Errorf("this server runs on machine %s, and would wipe itself half way; %s", id, remedyHost)
	}

	return err
}

func (g *Guard) checkNotInCluster(ctx context.Context, cluster string) error {
	nodes, err := query.List[*omni.MachineSetNode](ctx, g.state, query.InCluster(cluster))
	if err != nil {
		return err
	}

	incarnation, err := query.Lookup(ctx, g.state, resources.NewIncarnation, cluster)
	if err != nil {
		return err
	}

	for _, node := range nodes {
		if err = g.checkNotOnMachine(ctx, node.Metadata().ID()); err != nil {
			return err
		}
	}

	if err != nil || incarnation == nil || len(g.host.KubernetesCA) == 0 {
		return err
	}

	secrets, err := connect.Secrets(ctx, g.state, incarnation.Id)
	if err == nil && bytes.Contains(g.host.KubernetesCA, bytes.TrimSpace(secrets.KubernetesCA())) {
		return fmt.Errorf("this server runs in that cluster, and would stop half way; %s", remedyHost)
	}

	return err
}
