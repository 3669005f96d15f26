package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/gen/xslices"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	talosclient "github.com/siderolabs/talos/pkg/machinery/client"
	clientconfig "github.com/siderolabs/talos/pkg/machinery/client/config"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/lab/labtest"
	"cleanslate.dev/cleanslate/internal/state/query"
)

const nextTalos = "v1.13.10"

// runningTalos gives the machines so far a version of Talos.
func runningTalos(version string) setup {
	return func(o *lab.Options) {
		for i := range o.Spec.Machines {
			o.Spec.Machines[i].Talos = version
		}
	}
}

// atTalos sets a template's talos.version.
func atTalos(template, version string) string {
	before, rest, _ := strings.Cut(template, "talos: {version: ")
	_, after, _ := strings.Cut(rest, "}")

	return before + "talos: {version: " + version + "}" + after
}

func onWorkers(template, keys string) string {
	return strings.Replace(template, "kind: Workers\n", "kind: Workers\n"+keys+"\n", 1)
}

// withControlPlanes makes a template's first machines its control planes.
func withControlPlanes(template string, count int) string {
	for i := 1; i < count; i++ {
		template = strings.Replace(template, "  - "+uuidOf(i)+"\n", "", 1)
		template = strings.Replace(template, "]\n---\nkind: Workers", ", "+uuidOf(i)+"]\n---\nkind: Workers", 1)
	}

	return template
}

func (r *rig) ready() string {
	r.Helper()
	r.ok("status", "test", "--wait", patience.String())

	return r.ok("status", "test")
}

func (r *rig) runsTalos(id string) string {
	return "v" + r.lab.Machine(id).Installation().Version.String()
}

func (r *rig) upgrades(id string) int { return r.calls(id, "Upgrade", "") }

func (r *rig) liveState() state.State { return r.client().State }

// isSeenConfigured tells whether a machine has been sent its configuration, and been seen with it. Its plan changes until then.
func (r *rig) isSeenConfigured(id string) bool {
	seen, err := query.Lookup(r.Context(), r.liveState(), resources.NewMachine, id)
	assert.NoError(r, err)

	return r.machineConfig(id).GetApplied() != "" && seen.GetMode() == pb.MachineMode_MACHINE_MODE_CONFIGURED
}

func (r *rig) machineConfig(id string) *pb.MachineConfigSpec {
	spec, err := query.Lookup(r.Context(), r.liveState(), resources.NewMachineConfig, id)
	assert.NoError(r, err)

	return spec
}

// joinWaits returns what each machine's configuration or upgrade waits for.
func (r *rig) joinWaits() map[string]*pb.Blocker {
	var status pb.WatchClusterResponse

	waits := map[string]*pb.Blocker{}

	if protojson.Unmarshal([]byte(r.run("status", "test", "-o", "json").out), &status) == nil {
		for _, task := range status.Tasks {
			if task.Step == "join" && task.Blocker != nil {
				waits[task.Machine] = task.Blocker
			}
		}
	}

	return waits
}

// queued counts the machines that wait for a rollout slot.
func (r *rig) queued() int {
	return len(xslices.Filter(slices.Collect(maps.Values(r.joinWaits())), func(b *pb.Blocker) bool { return b.Reason == "RolloutSlot" }))
}

// awaitWait returns once a machine's configuration or upgrade waits for this.
func (r *rig) awaitWait(id, text string) *pb.Blocker {
	r.Helper()

	var blocker *pb.Blocker

	r.eventually(func(c *assert.CollectT) {
		blocker = r.joinWaits()[id]
		assert.Contains(c, blocker.GetWaitsFor(), text)
	})

	return blocker
}

// byHand connects to a member as its user's talosctl would.
func (r *rig) byHand(index int) *talosclient.Client {
	config, err := clientconfig.FromString(r.ok("talosconfig", "test"))
	require.NoError(r, err)

	c, err := talosclient.New(r.Context(), talosclient.WithConfig(config), talosclient.WithEndpoints(r.spec.Machines[index].Address))
	require.NoError(r, err)
	r.Cleanup(func() { assert.NoError(r, c.Close()) })

	return c
}

func (r *rig) upgradeByHand(index int, version string) {
	_, err := r.byHand(index).MachineClient.Upgrade(r.Context(), &machine.UpgradeRequest{Image: "ghcr.io/siderolabs/installer:" + version}) //nolint:staticcheck // as talosctl does
	require.NoError(r, err)
}

func TestAnUpgradeTakesControlPlanesFirstAndOneAtATime(t *testing.T) {
	r := newRig(t, withWorker(), withWorker(), withWorker())
	template, last := withControlPlanes(r.template(""), 3), uuidOf(3)
	r.create(template)

	for _, spec := range r.spec.Machines {
		r.lab.Machine(spec.UUID).HoldUpgrades(true)
	}

	r.ok("sync", "-f", r.file(atTalos(template, nextTalos)))

	for done := range 3 {
		var upgrading []string

		r.eventually(func(c *assert.CollectT) {
			upgrading = nil

			for i := range 3 {
				if r.upgrades(uuidOf(i)) > 0 && r.runsTalos(uuidOf(i)) != nextTalos {
					upgrading = append(upgrading, uuidOf(i))
				}
			}

			assert.NotEmpty(c, upgrading)
			assert.Equal(c, 3-done, r.queued())
		})
		require.Equal(t, []string{uuidOf(done)}, upgrading)

		r.awaitWait(last, "its turn, after machine "+upgrading[0])
		assert.Zero(t, r.upgrades(last))

		if done == 0 {
			r.restart()
		}

		r.lab.Machine(upgrading[0]).HoldUpgrades(false)
		r.eventually(func(c *assert.CollectT) { assert.Equal(c, nextTalos, r.runsTalos(upgrading[0])) })
	}

	r.lab.Machine(last).HoldUpgrades(false)
	r.ready()

	for _, spec := range r.spec.Machines {
		assert.Equal(t, nextTalos, r.runsTalos(spec.UUID))
		assert.Equal(t, 1, r.upgrades(spec.UUID))
		assert.Zero(t, r.calls(spec.UUID, "Upgrade", "force"))
	}
}

func TestNoControlPlaneIsUpgradedWhileEtcdLacksAMember(t *testing.T) {
	r := newRig(t, withWorker(), withWorker(), withWorker())
	template := withControlPlanes(r.template(""), 3)
	r.create(template)
	require.NoError(t, r.lab.Machine(uuidOf(2)).PowerOff())

	r.ok("sync", "-f", r.file(atTalos(template, nextTalos)))
	r.awaitWait(uuidOf(0), "etcd to be healthy")
	r.awaitWait(uuidOf(1), "its turn")
	assert.Zero(t, r.upgrades(uuidOf(0))+r.upgrades(uuidOf(1))+r.upgrades(uuidOf(3)))

	require.NoError(t, r.lab.Machine(uuidOf(2)).PowerOn(false))
	r.ready()
	assert.Equal(t, nextTalos, r.runsTalos(uuidOf(3)))
}

func TestWorkersAreUpgradedAsManyAtOnceAsTheirSetAllows(t *testing.T) {
	for strategy, atOnce := range map[string]int{"{type: Unset}": 1, "{type: Rolling, rolling: {maxParallelism: 2}}": 2} {
		t.Run(strategy, func(t *testing.T) {
			r := newRig(t, withWorker(), withWorker(), withWorker())
			template := onWorkers(r.template(""), "upgradeStrategy: "+strategy)
			r.create(template)

			for _, spec := range r.spec.Machines[1:] {
				r.lab.Machine(spec.UUID).HoldUpgrades(true)
			}

			r.ok("sync", "-f", r.file(atTalos(template, nextTalos)))
			r.eventually(func(c *assert.CollectT) {
				assert.Equal(c, atOnce, r.upgrades(uuidOf(1))+r.upgrades(uuidOf(2))+r.upgrades(uuidOf(3)))
				assert.Equal(c, 3-atOnce, r.queued())
			})

			for _, spec := range r.spec.Machines[1:] {
				r.lab.Machine(spec.UUID).HoldUpgrades(false)
			}

			r.ready()
		})
	}
}

func TestAnUpgradeThatRollsBackStopsTheRollUntilItsMachineIsLocked(t *testing.T) {
	r := newRig(t, withWorker(), withWorker())
	locked := func(id string) string {
		return atTalos(r.template("", "kind: Machine\nname: "+id+"\nlocked: true"), nextTalos)
	}

	r.create(r.template(""))
	r.lab.Machine(worker).RollBackUpgrades(true)
	r.ok("sync", "-f", r.file(locked(secondWorker)))
	assert.Contains(t, r.awaitWait(worker, "was rolled back, and the machine runs Talos v1.13.9").WayOut, "locked: true")
	assert.Contains(t, r.awaitStatus("cluster test is upgrading"), "to see why: talosctl dmesg --nodes "+r.spec.Machines[1].Address)

	r.ok("sync", "-f", r.file(atTalos(r.template(""), nextTalos)))
	r.awaitWait(secondWorker, "that of machine "+worker+" was rolled back")
	assert.Zero(t, r.upgrades(secondWorker))
	assert.Contains(t, r.fails("sync", "-f", r.file(r.template(""))), "would downgrade machine "+controlPlane)

	r.ok("sync", "-f", r.file(locked(worker)))
	assert.Contains(t, r.ready(), "locked, so changes wait")
	assert.Regexp(t, `(?s)^2 of 3 machines.*locked, so changes wait`, r.ok("rollout", "status", "test"))
	assert.Equal(t, nextTalos, r.runsTalos(secondWorker))
	assert.Equal(t, 1, r.upgrades(worker))

	r.lab.Machine(worker).RollBackUpgrades(false)
	r.create(atTalos(r.template(""), nextTalos))
	assert.Equal(t, nextTalos, r.runsTalos(worker))
}

func TestAVersionThatNoMemberReachedCanBePutBack(t *testing.T) {
	r := newRig(t, withWorker())
	r.create(r.template(""))
	r.lab.Machine(controlPlane).RollBackUpgrades(true)

	r.ok("sync", "-f", r.file(atTalos(r.template(""), nextTalos)))
	r.awaitWait(controlPlane, "was rolled back")

	r.create(r.template(""))
	assert.Equal(t, 1, r.upgrades(controlPlane)+r.upgrades(worker))
}

func TestAMemberThatWasUpgradedPastTheTemplateIsLeftAlone(t *testing.T) {
	r := newRig(t, withWorker())
	r.create(r.template(""))
	r.upgradeByHand(1, nextTalos)

	r.awaitStatus("it runs Talos v1.13.10, past talos.version")
	r.create(onCluster(r.template(""), "patches: [{name: rack, inline: {machine: {nodeLabels: {rack: one}}}}]"))
	assert.Contains(t, string(r.lab.Machine(worker).Config()), "rack: one")
	assert.Equal(t, 1, r.upgrades(worker))
}

func TestAJoiningMachineGetsTheDeclaredTalosBeforeAnyWorkload(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")), runningTalos("v1.11.6"), withWorker(), func(o *lab.Options) { o.Spec.Machines[2].Talos = nextTalos })

	for _, spec := range r.spec.Machines {
		r.lab.Machine(spec.UUID).Intercept(func(method string, handle func() error) error {
			if method == "Upgrade" {
				assert.Contains(t, string(r.lab.Machine(spec.UUID).Config()), "skipNodeRegistration: true")
			}

			return handle()
		})
	}

	// Talos 1.11 knows neither this Kubernetes nor the documents of a configuration for 1.13.
	r.noise(worker, "sdb")
	r.create(strings.Replace(atTalos(r.template("", "kind: Machine\nname: "+worker+"\nannotations:\n  cleanslate.dev/owned-disks: |\n"+
		indent("- {name: data, serial: B, existingData: wipe, wipe: full}")), lab.DefaultTalos), "v1.34.3", "v1.36.1", 1))
	assert.Zero(t, r.nonZero(worker, "sdb"))

	for _, spec := range r.spec.Machines {
		config := string(r.lab.Machine(spec.UUID).Config())

		assert.Equal(t, lab.DefaultTalos, r.runsTalos(spec.UUID))
		assert.Equal(t, 1, r.upgrades(spec.UUID))
		assert.Contains(t, config, "kubelet:v1.36.1")
		assert.Contains(t, config, "HostnameConfig")
		assert.NotContains(t, config, "skipNodeRegistration")
	}

	r.deleteCluster()
	r.allInMaintenance()
	assert.Equal(t, lab.DefaultTalos, r.runsTalos(worker), "a reset keeps the installation")
}

func TestAControlPlaneThatJoinsALivingClusterIsUpgradedUnderEtcdsRules(t *testing.T) {
	r := newRig(t, withWorker(), withWorker(), runningTalos("v1.12.6"), withWorker(), func(o *lab.Options) { o.Spec.Machines[0].Talos = "" })
	template := atTalos(r.template(""), lab.DefaultTalos)

	r.create(strings.Replace(template, fmt.Sprintf("  - %s\n  - %s\n", uuidOf(1), uuidOf(2)), "", 1))
	r.create(withControlPlanes(template, 3))

	for _, id := range []string{uuidOf(1), uuidOf(2)} {
		assert.Equal(t, lab.DefaultTalos, r.runsTalos(id))
		assert.Zero(t, r.calls(id, "Upgrade", "force"))
	}
}

func TestAConfigurationKeepsTheContractOfTheFirstVersion(t *testing.T) {
	r := newRig(t, withWorker(), runningTalos("v1.11.6"), withWorker())
	first := strings.Replace(atTalos(r.template(""), "v1.11.6"), "  - "+secondWorker+"\n", "", 1)

	r.create(first)
	r.create(atTalos(first, lab.DefaultTalos))
	r.create(atTalos(r.template(""), lab.DefaultTalos))

	for _, spec := range r.spec.Machines {
		assert.Equal(t, lab.DefaultTalos, r.runsTalos(spec.UUID))
		assert.Contains(t, string(r.lab.Machine(spec.UUID).Config()), "installer:"+lab.DefaultTalos)
		assert.NotContains(t, string(r.lab.Machine(spec.UUID).Config()), "HostnameConfig")
	}
}

func TestATeardownWaitsForAnUpgradeAndStartsNoOther(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.options.MetricsListen = labtest.Address(t) + ":9090"
	r.restart()
	r.create(r.template(ownB))
	r.volumeGroup(worker, "sdb")
	r.lab.Machine(controlPlane).HoldUpgrades(true)

	r.ok("sync", "-f", r.file(atTalos(r.template(ownB), nextTalos)))
	r.eventually(func(c *assert.CollectT) { assert.Equal(c, 1, r.upgrades(controlPlane)) })

	finish := r.startDeleting()

	r.awaitStatus("machine " + controlPlane + " to finish its upgrade")
	r.awaitMetrics(r.options.MetricsListen, "teardowns 1", "teardowns_blocked 1")
	assert.Zero(t, r.resets(controlPlane)+r.resets(worker)+r.calls(worker, "ContainerRun", "quick"))

	r.lab.Machine(controlPlane).HoldUpgrades(false)
	finish()
	r.allInMaintenance()
	r.freeOfLVM(worker, "sdb")
	assert.Zero(t, r.upgrades(worker))
}

func TestAnUpgradeThatIsAcceptedAndNotDoneIsAskedForAgain(t *testing.T) {
	r := newRig(t)
	template, _, _ := strings.Cut(r.template(""), "---\nkind: Workers")

	r.create(template)
	r.once(controlPlane, "Upgrade", func(func() error) error { return nil })
	r.create(atTalos(template, nextTalos))
	assert.Equal(t, nextTalos, r.runsTalos(controlPlane))
}

func TestNoUpgradeRunsWhileTalosTakesAnotherDiskForItsSystemDisk(t *testing.T) {
	r := newRig(t, withWorker(), func(o *lab.Options) {
		o.Spec.Machines[1].Disks = []lab.DiskSpec{{Name: "sda", Size: 128 * lab.MiB, Serial: "DATA"}, {Name: "sdb", Size: 128 * lab.MiB, Serial: "SYS", System: true}}
	})
	r.create(r.template(""))
	require.NoError(t, r.lab.Machine(worker).InstallStaleTalos("sda"))
	r.eventually(func(c *assert.CollectT) { assert.Contains(c, r.disks(worker)["DATA"].Content, "META") })

	unchanged := r.pin(worker, "sda")

	require.NoError(t, r.updateCluster(func(spec *clusterSpec) { spec.TalosVersion = nextTalos[1:] }))
	r.eventually(func(c *assert.CollectT) { assert.Equal(c, nextTalos, r.runsTalos(controlPlane)) })
	r.awaitStatus("install disk")
	assert.Zero(t, r.upgrades(worker))
	unchanged()
}
