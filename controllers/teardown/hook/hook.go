// Package hook is the step that runs a hook as a Kubernetes Job.
package hook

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

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/controllers/teardown/internal/kubestep"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/kube"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// NewController returns the controller that runs each hook as a Job, once.
func NewController() *job.Controller {
	return job.New(job.Spec{
		Name: "HookRun",
		Keys: []resource.Type{resources.HookRunType},
		Triggers: job.On(job.ItsSteps(resources.HookRunType), resources.TeardownRequestType).
			With(job.OfItsCluster(resources.HookRunType), resources.MachineType, resources.DebtType),
		Outputs: []resource.Type{resources.HookRunType},
		Run: func(ctx context.Context, j *job.Job) error {
			if err := dropJob(ctx, j); err != nil {
				j.Log().Warn("a hook's Job is left in the cluster", zap.Error(err))
			}

			return step.Run(ctx, j, resources.NewHookRun, j.ID, func(res *resources.HookRun) (*teardown.Outcome, error) {
				return kubestep.Run(ctx, j, res, teardown.HookPrefix+object.Spec(res).Name, func(k *kubestep.Step) (*teardown.Outcome, error) {
					return newHookRun(k, object.Spec(res)).run(ctx)
				})
			})
		},
	})
}

// dropJob removes the Job of a cancelled hook from a cluster that lives on, where it may still be at work on a machine
// that has been put back.
func dropJob(ctx context.Context, j *job.Job) error {
	res, err := query.Find[*resources.HookRun](ctx, j, j.ID)
	if res == nil || !object.IsTearingDown(res) || resources.MachineOf(res) == "" || object.Spec(res).JobUid == "" {
		return err
	}

	_, err = kubestep.Run(ctx, j, res, "", func(k *kubestep.Step) (*teardown.Outcome, error) {
		return nil, k.Kube.Job(object.Spec(res).JobNamespace, object.Spec(res).JobName).Stop(ctx, object.Spec(res).JobUid)
	})

	return err
}

// hookRun is one run of the step.
type hookRun struct {
	*kubestep.Step

	spec *pb.HookRunSpec
	hook *pb.Hook
	job  kube.Job
}

// newHookRun names the Job for the step, so that a server which stopped just after creating it finds it again.
func newHookRun(k *kubestep.Step, spec *pb.HookRunSpec) hookRun {
	hook := k.Teardown.Hooks[slices.IndexFunc(k.Teardown.Hooks, func(h *pb.Hook) bool { return h.Name == spec.Name })]
	if retries := k.Teardown.Retries(k.StepName); retries > spec.Retries && spec.Failure != "" {
		spec = &pb.HookRunSpec{Step: spec.Step, Name: spec.Name, Retries: retries}
	}

	unique := sha256.Sum256(fmt.Append(nil, k.ID, k.Resource.Metadata().Created().UnixNano()+int64(spec.Retries)))

	return hookRun{Step: k, spec: spec, hook: hook, job: k.Kube.Job(hook.Namespace, fmt.Sprintf("cleanslate-%s-%x", hook.Name, unique[:4]))}
}

func (h hookRun) store(ctx context.Context) error {
	return job.Change(ctx, h.Job, resources.NewHookRun, h.ID, func(s *pb.HookRunSpec) { proto.Reset(s); proto.Merge(s, h.spec) })
}

func (h hookRun) run(ctx context.Context) (*teardown.Outcome, error) {
	h.Limit(durationpb.New(max(h.hook.Timeout.AsDuration(), time.Second)), false)

	if h.spec.Started != nil {
		h.Deadline = h.Teardown.Deadline(h.spec.Started.AsTime(), h.Timeout)
	}

	skipped := h.GivenUp()

	switch {
	case h.spec.Failure != "":
	case skipped != nil:
		return skipped, h.breakOff(ctx, "")
	case h.spec.JobUid == "":
		err := h.start(ctx)
		if err == nil {
			return nil, job.ErrAgain
		}

		if !h.Overdue() || !h.hook.ContinueOnFailure {
			return nil, err
		}

		// The refusal may quote the Job, which readers may not see. They get no log.
		h.spec.Log = []string{"(" + err.Error() + ")"}

		if err = h.end(ctx, "it never started"); err != nil {
			return nil, err
		}
	default:
		if err := h.Attend(ctx, h.await); err != nil || h.spec.Failure == "" {
			return teardown.Done("succeeded"), err
		}
	}

	switch outcome := teardown.Failed(h.spec.Failure); {
	case skipped != nil:
		return outcome.And(skipped.Detail), nil
	case h.hook.ContinueOnFailure:
		return outcome, nil
	}

	h.Deadline = time.Time{}

	return nil, h.Wait(wait.HookFailed.About(h.job.Namespace+"/"+h.job.Name).Note(h.spec.Failure).Try(
		wait.Run("to see its log", "cleanslate get hookrun "+wait.Quote(h.ID)+" -o yaml"),
		wait.Retry(omni.ClusterOf(h.Resource), h.Teardown.Plan.Machine, h.StepName),
	))
}

func (h hookRun) start(ctx context.Context) error {
	env, err := h.environment(ctx)
	if err == nil {
		h.spec.JobUid, err = h.job.Start(ctx, h.hook, env)
	}

	if err != nil {
		return err
	}

	h.spec.JobNamespace, h.spec.JobName, h.spec.Started = h.job.Namespace, h.job.Name, h.Timestamp()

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
		case h.Overdue() && ctx.Err() == nil && (err == nil || h.hook.ContinueOnFailure):
			return h.breakOff(ctx, "it did not end within "+h.Timeout.String()+why)
		case err != nil:
			return err
		}

		running := wait.HookRunning.About(h.job.Namespace + "/" + h.job.Name)
		if state.Failure != "" {
			running = running.Note(state.Failure)
		}

		step.Conclude(h.Job, h.spec.Step, nil, h.Wait(running))

		if err := h.store(ctx); err != nil {
			return err
		}

		if err := h.job.AwaitChange(ctx, state); err != nil {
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

	plan, disks := h.Teardown.Plan, []owned{}

	for _, machine := range plan.Machines {
		for _, d := range teardown.ToWipe(machine) {
			disks = append(disks, owned{Machine: machine.Id, Name: cmp.Or(d.Names...), Serial: d.Identity.Serial, WWID: d.Identity.Wwid, Size: d.Size})
		}
	}

	text, err := json.Marshal(disks)
	if err != nil {
		return nil, err
	}

	nodes, err := h.Kube.Nodes(ctx, plan.Machine)
	if err != nil {
		return nil, err
	}

	env := map[string]string{"CLEANSLATE_CLUSTER": omni.ClusterOf(h.Resource), "CLEANSLATE_DISKS": string(text), "CLEANSLATE_MACHINE": plan.Machine, "CLEANSLATE_NODE": ""}

	for _, node := range nodes {
		env["CLEANSLATE_NODE"] = node.Name
	}

	return env, nil
}
