package teardown

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	"cleanslate.dev/cleanslate/internal/fleet"
	"cleanslate.dev/cleanslate/internal/kube"
	"cleanslate.dev/cleanslate/internal/panics"
	"cleanslate.dev/cleanslate/internal/store"
)

const neverRan = "Kubernetes never ran"

// kubeStep is one run of a step that talks to Kubernetes.
type kubeStep struct {
	*job.Job

	res         resource.Resource
	kube        *kube.Cluster
	incarnation *pb.IncarnationSpec
	teardown    fleet.Teardown
	absence     fleet.Absence
	name        string
	// deadline is zero until limit sets it.
	deadline          time.Time
	timeout           time.Duration
	continueOnTimeout bool
}

// withKubernetes runs the work of a step, unless the cluster was never bootstrapped.
func withKubernetes(ctx context.Context, j *job.Job, res resource.Resource, name string, work func(*kubeStep) (string, error)) (string, error) {
	s := &kubeStep{Job: j, res: res, name: name}

	var teardownErr, incarnationErr error

	s.teardown, teardownErr = fleet.LoadTeardown(ctx, j, resources.TeardownOf(res))
	s.incarnation, incarnationErr = fleet.Lookup(ctx, j, resources.NewIncarnation, omni.ClusterOf(res))

	err := cmp.Or(teardownErr, incarnationErr)
	if err != nil || !s.incarnation.GetBootstrapRequested() {
		return neverRan, err
	}

	if s.absence, err = fleet.LoadAbsence(ctx, j, s.teardown.GetPlan()); err != nil {
		return "", err
	}

	if s.kube, err = fleet.Kubernetes(ctx, j, omni.ClusterOf(res), s.incarnation); err != nil {
		return "", err
	}

	defer s.kube.Close()

	outcome, err := work(s)
	_, worded := errors.AsType[*job.WaitError](err)

	switch {
	case errors.Is(err, kube.ErrSilent) && !s.incarnation.CameUp:
		return "Kubernetes was never seen to come up, and does not answer", nil
	case errors.Is(err, kube.ErrSilent) && s.lostControlPlane():
		return fleet.OutcomeNotDone + "each control plane is abandoned or gone", nil
	case err == nil || worded || errors.Is(err, job.ErrAgain):
		return outcome, err
	default:
		return "", s.wait("this to succeed: "+err.Error(), "")
	}
}

func (s *kubeStep) lostControlPlane() bool {
	return s.teardown.Plan.Machine == "" && !slices.ContainsFunc(s.teardown.Plan.Machines, func(m *pb.MachinePlan) bool {
		_, givenUp := s.absence.GivenUp[m.Id]

		return m.ControlPlane && !givenUp
	})
}

// limit gives the step a timeout.
func (s *kubeStep) limit(timeout *durationpb.Duration, continueOnTimeout bool) {
	s.timeout, s.continueOnTimeout = timeout.AsDuration(), continueOnTimeout
	s.deadline = s.teardown.Deadline(s.res.Metadata().Created(), s.timeout)
}

func (s *kubeStep) overdue() bool { return !s.deadline.IsZero() && time.Now().After(s.deadline) }

// givenUp says why the step is to end with its work undone, or nothing.
func (s *kubeStep) givenUp() string {
	if by := s.teardown.SkippedBy(s.name); by != "" {
		return fleet.OutcomeSkipped + by
	}

	if s.continueOnTimeout && s.overdue() {
		return fleet.OutcomeTimedOut + s.timeout.String()
	}

	return ""
}

func (s *kubeStep) wait(waitsFor, otherWayOut string) error {
	if s.overdue() {
		waitsFor += fmt.Sprintf(" (past its timeout of %s)", s.timeout)
	}

	wayOut := "mend it in the cluster, or give up on the step: " + amending(s.teardown, "skip", omni.ClusterOf(s.res), s.name)
	if s.teardown.Plan.Machine != "" && !s.teardown.Frozen {
		wayOut += "; or put the machine back and sync"
	}

	if awaited := s.absence.Awaited; len(awaited) > 0 {
		waitsFor += "; no answer comes from machine " + kube.Some(awaited)
		otherWayOut += "as for the machine, " + s.absence.WayOut + "; or "
	}

	return job.Wait(waitsFor, otherWayOut+wayOut)
}

// wayAround words how to get rid of a dead webhook, as the first of two ways out.
func (s *kubeStep) wayAround(dead *kube.DeadWebhookError) string {
	if dead == nil || s.teardown.Plan.Machine != "" {
		return ""
	}

	return fmt.Sprintf("to remove the webhook: cleanslate delete cluster %s --remove-dead-webhooks; or ", omni.ClusterOf(s.res))
}

// grace returns the grace period that is declared for the pods of a machine, or nil.
func (s *kubeStep) grace(machine string) *durationpb.Duration {
	if i := slices.IndexFunc(s.teardown.Plan.Machines, func(m *pb.MachinePlan) bool { return m.Id == machine }); i >= 0 {
		return s.teardown.Plan.Machines[i].Drain.GetGracePeriod()
	}

	return nil
}

// attend runs work that can take long, and breaks it off for another run when the teardown is amended, a machine
// comes or goes, the step is dismissed or its time is up.
func (s *kubeStep) attend(ctx context.Context, work func(context.Context) error) error {
	workCtx, cancel := context.WithCancel(ctx)
	defer cancel()

	ended := make(chan error, 1)

	go func() { ended <- panics.Catch(func() error { return work(workCtx) }) }()

	var timeUp <-chan time.Time

	if !s.deadline.IsZero() && !s.overdue() {
		timeUp = time.After(time.Until(s.deadline))
	}

	for interrupted := false; !interrupted; {
		select {
		case err := <-ended:
			return err
		case <-timeUp:
			interrupted = true
		case <-s.Changed:
			now, teardownErr := fleet.LoadTeardown(store.Shared(ctx), s, s.teardown.ID)
			res, resErr := s.Get(ctx, s.res.Metadata())
			absence, absenceErr := fleet.LoadAbsence(ctx, s, s.teardown.Plan)
			interrupted = cmp.Or(teardownErr, resErr, absenceErr) != nil || fleet.Leaving(res) ||
				!proto.Equal(now.Request, s.teardown.Request) || !reflect.DeepEqual(absence, s.absence)
		}
	}

	cancel()
	<-ended

	return job.ErrAgain
}
