package inventory

import (
	"context"
	"time"

	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// A wipe and a reset change a machine many times over, and read it themselves. One look within this time covers all of that.
const whileErased = 10 * time.Second

// takeChanges returns what is to be read again of a machine. While that can wait, it gathers more.
func takeChanges(ctx context.Context, j *job.Job, watch *talos.Watch) talos.Aspect {
	changed := watch.Take()

	for until := j.Now().Add(whileErased); changed != 0 && j.Now().Before(until) && !watch.HasEnded() && canWait(ctx, j, changed); {
		j.Pause(ctx, until.Sub(j.Now()), j.Changed)
		changed |= watch.Take()
	}

	return changed
}

// canWait holds between the release of a machine's disks and the end of its reset, and for the configuration that the release sends.
func canWait(ctx context.Context, j *job.Job, changed talos.Aspect) bool {
	release, _ := query.Find[*resources.DiskRelease](ctx, query.Latest(j), j.ID) // in doubt, it is looked at
	reset, _ := query.Lookup(ctx, query.Latest(j), resources.NewMachineReset, j.ID)

	if reset != nil {
		return !teardown.Finished(reset.Step) && reset.Shutdown == nil
	}

	return release != nil && resources.TeardownOf(release) != "" && (changed == talos.AspectConfig || teardown.Finished(object.Spec(release).Step))
}
