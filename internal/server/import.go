package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/inventory"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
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

	declared, err := declare(request, found)
	if err != nil {
		return nil, err
	}

	err = s.guard.Exclusive(ctx, func() error {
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

	response := &pb.ImportClusterResponse{Machines: slices.Sorted(maps.Keys(found.Machines)), Warnings: found.Warnings}

	if err == nil && request.Manage {
		response.Template, err = s.prepareToManage(ctx, request, found)
	}

	return response, err
}

func declare(request *pb.ImportClusterRequest, found *importer.Cluster) ([]resource.Resource, error) {
	rendered, err := decodeAll(request.Resources)
	if err != nil || len(rendered) == 0 {
		return found.Declare(request.Cluster), err
	}

	declared, err := found.Place(request.Cluster, rendered)
	if err != nil {
		return nil, refusal(err)
	}

	return declared, nil
}

// prepareToManage stores what a sync needs to take the cluster over, and returns a template for that unless the caller has one.
func (s *service) prepareToManage(ctx context.Context, request *pb.ImportClusterRequest, cluster *importer.Cluster) (string, error) {
	found, err := cluster.Found()
	if err != nil {
		return "", refusal(err)
	}

	_, err = safe.StateUpdateWithConflicts(ctx, s.state, resources.NewIncarnation(request.Cluster).Metadata(), func(res *resources.Incarnation) error {
		object.Spec(res).Found = found

		return nil
	})
	if err != nil {
		return "", err
	}

	// The plan of that sync goes by the members' disks, and by what they were seen to run.
	for id := range cluster.Machines {
		if err = s.awaitImported(ctx, id); err != nil {
			return "", err
		}
	}

	if len(request.Resources) > 0 {
		return "", nil
	}

	text, err := cluster.Template(ctx, s.state, request.Cluster, found, s.factory.Registry())
	if err != nil {
		return "", refusal(err)
	}

	return text, nil
}

func (s *service) awaitImported(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()

	_, err := s.state.WatchFor(ctx, resources.NewMachineConfig(id).Metadata(), state.WithEventTypes(state.Created, state.Updated))
	if err == nil {
		_, err = s.state.WatchFor(ctx, resources.NewMachine(id).Metadata(), state.WithCondition(func(res resource.Resource) (bool, error) {
			machine, ok := res.(*resources.Machine)

			return ok && object.Spec(machine).Mode == pb.MachineMode_MACHINE_MODE_CONFIGURED && len(object.Spec(machine).KubernetesImages) > 0, nil
		}))
	}

	if err != nil {
		return refusal(fmt.Errorf("machine %s has not been seen as a member; see `cleanslate status`, and import again", id))
	}

	return nil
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
		case debt.GetRequested():
			return false, fmt.Errorf("machine %s is %s; see `cleanslate owed`", id, teardown.Owing(debt))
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
		return false, fmt.Errorf("the server manages a cluster %q already; if this is another, choose a new name", name)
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

		if err = s.createMissing(ctx, incarnation, secret); err != nil {
			return err
		}
	}

	return s.declareAsOne(ctx, declared)
}

// declareAsOne has a TemplateSync open meanwhile, or the controllers would see a running cluster that lacks its control planes. It names
// no caller, unlike that of a sync, and so the next import ends one that a crash has left.
func (s *service) declareAsOne(ctx context.Context, declared []resource.Resource) error {
	cluster := declared[0].Metadata().ID()

	open := resources.NewTemplateSync(cluster)
	open.Metadata().Labels().Set(omni.LabelCluster, cluster)
	object.Spec(open).Open = true

	err := s.createMissing(ctx, append([]resource.Resource{open}, declared...)...)

	stored, lookupErr := query.Lookup(ctx, s.state, resources.NewTemplateSync, cluster)
	if !stored.GetOpen() || stored.By != "" {
		return errors.Join(err, lookupErr)
	}

	return errors.Join(err, s.state.Destroy(ctx, open.Metadata()))
}

func (s *service) createMissing(ctx context.Context, all ...resource.Resource) error {
	for _, res := range all {
		if err := s.guard.Adopt(ctx, res); err != nil && !state.IsConflictError(err) {
			return err
		}
	}

	return nil
}
