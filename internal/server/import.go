package server

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/inventory"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/service/admission"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/service/importer"
	"cleanslate.dev/cleanslate/internal/state/query"
)

func (s *service) ImportCluster(ctx context.Context, request *pb.ImportClusterRequest) (*pb.ImportClusterResponse, error) {
	found, err := importer.Discover(ctx, request.Talosconfig, request.Addresses)
	if err != nil {
		return nil, refusal(err)
	}

	defer found.Close()

	declared := found.Declare(request.Cluster)

	err = s.guard.Exclusive(func() error {
		known, err := s.admitImport(ctx, request.Cluster, found)
		if err != nil {
			return refusal(err)
		}

		if err := admission.Check(declared[0]); err != nil {
			return refusal(err)
		}

		// A client that goes away does not leave half a cluster.
		return s.adopt(context.WithoutCancel(ctx), found, declared, known)
	})
	if err != nil {
		return nil, err
	}

	nodes, err := query.List[*omni.MachineSetNode](ctx, s.state, query.InCluster(request.Cluster))

	for _, node := range nodes {
		if id := node.Metadata().ID(); found.Machines[id].Node == nil {
			found.Warnings = append(found.Warnings, fmt.Sprintf("machine %s was not found this time, but it stays a member, and its owned disks are wiped with the cluster; "+
				"if you have retired it, `forget` the cluster and import it anew", id))
		}
	}

	return &pb.ImportClusterResponse{Machines: slices.Sorted(maps.Keys(found.Machines)), Warnings: found.Warnings}, err
}

// admitImport tells whether the cluster has been imported before.
func (s *service) admitImport(ctx context.Context, name string, found *importer.Cluster) (bool, error) {
	for id := range found.Machines {
		node, err := query.Find[*omni.MachineSetNode](ctx, s.state, id)
		if err != nil {
			return false, err
		}

		debt, err := query.Lookup(ctx, s.state, resources.NewDebt, id)
		if err != nil {
			return false, err
		}

		switch {
		case node != nil && omni.ClusterOf(node) != name:
			return false, fmt.Errorf("machine %s is in the cluster %q already; forget that one first", id, omni.ClusterOf(node))
		case debt.GetOwed():
			return false, fmt.Errorf("machine %s is still owed a wipe by the cluster %q; reset it, and it is wiped", id, debt.Cluster)
		}
	}

	cluster, err := query.Find[*omni.Cluster](ctx, s.state, name)
	if err != nil {
		return false, err
	}

	incarnation, err := query.Lookup(ctx, s.state, resources.NewIncarnation, name)
	if err != nil {
		return false, err
	}

	if cluster == nil {
		return false, nil
	}

	taken := fmt.Errorf("the name %q is another cluster's; choose a new one", name)
	if !incarnation.GetImported() {
		return false, taken
	}

	secrets, err := connect.Secrets(ctx, s.state, incarnation.Id)
	if err != nil {
		return false, err
	}

	deleted, err := query.DeletionRequested(ctx, s.state, cluster)
	if err != nil {
		return false, err
	}

	switch {
	case deleted:
		return false, errors.New("the cluster is being deleted")
	case !bytes.Equal(secrets.KubernetesCA(), found.Secrets.KubernetesCA()):
		return false, taken
	default:
		return true, nil
	}
}

// adopt stores the incarnation before the Cluster, for which the controllers would otherwise make new secrets. It changes
// nothing that an earlier import made.
func (s *service) adopt(ctx context.Context, found *importer.Cluster, declared []resource.Resource, known bool) error {
	for _, machine := range found.Machines {
		member, err := query.Find[*omni.MachineSetNode](ctx, s.state, machine.Node.UUID)
		if err != nil {
			return err
		}

		// To import a cluster with its admin's credentials is to take its machines over. It settles no dispute over a member.
		admitted, err := inventory.Admit(ctx, s.state, machine.Node, member == nil)
		if err == nil {
			_, err = inventory.Register(ctx, s.state, admitted, nil, s.clock.Now())
		}

		if err != nil {
			return refusal(err)
		}

		found.Warnings = append(found.Warnings, admitted.Overridden...)
	}

	if !known {
		incarnation, secret, err := connect.NewIncarnation(declared[0].Metadata().ID(), found.Secrets, s.clock.Now())
		if err != nil {
			return err
		}

		spec := object.Spec(incarnation)
		spec.Imported, spec.Endpoint, spec.BootstrapMachine = true, found.Endpoint, found.First.UUID
		spec.BootstrapRequested, spec.Bootstrapped, spec.CameUp = true, true, true

		// One that an interrupted import left.
		if err = s.state.Destroy(ctx, incarnation.Metadata()); err != nil && !state.IsNotFoundError(err) {
			return err
		}

		declared = append([]resource.Resource{incarnation, secret}, declared...)
	}

	for _, res := range declared {
		if err := s.guard.Adopt(ctx, res); err != nil && !state.IsConflictError(err) {
			return err
		}
	}

	return nil
}

func (s *service) ForgetCluster(ctx context.Context, request *pb.ForgetClusterRequest) (*pb.ForgetClusterResponse, error) {
	incarnation, err := findIncarnation(ctx, s.state, request.Cluster)
	if err != nil {
		return nil, err
	}

	response := &pb.ForgetClusterResponse{}

	return response, s.guard.Exclusive(func() error {
		cluster, err := findCluster(ctx, s.state, request.Cluster)
		if err != nil {
			return err
		}

		asked, err := query.Lookup(ctx, s.state, resources.NewTeardownRequest, incarnation.Id)
		if err != nil {
			return err
		}

		nodes, err := query.List[*omni.MachineSetNode](ctx, s.state, query.InCluster(request.Cluster))
		if err != nil {
			return err
		}

		switch {
		case asked.GetForget():
			return nil
		case cmp.Or(request.Incarnation, incarnation.Id) != incarnation.Id:
			return refusal(errors.New("the cluster has been made anew since it was shown; run the command again"))
		case clusterspec.IsLocked(cluster):
			return refusal(fmt.Errorf("cluster %q is locked; run `omnictl cluster unlock %[1]s` first", request.Cluster))
		case asked != nil || slices.ContainsFunc(nodes, func(n *omni.MachineSetNode) bool { return object.IsTearingDown(n) }):
			return refusal(fmt.Errorf("a teardown is under way, and what it owes would be lost; see `cleanslate status %s`", request.Cluster))
		case request.DryRun:
			return nil
		}

		for _, node := range nodes {
			_, err := safe.StateUpdateWithConflicts(ctx, s.state, resources.NewMachine(node.Metadata().ID()).Metadata(), func(m *resources.Machine) error {
				object.Spec(m).Forgotten = true

				return nil
			})
			if err != nil {
				return err
			}
		}

		response.Warnings = s.releaseMarks(ctx, nodes)

		return s.guard.Request(ctx, request.Cluster, incarnation.Id, func(r *pb.TeardownRequestSpec) { r.Forget = true })
	})
}
