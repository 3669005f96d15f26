package node

import (
	"errors"
	"testing"

	"github.com/siderolabs/gen/xslices"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job/jobtest"
	"cleanslate.dev/cleanslate/internal/domain/rollout"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/state/storetest"
)

func voters(ids ...uint64) []rollout.EtcdMember {
	return xslices.Map(ids, func(id uint64) rollout.EtcdMember { return rollout.EtcdMember{ID: id} })
}

func TestAMemberLeavesOnlyIfMostOfTheOtherVotersAreHealthy(t *testing.T) {
	t.Parallel()

	const leaver = 1

	withLearner := append(voters(1, 2, 3), rollout.EtcdMember{ID: 4, Learner: true})

	for name, c := range map[string]struct {
		members []rollout.EtcdMember
		healthy []uint64
		safe    bool
	}{
		"none would remain":             {voters(1), []uint64{1}, false},
		"one of one":                    {voters(1, 2), []uint64{2}, true},
		"two of two":                    {voters(1, 2, 3), []uint64{2, 3}, true},
		"one of two":                    {voters(1, 2, 3), []uint64{2}, false},
		"the leaver does not count":     {voters(1, 2, 3), []uint64{1, 2}, false},
		"nor does one who is no member": {voters(1, 2, 3), []uint64{2, 9}, false},
		"nor a learner":                 {withLearner, []uint64{2, 4}, false},
		"a learner may be down":         {withLearner, []uint64{2, 3}, true},
		"two of three":                  {voters(1, 2, 3, 4), []uint64{2, 3}, true},
		"two of four":                   {voters(1, 2, 3, 4, 5), []uint64{2, 3}, false},
	} {
		if err := (remainingMembers{members: c.members, healthy: c.healthy}).checkQuorum(leaver); c.safe {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorIs(t, err, wait.EtcdQuorum, name)
		}
	}
}

func TestAMemberThatCannotLeaveIsRemovedOnlyByItsOwnIDAndWithQuorum(t *testing.T) {
	t.Parallel()

	r := jobtest.New(t, "t.etcd", resources.NodeStepType)
	healthy := remainingMembers{members: voters(1, 2, 3), healthy: []uint64{2, 3}}

	_, err := removeMember(t.Context(), r.Job, healthy, 0)
	require.ErrorIs(t, err, wait.EtcdMemberUnknown, "the member that is down may be another's")

	_, err = removeMember(t.Context(), r.Job, healthy, 2)
	require.ErrorIs(t, err, wait.EtcdQuorum)

	outcome, err := removeMember(t.Context(), r.Job, healthy, 9)
	require.NoError(t, err)
	assert.Equal(t, pb.StepResult_STEP_RESULT_DONE, outcome.Result)

	r.RefuseWrites()

	_, err = removeMember(t.Context(), r.Job, healthy, 1)
	assert.ErrorIs(t, err, jobtest.ErrFull, "its intent comes before any call")
}

func TestWithNoOtherControlPlaneOnlyAMachineThatNeverHadEtcdGoesOn(t *testing.T) {
	t.Parallel()

	for name, c := range map[string]struct {
		incarnation *pb.IncarnationSpec
		member      uint64
		goesOn      bool
	}{
		"nothing ever ran":    {&pb.IncarnationSpec{BootstrapMachine: "other"}, 0, true},
		"Kubernetes came up":  {&pb.IncarnationSpec{CameUp: true}, 0, false},
		"it was bootstrapped": {&pb.IncarnationSpec{BootstrapMachine: "m"}, 0, false},
		"it was seen in etcd": {&pb.IncarnationSpec{}, 7, false},
	} {
		r, res := jobtest.New(t, "t.etcd", resources.NodeStepType), resources.NewNodeStep("t.etcd")

		storetest.Create(t, r.Store, res, &pb.NodeStepSpec{}, omni.LabelCluster, "c", resources.LabelMachine, "m")
		storetest.Create(t, r.Store, resources.NewIncarnation("c"), c.incarnation)
		storetest.Create(t, r.Store, resources.NewMachine("m"), &pb.MachineSpec{EtcdMember: c.member})

		outcome, err := leaveEtcd(t.Context(), r.Job, res)
		assert.Equal(t, c.goesOn, outcome != nil, name)
		assert.Equal(t, !c.goesOn, errors.Is(err, wait.EtcdPeers), name)
	}
}
