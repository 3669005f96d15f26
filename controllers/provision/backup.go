package provision

import (
	"cmp"
	"context"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"go.uber.org/zap"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/policy"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/service/etcdbackup"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// A backup that has failed is tried again after this long at most. Each try takes a whole snapshot.
const backupRetry = 5 * time.Minute

// NewEtcdSchedule returns the controller that takes the backups of features.backupConfiguration, and deletes old ones.
func NewEtcdSchedule(backups *etcdbackup.Vault) *job.Controller {
	return job.New(job.Spec{
		Name:    "EtcdSchedule",
		Keys:    []resource.Type{omni.ClusterType, resources.IncarnationType},
		Outputs: []resource.Type{resources.EtcdScheduleType},
		Run:     func(ctx context.Context, j *job.Job) error { return backUpWhenDue(ctx, j, backups) },
	})
}

func backUpWhenDue(ctx context.Context, j *job.Job, backups *etcdbackup.Vault) error {
	cluster, err := query.Find[*omni.Cluster](ctx, j, j.ID)
	if err != nil {
		return err
	}

	incarnation, err := query.Find[*resources.Incarnation](ctx, j, j.ID)
	if err != nil {
		return err
	}

	if cluster == nil || object.IsTearingDown(cluster) || !object.Spec(incarnation).GetCameUp() || clusterspec.BackupInterval(cluster) == 0 {
		return job.Remove(ctx, j, resources.NewEtcdSchedule(j.ID))
	}

	schedule, err := query.Lookup(ctx, j, resources.NewEtcdSchedule, j.ID)
	if err != nil {
		return err
	}

	interval, last := clusterspec.BackupInterval(cluster), schedule.GetLast()

	// A time in the future is that of a clock which has been put right since.
	if age := j.Since(last.GetTaken().AsTime()); age >= 0 && age < interval && last.GetClusterUuid() == clusterspec.UUID(object.Spec(incarnation).Id) {
		j.Pause(ctx, interval-age, j.Changed)

		return job.ErrAgain
	}

	taken, failure := backUp(ctx, j, backups, cluster, object.Spec(incarnation).Id)

	err = job.Put(ctx, j, job.Inherit(resources.NewEtcdSchedule(j.ID), incarnation), func(s *pb.EtcdScheduleSpec) {
		s.Last, s.Blocker = cmp.Or(taken, s.Last), j.Blocker(s.Blocker, wait.BackupFailed.If(failure))
	})
	if failure != nil && err == nil {
		j.Log().Warn("a scheduled backup of etcd has failed", zap.Error(failure))
		j.Pause(ctx, min(interval, backupRetry), j.Changed)
	}

	return cmp.Or(err, job.ErrAgain)
}

// backUp deletes no old backup until a new one has been read back.
func backUp(ctx context.Context, j *job.Job, backups *etcdbackup.Vault, cluster *omni.Cluster, incarnation string) (*pb.EtcdBackup, error) {
	keep, err := policy.KeptBackups(cluster)
	if err != nil {
		return nil, err
	}

	taken, err := backups.Take(ctx, j, j.ID, etcdbackup.Scheduled, j.Now())
	if err != nil {
		return nil, err
	}

	return taken, backups.Prune(ctx, j.ID, incarnation, keep)
}
