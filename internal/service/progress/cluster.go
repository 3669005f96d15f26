package progress

import (
	"context"
	"fmt"
	"time"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
	"cleanslate.dev/cleanslate/internal/domain/policy"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// The steps that a cluster which is up has as a whole.
const (
	StepEndpoint   = "endpoint"
	StepKeys       = "keys"
	StepKubernetes = "kubernetes"
	StepBackups    = "backups"
)

func endpointTasks(cluster *omni.Cluster, incarnation *pb.IncarnationSpec) []*pb.Task {
	declared, _ := policy.Endpoint(cluster) // admission has checked it
	if !incarnation.GetCameUp() || declared == "" || declared == incarnation.Endpoint {
		return nil
	}

	t := task(StepEndpoint, "", true, false, incarnation.Blocker)
	t.Detail = "to " + declared

	return []*pb.Task{t}
}

// keysTasks is open until the members' configurations are to have the server's keys. From then on, each member's own task is.
func keysTasks(cluster *omni.Cluster, incarnation *pb.IncarnationSpec) []*pb.Task {
	if !clusterspec.AwaitsKMS(incarnation, cluster) {
		return nil
	}

	t := task(StepKeys, "", true, false, incarnation.Blocker)
	t.Detail = "from the server"

	return []*pb.Task{t}
}

func kubernetesTasks(cluster *omni.Cluster, incarnation *pb.IncarnationSpec) []*pb.Task {
	upgrade, to := incarnation.GetKubernetesUpgrade(), cluster.TypedSpec().Value.KubernetesVersion
	if upgrade == nil && !clusterspec.UpgradesKubernetes(cluster, incarnation) {
		return nil
	}

	t := task(StepKubernetes, "", true, false, incarnation.KubernetesBlocker)

	switch {
	case to == incarnation.KubernetesVersion:
		t.Detail = "back to v" + to
	case upgrade.GetTo() != to || upgrade.Released == 0:
		t.Detail = "checks for v" + to
	default:
		t.Detail = fmt.Sprintf("%s to v%s (%d of %d)", machineconfig.Components[upgrade.Released-1], to, upgrade.Released, len(machineconfig.Components))
	}

	return []*pb.Task{t}
}

// backupTasks is done even with a blocker: a backup that fails is shown, and leaves the cluster as it is.
func backupTasks(ctx context.Context, r query.Reader, cluster string) ([]*pb.Task, error) {
	schedule, err := query.Lookup(ctx, r, resources.NewEtcdSchedule, cluster)
	if schedule == nil {
		return nil, err
	}

	t := task(StepBackups, "", true, true, schedule.Blocker)
	if t.Detail = "none yet"; schedule.Last != nil {
		t.Detail = "the last at " + schedule.Last.Taken.AsTime().Format(time.RFC3339)
	}

	return []*pb.Task{t}, nil
}
