package server

import (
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
)

func (s *service) ListClusters(ctx context.Context, _ *pb.ListClustersRequest) (*pb.ListClustersResponse, error) {
	clusters, err := query.List[*omni.Cluster](ctx, s.state.NoCopy())
	if err != nil {
		return nil, err
	}

	response := &pb.ListClustersResponse{}

	for _, cluster := range clusters {
		name := cluster.Metadata().ID()

		progress, err := progress.OfCluster(ctx, s.state.NoCopy(), cluster)
		if err != nil {
			return nil, err
		}

		nodes, err := query.List[*omni.MachineSetNode](ctx, s.state.NoCopy(), query.InCluster(name))
		if err != nil {
			return nil, err
		}

		owned, err := query.List[*resources.OwnedDisk](ctx, s.state.NoCopy(), query.InCluster(name))
		if err != nil {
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
	machines, err := query.List[*resources.Machine](ctx, s.state.NoCopy())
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

		bound, err := query.Binding(ctx, s.state.NoCopy(), summary.Id)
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
	member, err := query.Find[*omni.ClusterMachine](ctx, s.state, id)
	if err != nil {
		return nil, err
	}

	debt, err := query.Lookup(ctx, s.state, resources.NewDebt, id)
	if err != nil {
		return nil, err
	}

	summary := &pb.MachineSummary{Id: id, Cluster: debt.GetCluster(), Owed: debt.GetOwed()}
	if member != nil {
		summary.Cluster, summary.ControlPlane = omni.ClusterOf(member), omni.IsControlPlane(member)
	}

	return summary, nil
}
