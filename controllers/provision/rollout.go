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
	"cleanslate.dev/cleanslate/internal/state/query"
)

// NewRollout returns the controller that grants rollout slots to the machines which have asked for one.
func NewRollout() *job.Controller {
	var memory job.Memory[slots]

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

// declarations can change any machine's turn, and their events may come after those of the machines. So a kept queue is dropped at
// any write to them, even for another cluster.
var declarations = []resource.Type{
	omni.ClusterType, omni.MachineSetType, omni.MachineSetNodeType, omni.ConfigPatchType, omni.ExtensionsConfigurationType, omni.KernelArgsType,
	resources.TemplateSyncType, resources.NodeStepType,
}

// slots is what is remembered of a cluster's rollout.
type slots struct {
	// queue is nil if no machine waits for a slot.
	queue *rollout.Queue
	// forming is set if a machine may yet queue. No event would tell that it need not after all, so the queue is read anew.
	forming bool

	// These are from before the queue was read.
	revision    int64
	incarnation *pb.IncarnationSpec
}

func grantSlots(ctx context.Context, j *job.Job, memory *job.Memory[slots]) error {
	known, revision := memory.Take(j), j.NoCopy().Revision(declarations...)

	sync, err := query.LoadSyncState(ctx, query.NoCopy(j), j.ID)
	if err != nil {
		return err
	}

	cluster, incarnation, err := changeable(ctx, j)
	if cluster == nil {
		return err
	}

	current, err := known.follow(ctx, j, cluster, incarnation, revision)
	if err == nil && !current {
		known = &slots{revision: revision, incarnation: incarnation}
		err = known.load(ctx, j, cluster)
	}

	if err == nil && known.queue != nil {
		err = known.grant(ctx, j, sync)
	}

	if err == nil {
		memory.Keep(j, known)
	}

	return err
}

// load reads the whole cluster, if any machine waits.
func (s *slots) load(ctx context.Context, j *job.Job, cluster *omni.Cluster) error {
	configs, err := query.List[*resources.MachineConfig](ctx, query.NoCopy(j), query.InCluster(j.ID))
	if !slices.ContainsFunc(configs, func(c *resources.MachineConfig) bool { return rollout.IsQueued(object.Spec(c)) }) {
		return err
	}

	_, members, err := loadRollout(ctx, j, cluster)
	s.queue, s.forming = rollout.NewQueue(members), slices.ContainsFunc(members, rollout.Member.MayYetQueue)

	return err
}

// follow reads only the control planes and the machines that have changed, and tells whether that was enough. It is not once a machine
// makes a new request, since those before it may have made one too.
func (s *slots) follow(ctx context.Context, j *job.Job, cluster *omni.Cluster, incarnation *pb.IncarnationSpec, revision int64) (enough bool, err error) {
	switch {
	case s == nil:
		return false, nil
	case s.queue == nil:
		queued, err := anyQueued(ctx, j, j.Changes.Machines())

		return !queued, err
	case s.forming, revision != s.revision, !proto.Equal(incarnation, s.incarnation):
		return false, nil
	}

	members, err := loadWithControlPlanes(ctx, j, cluster, j.Changes.Machines()...)

	for _, m := range members {
		if old := s.queue.Member(m.ID()); old == nil || m.MayYetQueue() || asksAnew(old.Config, m.Config) {
			return false, err
		}

		s.queue.Put(m)
	}

	return !s.queue.IsEmpty(), err
}

func anyQueued(ctx context.Context, j *job.Job, machines []string) (bool, error) {
	for _, id := range machines {
		if config, err := query.Lookup(ctx, query.NoCopy(j), resources.NewMachineConfig, id); err != nil || rollout.IsQueued(config) {
			return err == nil, err
		}
	}

	return false, nil
}

func asksAnew(before, now *pb.MachineConfigSpec) bool {
	return rollout.IsQueued(now) && !proto.Equal(before.GetRoll(), now.Roll)
}

func (s *slots) grant(ctx context.Context, j *job.Job, sync query.SyncState) error {
	cluster, incarnation, err := changeableSince(ctx, j, sync)
	if cluster == nil {
		return err
	}

	for _, member := range s.queue.Next(incarnation.RolloutPause) {
		asked := member.Config.Roll

		err = job.Change(ctx, j, resources.NewMachineConfig, member.ID(), func(config *pb.MachineConfigSpec) {
			if proto.Equal(config.Roll, asked) {
				config.Roll.Granted = true
				rollout.Enter(config.Roll, rollout.StagePrepare, j.Timestamp())
			}
		})
		if err != nil {
			return err
		}

		// The next run may begin before this write's event has come. If the request has changed instead, that is an event too.
		member.Config = proto.CloneOf(member.Config)
		member.Config.Roll.Granted = true
		s.queue.Put(member)
	}

	return nil
}
