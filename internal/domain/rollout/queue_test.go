package rollout_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/gen/xslices"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/omnipb"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
	"cleanslate.dev/cleanslate/internal/domain/rollout"
	"cleanslate.dev/cleanslate/internal/domain/wait"
)

// member is in the set of its ID's first letter. That of the control planes is "c", and "w" allows two at once.
func member(id string, roll *pb.Roll, changes ...func(*rollout.Member)) rollout.Member {
	set := omni.NewMachineSet(id[:1])
	spec := set.TypedSpec().Value
	spec.UpdateStrategy = omnipb.MachineSetSpec_STRATEGY_ROLLING

	switch id[0] {
	case 'c':
		set.Metadata().Labels().Set(omni.LabelControlPlane, "")
	case 'w':
		spec.UpdateStrategyConfig = &omnipb.MachineSetSpec_StrategyConfig{Rolling: &omnipb.MachineSetSpec_StrategyConfig_Rolling{MaxParallelism: 2}}
	}

	m := rollout.Member{
		Member: &clusterspec.Member{Cluster: omni.NewCluster("test"), Set: set, Node: clusterspec.NewNode(set, id)},
		Config: &pb.MachineConfigSpec{Applied: "old", Roll: roll}, Reachable: true,
	}

	for _, change := range changes {
		change(&m)
	}

	return m
}

func TestSlotsAreGrantedInOrderAndToOneSetAtATime(t *testing.T) {
	t.Parallel()

	queued, granted, reboot, upgrade := &pb.Roll{}, &pb.Roll{Granted: true}, &pb.Roll{Reboots: true}, &pb.Roll{Reboots: true, Upgrades: true}
	current := func(m *rollout.Member) { m.Current = true }
	off := func(m *rollout.Member) { m.Reachable = false }
	locked := func(m *rollout.Member) { m.Node.Metadata().Annotations().Set(omni.AnnotationMachineLocked, "") }
	leaving := func(m *rollout.Member) {
		m.Node.Metadata().SetPhase(resource.PhaseTearingDown)
		m.Drains = true
	}

	for name, c := range map[string]struct {
		granted string
		members []rollout.Member
	}{
		"control planes go first":                        {"c1", []rollout.Member{member("a1", queued), member("c2", queued), member("c1", queued)}},
		"one that is not compared yet is waited for":     {"", []rollout.Member{member("c1", nil), member("w1", queued)}},
		"a set goes as its strategy allows":              {"w1 w2", []rollout.Member{member("c1", nil, current), member("w1", queued), member("w2", queued), member("w3", queued), member("x1", queued)}},
		"an upgrade has a strategy of its own":           {"w1", []rollout.Member{member("w1", upgrade), member("w2", upgrade)}},
		"another set waits":                              {"", []rollout.Member{member("a1", queued), member("w1", granted)}},
		"one that is off is passed over":                 {"w2", []rollout.Member{member("c1", nil, off), member("w1", queued, off), member("w2", queued)}},
		"but not a control plane in an upgrade":          {"", []rollout.Member{member("c1", nil, off), member("w1", upgrade)}},
		"nor one that has its slot":                      {"", []rollout.Member{member("a1", granted, off), member("a2", queued)}},
		"one in mid-change is upgraded before any other": {"w2", []rollout.Member{member("c1", upgrade), member("w1", upgrade), member("w2", &pb.Roll{Upgrades: true, Changes: 1})}},
		"and holds them up if it is off":                 {"", []rollout.Member{member("c1", upgrade), member("w2", &pb.Roll{Upgrades: true, Changes: 1}, off)}},
		"unless it is locked":                            {"a2", []rollout.Member{member("a1", granted, off, locked), member("a2", queued)}},
		"no machine reboots while one leaves":            {"", []rollout.Member{member("a1", nil, leaving), member("a2", reboot)}},
		"though it may be reconfigured":                  {"a2", []rollout.Member{member("a1", nil, leaving), member("a2", queued)}},
	} {
		queue := rollout.NewQueue(c.members)
		waits := queue.Waits(nil)
		maps.DeleteFunc(waits, func(_ string, w *wait.Error) bool { return w != nil })
		assert.Equal(t, c.granted, strings.Join(slices.Sorted(maps.Keys(waits)), " "), name)

		assert.Equal(t, c.granted, strings.Join(xslices.Map(queue.Next(nil), rollout.Member.ID), " "), name)

		for id, w := range queue.Waits(&pb.RolloutPause{}) {
			assert.NotNil(t, w, "%s, paused: %s", name, id)
		}
	}
}

func TestAQueueThatHasFollowedItsMembersIsLikeANewOne(t *testing.T) {
	t.Parallel()

	random := rand.New(rand.NewPCG(1, 2))
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	anyhow := func(id string) rollout.Member {
		m := member(id, nil)
		if m.Current, m.Reachable, m.Drains = !oneIn(8), !oneIn(8), oneIn(20); oneIn(2) {
			m.Current, m.Config.Roll = false, &pb.Roll{Granted: oneIn(8), Reboots: oneIn(2), Upgrades: oneIn(4), Changes: random.Uint32N(9) / 8}
		}

		if oneIn(8) {
			m.Node.Metadata().Annotations().Set(omni.AnnotationMachineLocked, "")
		}

		return m
	}

	members, granted := xslices.Map([]string{"c1", "c2", "a1", "w1", "w2", "w3", "w4"}, anyhow), 0
	queue := rollout.NewQueue(slices.Clone(members))

	for range 2000 {
		i := random.IntN(len(members))
		members[i] = anyhow(members[i].ID())
		queue.Put(members[i])

		waits := rollout.NewQueue(members).Waits(nil)
		require.Equal(t, waits, queue.Waits(nil))

		maps.DeleteFunc(waits, func(_ string, w *wait.Error) bool { return w != nil })
		require.ElementsMatch(t, slices.Collect(maps.Keys(waits)), xslices.Map(queue.Next(nil), rollout.Member.ID))

		granted += len(waits)
	}

	assert.Greater(t, granted, 500)
}

func TestAKubernetesUpgradeWaitsForAControlPlaneOrElseForTheLastWorker(t *testing.T) {
	t.Parallel()

	current, off := func(m *rollout.Member) { m.Current = true }, func(m *rollout.Member) { m.Reachable = false }
	workers := []rollout.Member{member("x1", nil), member("w2", nil), member("x2", nil, current), member("x3", nil, off)}

	assert.Equal(t, "c1", rollout.Behind(append(workers, member("c1", nil, current, off))).ID())
	assert.Equal(t, "x1", rollout.Behind(append(workers, member("c1", nil, current))).ID())
	assert.Nil(t, rollout.Behind(workers[2:]))
}

func TestKubernetesGoesUpOneMinorAndBackOnlyWhileAPIServersAreUpgraded(t *testing.T) {
	t.Parallel()

	members := func(kubelet string) map[string]machineconfig.Images {
		return map[string]machineconfig.Images{"m": {machineconfig.APIServer: "a:v1.34.3", machineconfig.Kubelet: "k:v" + kubelet}}
	}

	for _, c := range []struct {
		upgrade              *pb.KubernetesUpgrade
		to, kubelet, refusal string
	}{
		{nil, "1.35.0", "1.32.0", ""},
		{nil, "1.35.0", "1.31.0", "more than 3 minor versions behind"},
		{nil, "1.36.0", "1.34.3", "skips a minor"},
		{nil, "1.34.2", "1.34.3", "downgrade"},
		{&pb.KubernetesUpgrade{To: "1.35.99"}, "1.35.1", "1.34.3", ""},
		{&pb.KubernetesUpgrade{To: "1.35.0", Released: 1}, "1.34.3", "1.34.3", ""},
		{&pb.KubernetesUpgrade{To: "1.35.0", Released: 1}, "1.35.1", "1.34.3", "under way"},
		{&pb.KubernetesUpgrade{To: "1.35.0", Released: 2}, "1.34.3", "1.34.3", "under way"},
	} {
		err := rollout.CheckKubernetesChange(&pb.IncarnationSpec{KubernetesVersion: "1.34.3", KubernetesUpgrade: c.upgrade}, c.to, members(c.kubelet))
		if c.refusal == "" {
			assert.NoError(t, err, c)
		} else {
			assert.ErrorContains(t, err, c.refusal, c)
		}
	}
}
