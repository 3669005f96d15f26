// Package storage is the step that has volumes removed by their provisioners, while those still run.
package storage

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/gen/xslices"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/controllers/teardown/internal/kubestep"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/infra/kube"
)

// The step has every volume in it, so what only shows progress is stored no more often than this.
const storeSpacing = 500 * time.Millisecond

// NewController returns the controller that has volumes removed by their provisioners, while those still run.
func NewController() *job.Controller {
	return job.New(job.Spec{
		Name:     "StorageFinalizer",
		Keys:     []resource.Type{resources.StorageFinalizerType, resources.TeardownRequestType},
		Triggers: job.On(job.OfItsCluster(resources.StorageFinalizerType), resources.MachineType, resources.DebtType),
		Outputs:  []resource.Type{resources.StorageFinalizerType},
		Run: func(ctx context.Context, j *job.Job) error {
			return step.Run(ctx, j, resources.NewStorageFinalizer, j.ID, func(res *resources.StorageFinalizer) (*teardown.Outcome, error) {
				return kubestep.Run(ctx, j, res, teardown.StepStorage, func(k *kubestep.Step) (*teardown.Outcome, error) {
					return (&storage{Step: k, spec: object.Spec(res)}).run(ctx)
				})
			})
		},
	})
}

// storage is one run of the step.
type storage struct {
	*kubestep.Step

	spec   *pb.StorageFinalizerSpec
	stored time.Time
}

func (s *storage) run(ctx context.Context) (*teardown.Outcome, error) {
	policy := s.Teardown.Storage()
	s.spec.Policy = policy
	s.Limit(policy.Timeout, policy.ContinueOnTimeout)

	if policy.Volumes == pb.VolumePolicy_VOLUME_POLICY_KEEP {
		return s.leave(ctx, teardown.Done("volumes were not to be deleted"))
	}

	if outcome := s.GivenUp(); outcome != nil {
		return s.leave(ctx, outcome)
	}

	err := s.Attend(ctx, func(ctx context.Context) error {
		return s.Kube.Release(ctx, kube.Release{
			Policy: policy, Machine: s.Teardown.Plan.Machine, Grace: s.Grace, GivenUp: s.Absence.GivenUp,
			Record:  func(volumes []*pb.Volume, notes []string) error { return s.record(ctx, volumes, notes) },
			Waiting: func(waitsFor string, dead *kube.DeadWebhookError) error { return s.waiting(ctx, waitsFor, dead) },
		})
	})

	if err := s.store(ctx); err != nil {
		return nil, err
	}

	return teardown.Done(s.sumUp()), err
}

func (s *storage) store(ctx context.Context) error {
	s.stored = s.Now()

	return job.Change(ctx, s.Job, resources.NewStorageFinalizer, s.ID, func(spec *pb.StorageFinalizerSpec) { proto.Reset(spec); proto.Merge(spec, s.spec) })
}

// record stores a volume before its claim is deleted, so that none goes unreported.
func (s *storage) record(ctx context.Context, volumes []*pb.Volume, notes []string) error {
	known := len(s.spec.Volumes) + len(s.spec.Notes)
	s.spec.Volumes = kube.Tally(s.spec.Volumes, volumes)

	s.spec.Notes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.spec.Notes, notes))))

	if len(s.spec.Volumes)+len(s.spec.Notes) == known {
		return nil
	}

	return s.store(ctx)
}

func (s *storage) waiting(ctx context.Context, waitsFor string, dead *kube.DeadWebhookError) error {
	if step.Conclude(s.Job, s.spec.Step, nil, s.WaitFor(waitsFor, dead)); s.Since(s.stored) < storeSpacing {
		return nil
	}

	return s.store(ctx)
}

// leave ends the step with whatever is left. A cluster that does not answer cannot hold that up.
func (s *storage) leave(ctx context.Context, outcome *teardown.Outcome) (*teardown.Outcome, error) {
	existing, listErr := s.Kube.Volumes(ctx, s.spec.Policy, s.Teardown.Plan.Machine)
	if listErr == nil {
		s.spec.Volumes = kube.Tally(s.spec.Volumes, existing)
	}

	for _, volume := range s.spec.Volumes {
		if teardown.IsToGo(volume) {
			kube.Leave(volume, "the step ended early: "+outcome.Detail)
		}
	}

	if listErr != nil {
		outcome.Detail += fmt.Sprintf(", and volumes may be missing from this list (%v)", listErr)
	} else {
		outcome.Detail += ": " + s.sumUp()
	}

	return outcome, s.store(ctx)
}

func (s *storage) sumUp() string {
	count := func(fate pb.VolumeFate) int {
		return len(xslices.Filter(s.spec.Volumes, func(v *pb.Volume) bool { return v.Fate == fate }))
	}

	deleted, archived := count(pb.VolumeFate_VOLUME_FATE_DELETED), count(pb.VolumeFate_VOLUME_FATE_ARCHIVED)
	if archived > 0 {
		return fmt.Sprintf("%d deleted, %d archived, %d left", deleted, archived, len(s.spec.Volumes)-deleted-archived)
	}

	return fmt.Sprintf("%d deleted, %d left", deleted, len(s.spec.Volumes)-deleted)
}
