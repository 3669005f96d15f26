// Package kubestep is what the steps that talk to Kubernetes share: the connection, the timeout, and skipping.
package kubestep

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/kube"
	"cleanslate.dev/cleanslate/internal/infra/panics"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/state/query"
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
	// Deadline is zero until Limit sets it.
	Deadline          time.Time
	Timeout           time.Duration
	continueOnTimeout bool
}

// Run runs the work of a step, unless the cluster was never bootstrapped.
func Run(ctx context.Context, j *job.Job, res resource.Resource, name string, work func(*Step) (*teardown.Outcome, error)) (*teardown.Outcome, error) {
	s := &Step{Job: j, Resource: res, StepName: name}

	var err error
	if s.Teardown, err = query.LoadTeardown(ctx, j, resources.TeardownOf(res)); err != nil {
		return nil, err
	}

	if s.Incarnation, err = query.Lookup(ctx, j, resources.NewIncarnation, omni.ClusterOf(res)); err != nil {
		return nil, err
	}

	if !s.Incarnation.GetBootstrapRequested() {
		return teardown.Done(neverRan), nil
	}

	if s.Absence, err = connect.LoadAbsence(ctx, j, s.Teardown.GetPlan()); err != nil {
		return nil, err
	}

	if s.Kube, err = connect.Kubernetes(ctx, j, omni.ClusterOf(res), s.Incarnation); err != nil {
		return nil, err
	}

	s.Kube.Clock = j.Clock

	defer s.Kube.Close()

	outcome, err := work(s)

	switch {
	case errors.Is(err, kube.ErrUnreachable) && !s.Incarnation.CameUp:
		return teardown.Done("Kubernetes was never seen to come up, and does not answer"), nil
	case errors.Is(err, kube.ErrUnreachable) && s.lostControlPlane():
		return teardown.NotDone("each control plane is abandoned or gone"), nil
	case err == nil || wait.Is(err) || errors.Is(err, job.ErrAgain):
		return outcome, err
	default:
		return nil, s.Wait(wait.KubernetesFailed.Because(err))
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

// Overdue tells whether the step has had its timeout.
func (s *Step) Overdue() bool { return !s.Deadline.IsZero() && s.Now().After(s.Deadline) }

// GivenUp returns how the step ends with its work undone, or nil if it goes on.
func (s *Step) GivenUp() *teardown.Outcome {
	if by := s.Teardown.SkippedBy(s.StepName); by != "" {
		return teardown.Skipped(by)
	}

	if s.continueOnTimeout && s.Overdue() {
		return teardown.TimedOut(s.Timeout)
	}

	return nil
}

// Wait adds to a wait what holds for any step in Kubernetes: its timeout, the machines that do not answer, and skipping it.
func (s *Step) Wait(w *wait.Error) error {
	cluster, machine := omni.ClusterOf(s.Resource), s.Teardown.Plan.Machine

	if s.Overdue() {
		w = w.Note("it is past its timeout of " + s.Timeout.String())
	}

	if len(s.Absence.Awaited) > 0 {
		w = w.Note("no answer comes from machine " + kube.Some(s.Absence.Awaited)).Else(s.Absence.Remedies(cluster)...)
	}

	if len(w.Remedies) == 0 {
		w = w.Else(wait.Advise("mend it in the cluster"))
	}

	if w = w.Else(wait.Skip(cluster, machine, s.StepName)); machine != "" && !s.Teardown.Frozen {
		w = w.Else(wait.Advise("or put the machine back and sync"))
	}

	return w
}

// WaitFor is Wait for something in the cluster, which a dead webhook may hold up.
func (s *Step) WaitFor(what string, dead *kube.DeadWebhookError) error {
	w := wait.Kubernetes.About(what)
	if dead != nil && s.Teardown.Plan.Machine == "" {
		w = w.Try(wait.Run("to remove the webhook", "cleanslate delete cluster "+wait.Quote(omni.ClusterOf(s.Resource))+" --remove-dead-webhooks"))
	}

	return s.Wait(w)
}

// Grace returns the grace period that is declared for the pods of a machine, or nil.
func (s *Step) Grace(machine string) *durationpb.Duration {
	if i := slices.IndexFunc(s.Teardown.Plan.Machines, func(m *pb.MachinePlan) bool { return m.Id == machine }); i >= 0 {
		return s.Teardown.Plan.Machines[i].Drain.GetGracePeriod()
	}

	return nil
}

// Attend runs work that can take long, and breaks it off for another run when the teardown is amended, a machine
// comes or goes, the step is removed or its time is up.
func (s *Step) Attend(ctx context.Context, work func(context.Context) error) error {
	workCtx, cancel := context.WithCancel(ctx)
	defer cancel()

	ended := make(chan error, 1)

	go func() { ended <- panics.Catch(func() error { return work(workCtx) }) }()

	var timeUp <-chan time.Time

	if !s.Deadline.IsZero() && !s.Overdue() {
		timeUp = s.After(s.Deadline.Sub(s.Now()))
	}

	for interrupted := false; !interrupted; {
		select {
		case err := <-ended:
			return err
		case <-timeUp:
			interrupted = true
		case <-s.Changed:
			current, err := s.isCurrent(ctx)
			interrupted = err != nil || !current
		}
	}

	cancel()
	<-ended

	return job.ErrAgain
}

// InLivingCluster calls Kubernetes, unless that incarnation has ended or never had any.
func InLivingCluster(ctx context.Context, j *job.Job, cluster, incarnation string, do func(*kube.Cluster) error) error {
	current, err := query.Lookup(ctx, j, resources.NewIncarnation, cluster)
	if current.GetId() != incarnation || !current.GetBootstrapRequested() {
		return err
	}

	k, err := connect.Kubernetes(ctx, j, cluster, current)
	if err != nil {
		return err
	}

	defer k.Close()

	return do(k)
}

// isCurrent tells whether the step, its teardown and the machines that are absent are still as this run has read them.
func (s *Step) isCurrent(ctx context.Context) (bool, error) {
	t, err := query.LoadTeardown(ctx, query.NoCopy(s), s.Teardown.ID)
	if err != nil {
		return false, err
	}

	res, err := s.Get(ctx, s.Resource.Metadata())
	if err != nil {
		return false, err
	}

	absence, err := connect.LoadAbsence(ctx, s, s.Teardown.Plan)
	if err != nil {
		return false, err
	}

	return !object.IsTearingDown(res) && proto.Equal(t.Request, s.Teardown.Request) && reflect.DeepEqual(absence, s.Absence), nil
}
