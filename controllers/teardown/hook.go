package teardown

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/fleet"
	"cleanslate.dev/cleanslate/internal/kube"
)

// NewHookRun returns the controller that runs each hook as a Job, once.
func NewHookRun() *job.Controller {
	return job.New(job.Spec{
		Name: "HookRun",
		Keys: []resource.Type{resources.HookRunType},
		Triggers: job.On(job.ItsSteps(resources.HookRunType), resources.TeardownRequestType).
			With(job.OfItsCluster(resources.HookRunType), resources.MachineType, resources.DebtType),
		Reads:   stepReads,
		Outputs: []resource.Type{resources.HookRunType},
		Run: func(ctx context.Context, j *job.Job) error {
			if err := dropJob(ctx, j); err != nil {
				j.Log.Warn("a hook's Job is left in the cluster", zap.Error(err))
			}

			return runStep(ctx, j, resources.NewHookRun, j.ID, func(res *resources.HookRun) (string, error) {
				return withKubernetes(ctx, j, res, fleet.HookPrefix+fleet.Value(res).Name, func(k *kubeStep) (string, error) {
					return newHookRun(k, fleet.Value(res)).run(ctx)
				})
			})
		},
	})
}

// dropJob removes the Job of a dismissed hook from a cluster that lives on, where it may still be at work on a machine
// that has been put back.
func dropJob(ctx context.Context, j *job.Job) error {
	res, err := fleet.Find[*resources.HookRun](ctx, j, j.ID)
	if res == nil || !fleet.Leaving(res) || resources.MachineOf(res) == "" || fleet.Value(res).JobUid == "" {
		return err
	}

	_, err = withKubernetes(ctx, j, res, "", func(k *kubeStep) (string, error) {
		return "", k.kube.Job(fleet.Value(res).JobNamespace, fleet.Value(res).JobName).Stop(ctx, fleet.Value(res).JobUid)
	})

	return err
}

// hookRun is one run of the step.
type hookRun struct {
	*kubeStep

	spec *pb.HookRunSpec
	hook *pb.Hook
	job  kube.Job
}

// newHookRun names the Job for the step, so that a server which stopped just after creating it finds it again.
func newHookRun(k *kubeStep, spec *pb.HookRunSpec) hookRun {
	hook := k.teardown.Hooks[slices.IndexFunc(k.teardown.Hooks, func(h *pb.Hook) bool { return h.Name == spec.Name })]
	unique := sha256.Sum256(fmt.Append(nil, k.ID, k.res.Metadata().Created().UnixNano()))

	return hookRun{kubeStep: k, spec: spec, hook: hook, job: k.kube.Job(hook.Namespace, fmt.Sprintf("cleanslate-%s-%x", hook.Name, unique[:4]))}
}

func (h hookRun) store(ctx context.Context) error {
	return job.Change(ctx, h.Job, resources.NewHookRun, h.ID, func(s *pb.HookRunSpec) { proto.Reset(s); proto.Merge(s, h.spec) })
}

func (h hookRun) run(ctx context.Context) (string, error) {
	h.limit(durationpb.New(max(h.hook.Timeout.AsDuration(), time.Second)), false)

	if h.spec.Started != nil {
		h.deadline = h.teardown.Deadline(h.spec.Started.AsTime(), h.timeout)
	}

	skipped := h.givenUp()

	switch {
	case h.spec.Failure != "":
	case skipped != "":
		return skipped, h.breakOff(ctx, "")
	case h.spec.JobUid == "":
		err := h.start(ctx)
		if err == nil || !h.overdue() || !h.hook.ContinueOnFailure {
			return "", cmp.Or(err, job.ErrAgain)
		}

		h.spec.Failure = "it never started: " + err.Error()
	default:
		if err := h.attend(ctx, h.await); err != nil || h.spec.Failure == "" {
			return "succeeded", err
		}
	}

	switch outcome := fleet.OutcomeFailed + h.spec.Failure; {
	case skipped != "":
		return outcome + "; " + skipped, nil
	case h.hook.ContinueOnFailure:
		return outcome, nil
	}

	h.deadline = time.Time{}

	return "", h.wait(fmt.Sprintf("a decision: Job %s/%s failed (%s), and is not run again", h.job.Namespace, h.job.Name, h.spec.Failure),
		fmt.Sprintf("see its log in `cleanslate get hookrun %s -o yaml`; ", h.ID))
}

func (h hookRun) start(ctx context.Context) error {
	env, err := h.environment(ctx)
	if err == nil {
		h.spec.JobUid, err = h.job.Start(ctx, h.hook, env)
	}

	if err != nil {
		return err
	}

	h.spec.JobNamespace, h.spec.JobName, h.spec.Started = h.job.Namespace, h.job.Name, timestamppb.Now()

	return h.store(ctx)
}

func (h hookRun) end(ctx context.Context, failure string) error {
	if h.spec.Failure = failure; h.spec.JobUid != "" {
		h.spec.Log = h.job.Log(ctx, h.spec.JobUid)
	}

	return h.store(ctx)
}

// breakOff ends a hook whose Job may still run. A cluster that does not answer cannot hold that up.
func (h hookRun) breakOff(ctx context.Context, failure string) error {
	if err := h.end(ctx, failure); err != nil || h.spec.JobUid == "" {
		return err
	}

	if err := h.job.Stop(ctx, h.spec.JobUid); err != nil {
		h.spec.Log = append(h.spec.Log, "("+err.Error()+")")
	}

	return h.store(ctx)
}

// await returns when the hook has ended. A Job that ended in time counts also if nobody saw that in time.
func (h hookRun) await(ctx context.Context) error {
	for {
		state, err := h.job.State(ctx, h.spec.JobUid)
		why := strings.TrimSuffix("; "+state.Failure, "; ")

		switch {
		case state.Ended:
			return h.end(ctx, state.Failure)
		case h.overdue() && ctx.Err() == nil && (err == nil || h.hook.ContinueOnFailure):
			return h.breakOff(ctx, "it did not end within "+h.timeout.String()+why)
		case err != nil:
			return err
		}

		conclude(h.spec.Step, "", h.wait(fmt.Sprintf("Job %s/%s to end%s", h.job.Namespace, h.job.Name, why), ""))

		if err = cmp.Or(h.store(ctx), h.job.AwaitChange(ctx, state)); err != nil {
			return err
		}
	}
}

// environment tells a hook what is about to be wiped.
func (h hookRun) environment(ctx context.Context) (map[string]string, error) {
	type owned struct {
		Machine string `json:"machine"`
		Name    string `json:"name,omitempty"`
		Serial  string `json:"serial,omitempty"`
		WWID    string `json:"wwid,omitempty"`
		Size    uint64 `json:"size"`
	}

	plan, disks := h.teardown.Plan, []owned{}

	for _, machine := range plan.Machines {
		for _, d := range fleet.ToWipe(machine) {
			disks = append(disks, owned{Machine: machine.Id, Name: cmp.Or(d.Names...), Serial: d.Identity.Serial, WWID: d.Identity.Wwid, Size: d.Size})
		}
	}

	text, textErr := json.Marshal(disks)
	nodes, nodesErr := h.kube.Nodes(ctx, plan.Machine)
	env := map[string]string{"CLEANSLATE_CLUSTER": omni.ClusterOf(h.res), "CLEANSLATE_DISKS": string(text), "CLEANSLATE_MACHINE": plan.Machine, "CLEANSLATE_NODE": ""}

	for _, node := range nodes {
		env["CLEANSLATE_NODE"] = node.Name
	}

	return env, cmp.Or(textErr, nodesErr)
}
