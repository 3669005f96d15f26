package teardown

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/gen/xslices"
	corev1 "k8s.io/api/core/v1"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/fleet"
	"cleanslate.dev/cleanslate/internal/kube"
)

// NewNodeStep returns the controller that cordons, drains and deletes Nodes, and takes control planes out of etcd.
func NewNodeStep() *job.Controller {
	return job.New(job.Spec{
		Name: "NodeStep",
		Keys: []resource.Type{resources.NodeStepType},
		Triggers: job.On(job.ItsSteps(resources.NodeStepType), resources.TeardownRequestType).
			With(job.OfItsCluster(resources.NodeStepType), resources.MachineType, resources.DebtType),
		Reads:   stepReads,
		Outputs: []resource.Type{resources.NodeStepType},
		Run: func(ctx context.Context, j *job.Job) error {
			return runStep(ctx, j, resources.NewNodeStep, j.ID, func(res *resources.NodeStep) (string, error) {
				if fleet.Value(res).Action == fleet.StepEtcd {
					return leaveEtcd(ctx, j, res)
				}

				return withKubernetes(ctx, j, res, fleet.Value(res).Action, func(k *kubeStep) (string, error) { return nodeStep{k}.run(ctx, fleet.Value(res).LastWait) })
			})
		},
	})
}

// nodeStep is one run of the step.
type nodeStep struct {
	*kubeStep
}

func (s nodeStep) change(ctx context.Context, change func(*pb.NodeStepSpec)) error {
	return job.Change(ctx, s.Job, resources.NewNodeStep, s.ID, change)
}

func (s nodeStep) run(ctx context.Context, lastWait string) (string, error) {
	plan := s.teardown.Plan
	policies := xslices.Map(plan.Machines, (*pb.MachinePlan).GetDrain)

	if len(policies) == 0 {
		return "there is no machine", nil
	}

	// The drain of a whole cluster is as patient as its most patient machine.
	s.limit(slices.MaxFunc(policies, func(a, b *pb.DrainPolicy) int { return cmp.Compare(a.Timeout.AsDuration(), b.Timeout.AsDuration()) }).Timeout,
		!slices.ContainsFunc(policies, func(p *pb.DrainPolicy) bool { return !p.ContinueOnTimeout }))

	if reason := s.givenUp(); reason != "" {
		return strings.TrimSuffix(reason+", while waiting for "+lastWait, ", while waiting for "), nil
	}

	drain := kube.Drain{Grace: s.grace, Machines: []string{plan.Machine}, Policy: s.teardown.Storage()}
	drain.Waiting = func(waitsFor string, dead *kube.DeadWebhookError) error {
		return s.change(ctx, func(spec *pb.NodeStepSpec) {
			spec.LastWait = waitsFor
			conclude(spec.Step, "", s.wait(waitsFor, s.wayAround(dead)))
		})
	}

	switch off, givenUp := s.absence.GivenUp[plan.Machine]; {
	case plan.Machine == "":
		return s.unmount(ctx, drain)
	case givenUp && !off && s.name != fleet.StepCordon && s.name != fleet.StepUncordon:
		if !s.incarnation.CameUp {
			if nodes, err := s.kube.Nodes(ctx, plan.Machine); len(nodes) == 0 {
				return "the machine has no Node", err
			}
		}

		// Deleting the Node would release its pods by force.
		return fleet.OutcomeNotDone + "the machine was abandoned, and may still run", nil
	case s.name == fleet.StepDrain:
		return "its pods have left", s.attend(ctx, func(ctx context.Context) error { return s.kube.Evict(ctx, drain) })
	case s.name == fleet.StepDetach:
		return "no volume is left attached", s.attend(ctx, func(ctx context.Context) error { return s.kube.AwaitDetach(ctx, drain) })
	case s.name == fleet.StepCordon:
		return s.onNodes(ctx, "cordoned", s.kube.Cordon)
	case s.name == fleet.StepUncordon:
		return s.onNodes(ctx, "uncordoned", s.kube.Uncordon)
	default:
		return s.onNodes(ctx, "deleted", s.kube.DeleteNodes)
	}
}

func (s nodeStep) onNodes(ctx context.Context, done string, do func(context.Context, []*corev1.Node) error) (string, error) {
	nodes, err := s.kube.Nodes(ctx, s.teardown.Plan.Machine)
	if len(nodes) == 0 {
		return "the machine has no Node", err
	}

	return done + " " + kube.Some(xslices.Map(nodes, (*corev1.Node).GetName)), do(ctx, nodes)
}

// unmount is the drain of a whole cluster. It does not wait for the pods of a machine that is down, nor for a
// Kubernetes that is: neither holds up the wipe of the others.
func (s nodeStep) unmount(ctx context.Context, drain kube.Drain) (string, error) {
	drain.Machines = nil

	for _, planned := range s.teardown.Plan.Machines {
		machine, err := fleet.Lookup(ctx, s, resources.NewMachine, planned.Id)
		if err != nil {
			return "", err
		}

		if machine.GetMode() == pb.MachineMode_MACHINE_MODE_CONFIGURED {
			drain.Machines = append(drain.Machines, planned.Id)
		}
	}

	var outcome string

	err := s.attend(ctx, func(ctx context.Context) (err error) {
		outcome, err = s.kube.Unmount(ctx, drain)

		return err
	})
	if err == nil {
		volumes, volumesErr := s.kube.Volumes(ctx, s.teardown.Storage(), "")
		strangers, strangersErr := s.kube.Strangers(ctx, xslices.Map(s.teardown.Plan.Machines, (*pb.MachinePlan).GetId))

		if err = cmp.Or(volumesErr, strangersErr); err == nil {
			err = s.change(ctx, func(spec *pb.NodeStepSpec) { spec.Volumes, spec.Strangers = volumes, strangers })
		}
	}

	// A Kubernetes that never came up ran no pod, so nothing is left undone.
	if errors.Is(err, kube.ErrSilent) && s.incarnation.CameUp {
		return fleet.OutcomeNotDone + err.Error(), nil
	}

	return outcome, err
}
