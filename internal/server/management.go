package server

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/cosi-project/runtime/pkg/state"
	clientconfig "github.com/siderolabs/talos/pkg/machinery/client/config"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"k8s.io/client-go/tools/clientcmd"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/api/managementpb"
	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// management issues credentials for clusters.
type management struct {
	managementpb.UnimplementedManagementServiceServer

	state state.State
}

func namedCluster(ctx context.Context) string {
	return cmp.Or(metadata.ValueFromIncomingContext(ctx, client.ClusterMetadataKey)...)
}

func (m management) open(ctx context.Context, name string) (*pb.IncarnationSpec, *machineconfig.Secrets, error) {
	incarnation, err := findIncarnation(ctx, m.state, name)
	if err != nil {
		return nil, nil, err
	}

	secrets, err := connect.Secrets(ctx, m.state, incarnation.Id)

	return incarnation, secrets, err
}

func (m management) Kubeconfig(ctx context.Context, request *managementpb.KubeconfigRequest) (*managementpb.KubeconfigResponse, error) {
	if request.ServiceAccount {
		return nil, status.Error(codes.Unimplemented, "only the admin kubeconfig is issued; leave out --service-account")
	}

	name := namedCluster(ctx)

	incarnation, secrets, err := m.open(ctx, name)
	if err != nil {
		return nil, err
	}

	if incarnation.Endpoint == "" {
		return nil, refusal(errors.New("the cluster has no endpoint yet; see `cleanslate status " + name + "`"))
	}

	kubeconfig, err := secrets.Kubeconfig("admin", name, incarnation.Endpoint)
	if err != nil {
		return nil, err
	}

	text, err := clientcmd.Write(*kubeconfig)

	return &managementpb.KubeconfigResponse{Kubeconfig: text}, err
}

// Talosconfig has a context for each cluster if the call names none.
func (m management) Talosconfig(ctx context.Context, _ *managementpb.TalosconfigRequest) (*managementpb.TalosconfigResponse, error) {
	names := []string{namedCluster(ctx)}

	if names[0] == "" {
		clusters, err := query.List[*omni.Cluster](ctx, m.state)
		if names = slices.Sorted(maps.Keys(object.ByID(clusters))); len(names) == 0 {
			if err != nil {
				return nil, err
			}

			return nil, status.Error(codes.NotFound, "no cluster was found")
		}
	}

	merged := &clientconfig.Config{}

	for _, name := range names {
		config, err := m.talosconfig(ctx, name)
		if err != nil {
			return nil, err
		}

		merged.Merge(config)
	}

	text, err := merged.Bytes()

	return &managementpb.TalosconfigResponse{Talosconfig: text}, err
}

func (m management) talosconfig(ctx context.Context, name string) (*clientconfig.Config, error) {
	_, secrets, err := m.open(ctx, name)
	if err != nil {
		return nil, err
	}

	nodes, err := query.List[*omni.MachineSetNode](ctx, m.state, query.InCluster(name))
	if err != nil {
		return nil, err
	}

	var endpoints []string

	for _, node := range nodes {
		machine, err := query.Lookup(ctx, m.state, resources.NewMachine, node.Metadata().ID())
		if err != nil {
			return nil, err
		}

		if omni.IsControlPlane(node) {
			endpoints = append(endpoints, talos.Endpoint(connect.Address(machine)))
		}
	}

	return secrets.Talosconfig(name, endpoints)
}
