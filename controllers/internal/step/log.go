package step

import (
	"github.com/cosi-project/runtime/pkg/resource"
	"go.uber.org/zap"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
)

// Log returns a logger whose lines name the cluster, the machine and the disk of a step.
func Log(j *job.Job, step resource.Resource) *zap.Logger {
	fields := []zap.Field{zap.String("step", teardown.NameOf(step)), zap.String("cluster", omni.ClusterOf(step)), zap.String("machine", resources.MachineOf(step))}
	if step.Metadata().Type() == resources.DiskWipeType {
		fields = append(fields, zap.String("disk", step.Metadata().ID()))
	}

	return j.Log().WithLazy(fields...)
}

// LogFinished leaves out the outcome's detail, which may quote a Job.
func LogFinished(j *job.Job, step resource.Resource, outcome *teardown.Outcome) {
	Log(j, step).Info("step finished", zap.Stringer("result", outcome.Result), zap.Duration("took", j.Since(step.Metadata().Created())))
}
