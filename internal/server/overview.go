package server

import (
	"cmp"
	"context"

	"github.com/siderolabs/gen/xslices"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/disk"
	"cleanslate.dev/cleanslate/internal/fleet"
	"cleanslate.dev/cleanslate/internal/store"
)

func (s *service) ListClusters(ctx context.Context, _ *pb.ListClustersRequest) (*pb.ListClustersResponse, error) {
	ctx = store.Shared(ctx)

	clusters, err := fleet.List[*omni.Cluster](ctx, s.state)
	if err != nil {
		return nil, err
	}

	response := &pb.ListClustersResponse{}

	for _, cluster := range clusters {
		name := cluster.Metadata().ID()

		progress, progressErr := fleet.Progress(ctx, s.state, cluster)
		nodes, nodesErr := fleet.List[*omni.MachineSetNode](ctx, s.state, fleet.InCluster(name))
		owned, ownedErr := fleet.List[*resources.OwnedDisk](ctx, s.state, fleet.InCluster(name))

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

	machines, err := fleet.List[*resources.Machine](ctx, s.state)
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

		bound, err := fleet.Binding(ctx, s.state, summary.Id)
		if err != nil {
			return nil, err
		}

		spec := fleet.Value(machine)
		summary.Address, summary.Mode, summary.TalosVersion, summary.Power = fleet.Address(spec), spec.Mode, spec.TalosVersion, spec.Power
		summary.Disks = bound.Summarise(summary.Cluster, disk.Group(spec.Disks))
		response.Machines = append(response.Machines, summary)
	}

	return response, nil
}

// place says whose a machine's disks are.
func (s *service) place(ctx context.Context, id string) (*pb.MachineSummary, error) {
	member, memberErr := fleet.Find[*omni.ClusterMachine](ctx, s.state, id)
	debt, debtErr := fleet.Lookup(ctx, s.state, resources.NewDebt, id)

	summary := &pb.MachineSummary{Id: id, Cluster: debt.GetCluster(), Owed: debt.GetOwed()}
	if member != nil {
		summary.Cluster, summary.ControlPlane = omni.ClusterOf(member), omni.IsControlPlane(member)
	}

	return summary, cmp.Or(memberErr, debtErr)
}
