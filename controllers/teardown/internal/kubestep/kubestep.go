package kubestep

import (
	"cmp"
	context "context"
	"errors"
	"fmt"
	reflect "reflect"
	"slices"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"google.golang.org/protobuf/proto"
	durationpb "google.golang.org/protobuf/types/known/durationpb"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/infra/kube"
	"cleanslate.dev/cleanslate/internal/infra/panics"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/state/query"
	"cleanslate.dev/cleanslate/internal/state/store"
)

const neverRan = "Kubernetes never ran"

// Step is one run of a step that talks to Kubernetes.
type Step struct {
	*job.Job

	Resource    resource.Resource
	Kube        *kube.Cluster
	Incarnation *pb.IncarnationSpec
	Teardown    teardown.Teardown
	Absence     connect.Absence
	StepName    string
	// Deadline is zero until limit sets it.
	Deadline          time.Time
	Timeout           time.Duration
	continueOnTimeout bool
}

// Run runs the work of a step, unless the cluster was never bootstrapped.
func Run(ctx context.Context, j *job.Job, res resource.Resource, name string, work func(*Step) (string, error)) (string, error) {
	s := &Step{Job: j, Resource: res, StepName: name}

	var teardownErr, incarnationErr error

	s.Teardown, teardownErr = query.LoadTeardown(ctx, j, resources.TeardownOf(res))
	s.Incarnation, incarnationErr = query.Lookup(ctx, j, resources.NewIncarnation, omni.ClusterOf(res))

	err := cmp.Or(teardownErr, incarnationErr)
	if err != nil || !s.Incarnation.GetBootstrapRequested() {
		return neverRan, err
	}

	if s.Absence, err = connect.LoadAbsence(ctx, j, s.Teardown.GetPlan()); err != nil {
		return "", err
	}

	if s.Kube, err = connect.Kubernetes(ctx, j, omni.ClusterOf(res), s.Incarnation); err != nil {
		return "", err
	}

	defer s.Kube.Close()

	outcome, err := work(s)
	_, worded := errors.AsType[*job.WaitError](err)

	switch {
	case errors.Is(err, kube.ErrUnreachable) && !s.Incarnation.CameUp:
		return "Kubernetes was never seen to come up, and does not answer", nil
	case errors.Is(err, kube.ErrUnreachable) && s.lostControlPlane():
		return teardown.OutcomeNotDone + "each control plane is abandoned or gone", nil
	case err == nil || worded || errors.Is(err, job.ErrAgain):
		return outcome, err
	default:
		return "", s.Wait("this to succeed: "+err.Error(), "")
	}
}

func (s *Step) lostControlPlane() bool {
	return s.Teardown.Plan.Machine == "" && !slices.ContainsFunc(s.Teardown.Plan.Machines, func(m *pb.MachinePlan) bool {
		_, givenUp := s.Absence.GivenUp[m.Id]

		return m.ControlPlane && !givenUp
	})
}

// Limit gives the step a timeout.
func (s *Step) Limit(timeout *durationpb.Duration, continueOnTimeout bool) {
	s.Timeout, s.continueOnTimeout = timeout.AsDuration(), continueOnTimeout
	s.Deadline = s.Teardown.Deadline(s.Resource.Metadata().Created(), s.Timeout)
}

func (s *Step) Overdue() bool { return !s.Deadline.IsZero() && time.Now().After(s.Deadline) }

// GivenUp says why the step is to end with its work undone, or nothing.
func (s *Step) GivenUp() string {
	if by := s.Teardown.SkippedBy(s.StepName); by != "" {
		return teardown.OutcomeSkipped + by
	}

	if s.continueOnTimeout && s.Overdue() {
		return teardown.OutcomeTimedOut + s.Timeout.String()
	}

	return ""
}

func (s *Step) Wait(waitsFor, otherWayOut string) error {
	if s.Overdue() {
		waitsFor += fmt.Sprintf(" (past its timeout of %s)", s.Timeout)
	}

	wayOut := "mend it in the cluster, or give up on the step: " + step.Amending(s.Teardown, "skip", omni.ClusterOf(s.Resource), s.StepName)
	if s.Teardown.Plan.Machine != "" && !s.Teardown.Frozen {
		wayOut += "; or put the machine back and sync"
	}

	if awaited := s.Absence.Awaited; len(awaited) > 0 {
		waitsFor += "; no answer comes from machine " + kube.Some(awaited)
		otherWayOut += "as for the machine, " + s.Absence.WayOut + "; or "
	}

	return job.Wait(waitsFor, otherWayOut+wayOut)
}

// WayAround words how to get rid of a dead webhook, as the first of two ways out.
func (s *Step) WayAround(dead *kube.DeadWebhookError) string {
	if dead == nil || s.Teardown.Plan.Machine != "" {
		return ""
	}

	return fmt.Sprintf("to remove the webhook: cleanslate delete cluster %s --remove-dead-webhooks; or ", omni.ClusterOf(s.Resource))
}

// Grace returns the grace period that is declared for the pods of a machine, or nil.
func (s *Step) Grace(machine string) *durationpb.Duration {
	if i := slices.IndexFunc(s.Teardown.Plan.Machines, func(m *pb.MachinePlan) bool { return m.Id == machine }); i >= 0 {
		return s.Teardown.Plan.Machines[i].Drain.GetGracePeriod()
	}

	return nil
}

// Attend runs work that can take long, and breaks it off for another run when the teardown is amended, a machine
// comes or goes, the step is dismissed or its time is up.
func (s *Step) Attend(ctx context.Context, work func(context.Context) error) error {
	workCtx, cancel := context.WithCancel(ctx)
	defer cancel()

	ended := make(chan error, 1)

	go func() { ended <- panics.Catch(func() error { return work(workCtx) }) }()

	var timeUp <-chan time.Time

	if !s.Deadline.IsZero() && !s.Overdue() {
		timeUp = time.After(time.Until(s.Deadline))
	}

	for interrupted := false; !interrupted; {
		select {
		case err := <-ended:
			return err
		case <-timeUp:
			interrupted = true
		case <-s.Changed:
			now, teardownErr := query.LoadTeardown(store.Shared(ctx), s, s.Teardown.ID)
			res, resErr := s.Get(ctx, s.Resource.Metadata())
			absence, absenceErr := connect.LoadAbsence(ctx, s, s.Teardown.Plan)
			interrupted = cmp.Or(teardownErr, resErr, absenceErr) != nil || object.IsTearingDown(res) ||
				!proto.Equal(now.Request, s.Teardown.Request) || !reflect.DeepEqual(absence, s.Absence)
		}
	}

	cancel()
	<-ended

	return job.ErrAgain
}

// InLivingCluster calls Kubernetes, unless that incarnation has ended or never had any.
func InLivingCluster(ctx context.Context, j *job.Job, cluster, incarnation string, do func(*kube.Cluster) error) error {
	life, err := query.Lookup(ctx, j, resources.NewIncarnation, cluster)
	if life.GetId() != incarnation || !life.GetBootstrapRequested() {
		return err
	}

	k, err := connect.Kubernetes(ctx, j, cluster, life)
	if err != nil {
		return err
	}

	defer k.Close()

	return do(k)
}
