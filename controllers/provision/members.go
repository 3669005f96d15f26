package provision

import (
	"context"

	"github.com/cosi-project/runtime/pkg/state"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/rollout"
	"cleanslate.dev/cleanslate/internal/service/memberconfig"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// loadRollout reads all members of a cluster.
func loadRollout(ctx context.Context, j *job.Job, cluster *omni.Cluster) ([]memberconfig.Subject, []rollout.Member, error) {
	declared, err := query.Members(ctx, query.NoCopy(j), cluster)
	if err != nil {
		return nil, nil, err
	}

	return loadDeclared(ctx, j, declared)
}

// loadWithControlPlanes reads a cluster's control planes, and those of some machines that are its workers.
func loadWithControlPlanes(ctx context.Context, j *job.Job, cluster *omni.Cluster, machines ...string) ([]rollout.Member, error) {
	declared, err := query.ControlPlaneMembers(ctx, query.NoCopy(j), cluster)
	if err != nil {
		return nil, err
	}

	for _, id := range machines {
		switch member, err := query.LoadMember(ctx, query.NoCopy(j), id); {
		case state.IsNotFoundError(err):
		case err != nil:
			return nil, err
		case omni.ClusterOf(member.Node) == j.ID && !omni.IsControlPlane(member.Node):
			declared = append(declared, member)
		}
	}

	_, members, err := loadDeclared(ctx, j, declared)

	return members, err
}

func loadDeclared(ctx context.Context, j *job.Job, declared []*clusterspec.Member) ([]memberconfig.Subject, []rollout.Member, error) {
	subjects, err := memberconfig.LoadAll(ctx, query.NoCopy(j), declared)
	if err != nil {
		return nil, nil, err
	}

	members, err := memberconfig.InRollout(ctx, query.NoCopy(j), subjects)

	return subjects, members, err
}
