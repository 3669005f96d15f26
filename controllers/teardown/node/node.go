package node

import (
	"cmp"
	context "context"
	"errors"
	"slices"
	"strings"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/gen/xslices"
	corev1 "k8s.io/api/core/v1"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/controllers/teardown/internal/kubestep"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/infra/kube"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// NewController returns the controller that cordons, drains and deletes Nodes, and takes control planes out of etcd.
func NewController() *job.Controller {
	return job.New(job.Spec{
		Name: "NodeStep",
		Keys: []resource.Type{resources.NodeStepType},
		Triggers: job.On(job.ItsSteps(resources.NodeStepType), resources.TeardownRequestType).
			With(job.OfItsCluster(resources.NodeStepType), resources.MachineType, resources.DebtType),
		Reads:   step.Reads,
		Outputs: []resource.Type{resources.NodeStepType},
		Run: func(ctx context.Context, j *job.Job) error {
			return step.Run(ctx, j, resources.NewNodeStep, j.ID, func(res *resources.NodeStep) (string, error) {
				if object.Spec(res).Action == teardown.StepEtcd {
					return leaveEtcd(ctx, j, res)
				}

				return kubestep.Run(ctx, j, res, object.Spec(res).Action, func(k *kubestep.Step) (string, error) { return nodeStep{k}.run(ctx, object.Spec(res).LastWait) })
			})
		},
	})
}

// nodeStep is one run of the step.
type nodeStep struct {
	*kubestep.Step
}

func (s nodeStep) change(ctx context.Context, change func(*pb.NodeStepSpec)) error {
	return job.Change(ctx, s.Job, resources.NewNodeStep, s.ID, change)
}

func (s nodeStep) run(ctx context.Context, lastWait string) (string, error) {
	plan := s.Teardown.Plan
	policies := xslices.Map(plan.Machines, (*pb.MachinePlan).GetDrain)

	if len(policies) == 0 {
		return "there is no machine", nil
	}

	// The drain of a whole cluster is as patient as its most patient machine.
	s.Limit(slices.MaxFunc(policies, func(a, b *pb.DrainPolicy) int { return cmp.Compare(a.Timeout.AsDuration(), b.Timeout.AsDuration()) }).Timeout,
		!slices.ContainsFunc(policies, func(p *pb.DrainPolicy) bool { return !p.ContinueOnTimeout }))

	if reason := s.GivenUp(); reason != "" {
		return strings.TrimSuffix(reason+", while waiting for "+lastWait, ", while waiting for "), nil
	}

	drain := kube.Drain{Grace: s.Grace, Machines: []string{plan.Machine}, Policy: s.Teardown.Storage()}
	drain.Waiting = func(waitsFor string, dead *kube.DeadWebhookError) error {
		return s.change(ctx, func(spec *pb.NodeStepSpec) {
			spec.LastWait = waitsFor
			step.Conclude(spec.Step, "", s.Wait(waitsFor, s.WayAround(dead)))
		})
	}

	switch off, givenUp := s.Absence.GivenUp[plan.Machine]; {
	case plan.Machine == "":
		return s.unmount(ctx, drain)
	case givenUp && !off && s.StepName != teardown.StepCordon && s.StepName != teardown.StepUncordon:
		if !s.Incarnation.CameUp {
			if nodes, err := s.Kube.Nodes(ctx, plan.Machine); len(nodes) == 0 {
				return "the machine has no Node", err
			}
		}

		// Deleting the Node would release its pods by force.
		return teardown.OutcomeNotDone + "the machine was abandoned, and may still run", nil
	case s.StepName == teardown.StepDrain:
		return "its pods have left", s.Attend(ctx, func(ctx context.Context) error { return s.Kube.Evict(ctx, drain) })
	case s.StepName == teardown.StepDetach:
		return "no volume is left attached", s.Attend(ctx, func(ctx context.Context) error { return s.Kube.AwaitDetach(ctx, drain) })
	case s.StepName == teardown.StepCordon:
		return s.onNodes(ctx, "cordoned", s.Kube.Cordon)
	case s.StepName == teardown.StepUncordon:
		return s.onNodes(ctx, "uncordoned", s.Kube.Uncordon)
	default:
		return s.onNodes(ctx, "deleted", s.Kube.DeleteNodes)
	}
}

func (s nodeStep) onNodes(ctx context.Context, done string, do func(context.Context, []*corev1.Node) error) (string, error) {
	nodes, err := s.Kube.Nodes(ctx, s.Teardown.Plan.Machine)
	if len(nodes) == 0 {
		return "the machine has no Node", err
	}

	return done + " " + kube.Some(xslices.Map(nodes, (*corev1.Node).GetName)), do(ctx, nodes)
}

// unmount is the drain of a whole cluster. It does not wait for the pods of a machine that is down, nor for a
// Kubernetes that is: neither holds up the wipe of the others.
func (s nodeStep) unmount(ctx context.Context, drain kube.Drain) (string, error) {
	drain.Machines = nil

	for _, planned := range s.Teardown.Plan.Machines {
		machine, err := query.Lookup(ctx, s, resources.NewMachine, planned.Id)
		if err != nil {
			return "", err
		}

		if machine.GetMode() == pb.MachineMode_MACHINE_MODE_CONFIGURED {
			drain.Machines = append(drain.Machines, planned.Id)
		}
	}

	var outcome string

	err := s.Attend(ctx, func(ctx context.Context) (err error) {
		outcome, err = s.Kube.Unmount(ctx, drain)

		return err
	})
	if err == nil {
		volumes, volumesErr := s.Kube.Volumes(ctx, s.Teardown.Storage(), "")
		strangers, strangersErr := s.Kube.UnmanagedNodes(ctx, xslices.Map(s.Teardown.Plan.Machines, (*pb.MachinePlan).GetId))

		if err = cmp.Or(volumesErr, strangersErr); err == nil {
			err = s.change(ctx, func(spec *pb.NodeStepSpec) { spec.Volumes, spec.Strangers = volumes, strangers })
		}
	}

	// A Kubernetes that never came up ran no pod, so nothing is left undone.
	if errors.Is(err, kube.ErrUnreachable) && s.Incarnation.CameUp {
		return teardown.OutcomeNotDone + err.Error(), nil
	}

	return outcome, err
}
