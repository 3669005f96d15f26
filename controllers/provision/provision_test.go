package provision

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job/jobtest"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/service/auth"
	"cleanslate.dev/cleanslate/internal/state/storetest"
)

func TestEtcdIsFoundedOnTheOldestControlPlaneAndNeverOnASecond(t *testing.T) {
	t.Parallel()

	var members []*clusterspec.Member

	for i, id := range []string{"young", "old", "leaving", "worker"} {
		set := storetest.Set("c", "s", omni.LabelControlPlane)
		if id == "worker" {
			set = storetest.Set("c", "s", omni.LabelWorker)
		}

		node := clusterspec.NewNode(set, id)
		node.Metadata().SetCreated(time.Unix(int64(1000-i), 0))

		if id == "leaving" {
			node.Metadata().SetPhase(resource.PhaseTearingDown)
		}

		members = append(members, &clusterspec.Member{Node: node})
	}

	assert.Same(t, members[1], firstControlPlane(members, &pb.IncarnationSpec{}))
	assert.Same(t, members[0], firstControlPlane(members, &pb.IncarnationSpec{BootstrapMachine: "young", BootstrapRequested: true}))
	assert.Nil(t, firstControlPlane(members, &pb.IncarnationSpec{BootstrapMachine: "removed", BootstrapRequested: true}), "its call may have arrived")
	assert.Nil(t, firstControlPlane(members[2:], &pb.IncarnationSpec{}))
}

func TestATeardownWaitsAWhileForWhatIsOnItsWayToAMachine(t *testing.T) {
	t.Parallel()

	r := jobtest.New(t, "m")
	storetest.Create(t, r.Store, resources.NewMachine("m"), &pb.MachineSpec{}) // it has no address, and so never answers

	ago := func(d time.Duration) *timestamppb.Timestamp { return timestamppb.New(r.Clock.Now().Add(-d)) }

	for name, c := range map[string]struct {
		config *pb.MachineConfigSpec
		waits  *wait.Error
	}{
		"nothing was sent":           {nil, nil},
		"a configuration landed":     {&pb.MachineConfigSpec{Sent: ago(0)}, nil},
		"one is in flight":           {&pb.MachineConfigSpec{Sent: ago(flightTime), InFlight: true}, wait.MachineUnreachable},
		"one never arrived":          {&pb.MachineConfigSpec{Sent: ago(flightTime + time.Second), InFlight: true}, nil},
		"an upgrade is under way":    {&pb.MachineConfigSpec{Upgrade: &pb.TalosUpgrade{Sent: ago(upgradeTime - time.Second)}}, wait.UpgradeUnfinished},
		"it never came back":         {&pb.MachineConfigSpec{Upgrade: &pb.TalosUpgrade{Sent: ago(upgradeTime)}}, nil},
		"an upgrade was turned down": {&pb.MachineConfigSpec{Upgrade: &pb.TalosUpgrade{Sent: ago(0), Refusal: "no"}}, nil},
	} {
		if err := awaitLanding(t.Context(), r.Job, c.config); c.waits == nil {
			assert.NoError(t, err, name)
		} else if assert.Error(t, err, name) {
			assert.ErrorIs(t, wait.Of(err), c.waits, name)
		}
	}
}

func TestTheLongestWaitsAreNotifiedAndAReadersCopyQuotesNoPatch(t *testing.T) {
	t.Parallel()

	tasks := []*pb.Task{{Step: "join", Machine: "not waiting"}}

	for i := range 2 * maxNotifications {
		tasks = append(tasks, &pb.Task{Step: "join", Machine: fmt.Sprint(i), Blocker: wait.ConfigInvalid.Because(errors.New("hunter2")).Blocker(nil, time.Unix(int64(1000-i), 0))})
	}

	all := notifications("c", tasks, nil)
	require.Len(t, all, maxNotifications)

	for i, n := range all {
		forReaders, _ := n.Metadata().Annotations().Get(auth.AnnotationReaderBody)

		assert.Equal(t, fmt.Sprint("c.join.", 2*maxNotifications-1-i), n.Metadata().ID())
		assert.Contains(t, n.TypedSpec().Value.Body, "hunter2")
		assert.Contains(t, forReaders, auth.Hidden)
		assert.NotContains(t, forReaders, "hunter2")
	}
}
