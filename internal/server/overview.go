package server

import (
	"cmp"
	context "context"

	"github.com/siderolabs/gen/xslices"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/service/progress"
	"cleanslate.dev/cleanslate/internal/state/query"
	"cleanslate.dev/cleanslate/internal/state/store"
)

func (s *service) ListClusters(ctx context.Context, _ *pb.ListClustersRequest) (*pb.ListClustersResponse, error) {
	ctx = store.Shared(ctx)

	clusters, err := query.List[*omni.Cluster](ctx, s.state)
	if err != nil {
		return nil, err
	}

	response := &pb.ListClustersResponse{}

	for _, cluster := range clusters {
		name := cluster.Metadata().ID()

		progress, progressErr := progress.OfCluster(ctx, s.state, cluster)
		nodes, nodesErr := query.List[*omni.MachineSetNode](ctx, s.state, query.InCluster(name))
		owned, ownedErr := query.List[*resources.OwnedDisk](ctx, s.state, query.InCluster(name))

		if err = cmp.Or(progressErr, nodesErr, ownedErr); err != nil {
			return nil, err
		}

		response.Clusters = append(response.Clusters, &pb.ClusterSummary{
			Name: name, Incarnation: progress.Incarnation, Phase: progress.Phase, Machines: uint32(len(nodes)), OwnedDisks: uint32(len(owned)),
			Waits: uint32(len(xslices.Filter(progress.Tasks, func(t *pb.Task) bool { return t.Blocker != nil }))),
		})
	}

	return response, nil
}

func (s *service) ListMachines(ctx context.Context, request *pb.ListMachinesRequest) (*pb.ListMachinesResponse, error) {
	ctx = store.Shared(ctx)

	machines, err := query.List[*resources.Machine](ctx, s.state)
	if err != nil {
		return nil, err
	}

	response := &pb.ListMachinesResponse{}

	for _, machine := range machines {
		summary, err := s.place(ctx, machine.Metadata().ID())
		if err != nil {
			return nil, err
		}

		if request.Cluster != "" && request.Cluster != summary.Cluster {
			continue
		}

		bound, err := query.Binding(ctx, s.state, summary.Id)
		if err != nil {
			return nil, err
		}

		spec := object.Spec(machine)
		summary.Address, summary.Mode, summary.TalosVersion, summary.Power = connect.Address(spec), spec.Mode, spec.TalosVersion, spec.Power
		summary.Disks = bound.Summarise(summary.Cluster, disk.Group(spec.Disks))
		response.Machines = append(response.Machines, summary)
	}

	return response, nil
}

// place says whose a machine's disks are.
func (s *service) place(ctx context.Context, id string) (*pb.MachineSummary, error) {
	member, memberErr := query.Find[*omni.ClusterMachine](ctx, s.state, id)
	debt, debtErr := query.Lookup(ctx, s.state, resources.NewDebt, id)

	summary := &pb.MachineSummary{Id: id, Cluster: debt.GetCluster(), Owed: debt.GetOwed()}
	if member != nil {
		summary.Cluster, summary.ControlPlane = omni.ClusterOf(member), omni.IsControlPlane(member)
	}

	return summary, cmp.Or(memberErr, debtErr)
}
