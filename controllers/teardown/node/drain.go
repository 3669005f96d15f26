package node

import (
	"context"
	"errors"

	"github.com/siderolabs/gen/xslices"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/infra/kube"
	"cleanslate.dev/cleanslate/internal/state/query"
)

func init() { register(teardown.StepDrain, inKubernetes(unlessItMayRun(drain))) }

func drain(ctx context.Context, s nodeStep) (*teardown.Outcome, error) {
	options := s.drainOptions(ctx)
	if s.Teardown.Plan.Machine == "" {
		return s.unmount(ctx, options)
	}

	return teardown.Done("its pods have left"), s.Attend(ctx, func(ctx context.Context) error { return s.Kube.Evict(ctx, options) })
}

func (s nodeStep) drainOptions(ctx context.Context) kube.Drain {
	return kube.Drain{
		Grace: s.Grace, Machines: []string{s.Teardown.Plan.Machine}, Policy: s.Teardown.Storage(),
		Waiting: func(waitsFor string, dead *kube.DeadWebhookError) error {
			return s.change(ctx, func(spec *pb.NodeStepSpec) {
				spec.LastWait = waitsFor
				step.Conclude(s.Job, spec.Step, nil, s.WaitFor(waitsFor, dead))
			})
		},
	}
}

// unmount is the drain of a whole cluster. It does not wait for the pods of a machine that is down, nor for a
// Kubernetes that is: neither holds up the wipe of the others.
func (s nodeStep) unmount(ctx context.Context, options kube.Drain) (*teardown.Outcome, error) {
	options.Machines = nil

	for _, planned := range s.Teardown.Plan.Machines {
		machine, err := query.Lookup(ctx, s, resources.NewMachine, planned.Id)
		if err != nil {
			return nil, err
		}

		if machine.GetMode() == pb.MachineMode_MACHINE_MODE_CONFIGURED {
			options.Machines = append(options.Machines, planned.Id)
		}
	}

	var detail string

	err := s.Attend(ctx, func(ctx context.Context) (err error) {
		detail, err = s.Kube.Unmount(ctx, options)

		return err
	})
	if err == nil {
		err = s.noteLeftovers(ctx)
	}

	// A Kubernetes that never came up ran no pod, so nothing is left undone.
	if errors.Is(err, kube.ErrUnreachable) && s.Incarnation.CameUp {
		return teardown.NotDone(err.Error()), nil
	}

	return teardown.Done(detail), err
}

// noteLeftovers stores, for the report, the volumes that are still there and the Nodes of other machines.
func (s nodeStep) noteLeftovers(ctx context.Context) error {
	volumes, err := s.Kube.Volumes(ctx, s.Teardown.Storage(), "")
	if err != nil {
		return err
	}

	unmanaged, err := s.Kube.UnmanagedNodes(ctx, xslices.Map(s.Teardown.Plan.Machines, (*pb.MachinePlan).GetId))
	if err != nil {
		return err
	}

	return s.change(ctx, func(spec *pb.NodeStepSpec) { spec.Volumes, spec.Strangers = volumes, unmanaged })
}
