package release

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/domain/wait"
)

func TestAPromisedReadBackGivesWayToTalosWipeOnlyAfterARebind(t *testing.T) {
	t.Parallel()

	refused := errors.New("the agent is refused")

	for name, c := range map[string]struct {
		owned    *pb.OwnedDiskSpec
		obstacle error
		waits    bool
	}{
		"the agent runs":        {&pb.OwnedDiskSpec{PlannedMechanism: pb.WipeMechanism_WIPE_MECHANISM_PROGRAM_FULL}, nil, false},
		"it was promised":       {&pb.OwnedDiskSpec{PlannedMechanism: pb.WipeMechanism_WIPE_MECHANISM_PROGRAM_QUICK}, refused, true},
		"it was not":            {&pb.OwnedDiskSpec{PlannedMechanism: pb.WipeMechanism_WIPE_MECHANISM_TALOS_FAST}, refused, false},
		"a rebind before that":  {&pb.OwnedDiskSpec{PlannedMechanism: pb.WipeMechanism_WIPE_MECHANISM_PROGRAM_FULL, PlannedGeneration: 1, Generation: 1}, refused, true},
		"a rebind has followed": {&pb.OwnedDiskSpec{PlannedMechanism: pb.WipeMechanism_WIPE_MECHANISM_PROGRAM_FULL, Generation: 1}, refused, false},
	} {
		err := checkMechanism(teardown.Chain{Owned: map[string]*pb.OwnedDiskSpec{"a": c.owned}}, []string{"a"}, c.obstacle)
		assert.Equal(t, c.waits, errors.Is(err, wait.AgentRefused), name)
		assert.Equal(t, c.waits, err != nil, name)
	}
}
