package provision

import (
	"context"
	"net"
	"slices"
	"strconv"

	"google.golang.org/grpc/codes"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/policy"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/state/query"
)

func bootstrap(ctx context.Context, j *job.Job, cluster *omni.Cluster, incarnation *pb.IncarnationSpec) error {
	members, err := query.Members(ctx, query.NoCopy(j), cluster)
	if err != nil {
		return err
	}

	if err = noteCameUp(ctx, j, members, incarnation); err != nil {
		return err
	}

	first := firstControlPlane(members, incarnation)
	if first == nil {
		return wait.NoControlPlane
	}

	endpoint, err := endpointOf(ctx, j, first, incarnation)
	if err != nil {
		return err
	}

	config, err := query.Lookup(ctx, j, resources.NewMachineConfig, first.ID())
	if err != nil {
		return err
	}

	// Talos would let a second machine found a second etcd, so the choice is stored before the call, for good.
	requested := incarnation.BootstrapRequested || config.GetApplied() != ""

	err = job.Change(ctx, j, resources.NewIncarnation, j.ID, func(s *pb.IncarnationSpec) {
		s.Endpoint, s.BootstrapMachine, s.BootstrapRequested = endpoint, first.ID(), requested
	})
	if err != nil || !requested || incarnation.Bootstrapped {
		return err
	}

	node, _, err := job.Dial(ctx, j, first.ID())
	if err != nil {
		return err
	}

	defer node.Close()

	if err = node.Bootstrap(ctx); err != nil && talos.Code(err) != codes.AlreadyExists {
		return err
	}

	return job.Change(ctx, j, resources.NewIncarnation, j.ID, func(s *pb.IncarnationSpec) { s.Bootstrapped = true })
}

func noteCameUp(ctx context.Context, j *job.Job, members []*clusterspec.Member, incarnation *pb.IncarnationSpec) error {
	for _, member := range members {
		if incarnation.CameUp || !incarnation.BootstrapRequested {
			return nil
		}

		machine, err := query.Lookup(ctx, j, resources.NewMachine, member.ID())
		if err != nil {
			return err
		}

		config, err := query.Lookup(ctx, j, resources.NewMachineConfig, member.ID())
		if err != nil {
			return err
		}

		if config.GetApplied() != "" && machine.GetStage() == talos.StageRunning && machine.Ready {
			return job.Change(ctx, j, resources.NewIncarnation, j.ID, func(s *pb.IncarnationSpec) { s.CameUp = true })
		}
	}

	return nil
}

// firstControlPlane returns the one that was chosen for the bootstrap, and else the oldest. None takes the place of
// one whose bootstrap may or may not have happened.
func firstControlPlane(members []*clusterspec.Member, incarnation *pb.IncarnationSpec) *clusterspec.Member {
	if i := slices.IndexFunc(members, func(m *clusterspec.Member) bool { return m.ID() == incarnation.BootstrapMachine }); i >= 0 && incarnation.BootstrapRequested {
		return members[i]
	}

	candidates := slices.DeleteFunc(slices.Clone(members), func(m *clusterspec.Member) bool { return !omni.IsControlPlane(m.Node) || object.IsTearingDown(m.Node) })
	if len(candidates) == 0 || incarnation.BootstrapRequested != incarnation.Bootstrapped {
		return nil
	}

	return slices.MinFunc(candidates, func(a, b *clusterspec.Member) int {
		return a.Node.Metadata().Created().Compare(b.Node.Metadata().Created())
	})
}

// endpointOf returns the declared endpoint, or else the address that the first control plane has as a member.
func endpointOf(ctx context.Context, j *job.Job, first *clusterspec.Member, incarnation *pb.IncarnationSpec) (string, error) {
	declared, err := policy.Endpoint(first.Cluster)
	if declared != "" || err != nil {
		return declared, err
	}

	machine, err := query.Lookup(ctx, j, resources.NewMachine, first.ID())
	if err != nil {
		return "", err
	}

	if power.Unreachable(machine) && incarnation.BootstrapMachine == first.ID() {
		return incarnation.Endpoint, nil
	}

	cfg, err := machineconfig.Preview(first.Inputs(clusterspec.NoEndpoint))
	if err != nil {
		return "", wait.ConfigInvalid.Because(err)
	}

	host := connect.Host(machine)
	if static := machineconfig.StaticAddresses(cfg); len(static) > 0 && !slices.Contains(static, host) {
		host = static[0]
	}

	return "https://" + net.JoinHostPort(host, strconv.Itoa(machineconfig.APIServerPort(cfg))), nil
}
