//go:build simulation

package simulation

import (
	"cmp"
	"slices"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/gen/xslices"

	"cleanslate.dev/cleanslate/api/pb"
)

const (
	ready = pb.ClusterPhase_CLUSTER_PHASE_READY
	gone  = pb.ClusterPhase_CLUSTER_PHASE_GONE
)

// scenario is what a schedule is about. Each starts with free machines.
type scenario struct {
	name string
	play func(*schedule, cluster)
	// weight is how often it is chosen. The short ones are played more often.
	weight int
	// Unless these say otherwise, there is one control plane, sometimes a worker or two, and sometimes a Talos that cannot run the agent.
	controlPlanes           int
	needsWorker, needsAgent bool
	// replicated puts the state in etcd, under two servers.
	replicated bool
}

var scenarios = []scenario{
	{name: "deletion", play: (*schedule).deleteCluster, weight: 5},
	{name: "deletion of a cluster that is not ready", play: (*schedule).deleteUnready, weight: 3},
	{name: "leaving worker", play: (*schedule).leave, weight: 2, needsWorker: true},
	{name: "leaving control plane", play: (*schedule).leave, weight: 1, controlPlanes: 3},
	{name: "upgrade of Talos", play: (*schedule).upgradeTalos, weight: 2, needsAgent: true},
	{name: "change of configuration", play: (*schedule).reconfigure, weight: 2},
	{name: "swapped disk", play: (*schedule).swapDisk, weight: 3},
	{name: "replaced disk", play: (*schedule).replaceDisk, weight: 2},
	{name: "disk wiped again", play: (*schedule).wipeAgain, weight: 3, needsWorker: true},
	{name: "abandoned worker that returns", play: (*schedule).loseWorker, weight: 2, needsWorker: true},
	{name: "all control planes gone", play: (*schedule).loseControlPlanes, weight: 3},
	{name: "wipe by name", play: (*schedule).wipeByName, weight: 4, needsAgent: true},
	{name: "retirement", play: (*schedule).retire, weight: 4, needsAgent: true},
	{name: "restore of the state", play: (*schedule).restoreState, weight: 3},
	{name: "restore of an outdated backup", play: (*schedule).restoreOutdated, weight: 2},
	{name: "restore of etcd", play: (*schedule).restoreEtcd, weight: 1},
	{name: "old copy of the state", play: (*schedule).useOldCopy, weight: 2},
	{name: "failover", play: (*schedule).failOver, weight: 3, replicated: true},
}

// round has each scenario as often as its weight says.
var round = xslices.FlatMap(scenarios, func(one scenario) []scenario { return slices.Repeat([]scenario{one}, one.weight) })

// scenarioOf takes them in turn, so that any hundred seeds in a row have each.
func scenarioOf(seed uint64) scenario { return round[seed%uint64(len(round))] }

// story plays a scenario from an empty lab on.
func (s *schedule) story(chosen scenario) {
	c := cluster{talos: firstTalos, kubernetes: firstKubernetes}
	if !chosen.needsAgent && s.chance(4) {
		c.talos = oldTalos
	}

	controlPlanes, workers := cmp.Or(chosen.controlPlanes, 1), 0
	if chosen.needsWorker || s.chance(6) {
		workers = pick(s, 1, 1, 1, 1, 2)
	}

	s.log("plays", chosen.name, "on Talos", c.talos, "with", workers, "workers")

	s.oracle.judged = map[resource.Resource]bool{}

	s.startLab(controlPlanes+workers, c.talos)

	for _, m := range s.machines[:controlPlanes] {
		m.controlPlane = true
	}

	s.placeServers(chosen.replicated)
	s.startServers()
	s.register()

	chosen.play(s, c)

	if s.calm(); len(s.violations) == 0 {
		s.cover(chosen.name)
	}
}

// declare makes all machines members of a new cluster.
func (s *schedule) declare(c cluster) {
	for _, m := range s.machines {
		m.member = true
	}

	s.oracle.since, s.oracle.bootstraps = time.Now(), 0

	s.disturb(1)
	s.sync(c)
}

// create makes a cluster, and gives its disks data.
func (s *schedule) create(c cluster) {
	s.declare(c)
	s.await(ready)

	for _, m := range s.machines {
		s.fill(m.quick)
		s.fill(m.full)
	}
}

// tearDown deletes the cluster while things go wrong.
func (s *schedule) tearDown() {
	s.disturb(3)
	s.askToDelete()
	s.await(gone)
	s.settle()
}

func (s *schedule) lastMachine() *machine { return s.machines[len(s.machines)-1] }
