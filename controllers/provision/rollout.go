package provision

import (
	"context"
	"slices"

	"github.com/cosi-project/runtime/pkg/resource"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/rollout"
	"cleanslate.dev/cleanslate/internal/service/memberconfig"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// NewRollout returns the controller that grants rollout slots to the machines which have asked for one.
func NewRollout() *job.Controller {
	var memory job.Memory[emptyQueue]

	return job.New(job.Spec{
		Name: "Rollout",
		Keys: []resource.Type{omni.ClusterType, resources.IncarnationType, resources.TemplateSyncType},
		Triggers: job.On(job.ItsCluster,
			omni.MachineSetType, omni.MachineSetNodeType, resources.MachineType, resources.MachineConfigType, resources.NodeStepType),
		Outputs:       []resource.Type{resources.MachineConfigType},
		Run:           func(ctx context.Context, j *job.Job) error { return grantSlots(ctx, j, &memory) },
		StateOnly:     true,
		ClusterScoped: true,
	})
}

func loadRollout(ctx context.Context, j *job.Job, cluster *omni.Cluster) ([]memberconfig.Subject, []rollout.Member, error) {
	r := query.NoCopy(j)

	declared, err := query.Members(ctx, r, cluster)
	if err != nil {
		return nil, nil, err
	}

	subjects, err := memberconfig.LoadAll(ctx, r, declared)
	if err != nil {
		return nil, nil, err
	}

	members, err := memberconfig.InRollout(ctx, r, subjects)

	return subjects, members, err
}

// emptyQueue is remembered of a cluster in which no machine waits for a slot.
type emptyQueue struct{}

// anyQueued looks only at the machines that have changed, if none waited before.
func anyQueued(ctx context.Context, j *job.Job, wasEmpty bool) (bool, error) {
	if !wasEmpty {
		configs, err := query.List[*resources.MachineConfig](ctx, query.NoCopy(j), query.InCluster(j.ID))

		return slices.ContainsFunc(configs, func(c *resources.MachineConfig) bool { return rollout.IsQueued(object.Spec(c)) }), err
	}

	for _, id := range j.Changes.Machines() {
		if config, err := query.Lookup(ctx, query.NoCopy(j), resources.NewMachineConfig, id); err != nil || rollout.IsQueued(config) {
			return err == nil, err
		}
	}

	return false, nil
}

func grantSlots(ctx context.Context, j *job.Job, memory *job.Memory[emptyQueue]) error {
	wasEmpty := memory.Take(j) != nil

	sync, err := query.LoadSyncState(ctx, query.NoCopy(j), j.ID)
	if err != nil {
		return err
	}

	cluster, incarnation, err := changeable(ctx, j)
	if cluster == nil {
		return err
	}

	switch queued, err := anyQueued(ctx, j, wasEmpty); {
	case err != nil:
		return err
	case !queued:
		memory.Keep(j, &emptyQueue{})

		return nil
	}

	_, members, err := loadRollout(ctx, j, cluster)
	if err != nil {
		return err
	}

	if cluster, _, err = changeableSince(ctx, j, sync); cluster == nil {
		return err
	}

	waits := rollout.Next(members, incarnation)

	for _, member := range members {
		if obstacle, queued := waits[member.ID()]; !queued || obstacle != nil {
			continue
		}

		err = job.Change(ctx, j, resources.NewMachineConfig, member.ID(), func(s *pb.MachineConfigSpec) {
			if proto.Equal(s.Roll, member.Config.Roll) {
				s.Roll.Granted = true
				rollout.Enter(s.Roll, rollout.StagePrepare, j.Timestamp())
			}
		})
		if err != nil {
			return err
		}
	}

	return nil
}
