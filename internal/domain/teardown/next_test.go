package teardown_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/siderolabs/gen/xslices"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/policy"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/domain/wait"
)

func finished() *pb.Step { return &pb.Step{Finished: timestamppb.Now()} }

func owning(machine string, disks ...string) *pb.MachinePlan {
	planned := &pb.MachinePlan{Id: machine, Joined: true, Disks: []*pb.DiskSummary{{Role: pb.DiskRole_DISK_ROLE_SPARED}}}
	for _, id := range disks {
		planned.Disks = append(planned.Disks, &pb.DiskSummary{Role: pb.DiskRole_DISK_ROLE_OWNED, OwnedDisk: id})
	}

	return planned
}

func deletion(machines ...*pb.MachinePlan) teardown.Teardown {
	return teardown.Teardown{ID: "t", Request: &pb.TeardownRequestSpec{}, TeardownSpec: &pb.TeardownSpec{Plan: &pb.Plan{
		Cluster: "c", Machines: machines, Storage: &pb.StoragePolicy{Volumes: pb.VolumePolicy_VOLUME_POLICY_KEEP},
	}}}
}

func removal(machine *pb.MachinePlan) teardown.Teardown {
	td := deletion(machine)
	td.Plan.Machine = machine.Id

	return td
}

func amend(td teardown.Teardown, amendments ...*pb.Amendment) {
	td.Request.Amendments = append(td.Request.Amendments, amendments...)
}

func emptyChain() teardown.Chain {
	return teardown.Chain{
		Hooks: map[string]*pb.HookRunSpec{}, Nodes: map[string]*pb.NodeStepSpec{}, Storage: map[string]*pb.StorageFinalizerSpec{},
		Releases: map[string]*pb.DiskReleaseSpec{}, Wipes: map[string]*pb.DiskWipeSpec{}, Resets: map[string]*pb.MachineResetSpec{},
		Owned: map[string]*pb.OwnedDiskSpec{}, Debts: map[string]*pb.DebtSpec{},
	}
}

func names(steps []teardown.Step) string {
	return strings.Join(xslices.Map(steps, func(s teardown.Step) string { return s.Name }), " ")
}

func next(td teardown.Teardown, chain teardown.Chain) string {
	row, _ := td.Next(chain)

	return row.Name
}

func TestATeardownHasTheStepsThatItsPlanCallsFor(t *testing.T) {
	t.Parallel()

	deletesVolumes := func(td teardown.Teardown) { td.Plan.Storage.Volumes = pb.VolumePolicy_VOLUME_POLICY_DELETE }

	for name, c := range map[string]struct {
		td     teardown.Teardown
		change func(teardown.Teardown)
		want   string
	}{
		"a cluster": {deletion(owning("m", "a")), nil, "freeze storage drain release wipe reset"},
		"a cluster with holds and hooks": {deletion(), func(td teardown.Teardown) {
			td.Plan.Holds = []string{"backup"}
			td.Plan.Hooks = []*pb.Hook{{Name: "z", When: policy.WhenCluster}, {Name: "other", When: policy.WhenBeforeWipe}, {Name: "a", When: policy.WhenCluster}}
		}, "freeze holds hook-z hook-a storage drain release wipe reset"},
		"a worker with nothing to lose": {removal(owning("m")), nil, "cordon drain storage detach freeze release wipe reset node"},
		"a worker with a disk, holds and hooks": {removal(owning("m", "a")), func(td teardown.Teardown) {
			td.Plan.NeedsApproval, td.Plan.Holds = true, []string{"backup"}
			td.Plan.Hooks = []*pb.Hook{{Name: "late", When: policy.WhenBeforeWipe}, {Name: "early", When: policy.WhenBeforeDrain}}
		}, "approval holds turn cordon hook-early drain storage detach hook-late freeze release wipe reset node"},
		"a worker whose volumes are deleted": {removal(owning("m")), deletesVolumes, "cordon drain freeze storage detach release wipe reset node"},
		"a control plane": {
			removal(&pb.MachinePlan{Id: "m", Joined: true, ControlPlane: true}), nil, "turn replacement cordon drain storage detach freeze etcd release wipe reset node",
		},
		"a control plane that never joined": {removal(&pb.MachinePlan{Id: "m", ControlPlane: true}), deletesVolumes, "turn freeze release wipe reset"},
		"a machine that was put back":       {removal(owning("m", "a")), func(td teardown.Teardown) { td.Cancelled = true }, "uncordon"},
	} {
		if c.change != nil {
			c.change(c.td)
		}

		assert.Equal(t, c.want, names(c.td.Steps()), name)
	}
}

func TestEachRowHasWhatItsKindNeedsAndNoneThatGuardsADiskOrEtcdCanBeSkipped(t *testing.T) {
	t.Parallel()

	for _, row := range slices.Concat(teardown.ClusterSteps, teardown.RemovalSteps, teardown.CancelSteps) {
		name := row.Name + row.Hooks

		assert.Equal(t, row.Kind == teardown.KindHook, row.Name == "" && row.Hooks != "", name)
		assert.Equal(t, row.Kind == teardown.KindGate, row.Gate.Passed != nil && row.Gate.Wait != nil, name)
		assert.Equal(t, row.Kind == teardown.KindMachine, row.DoneOn != nil, name)
		assert.True(t, row.Does != "" && row.WaitsFor != "", name)

		if row.Name == teardown.StepEtcd || slices.Contains([]teardown.StepKind{teardown.KindGate, teardown.KindFreeze, teardown.KindMachine}, row.Kind) {
			assert.False(t, row.Skippable, name)
		}
	}

	ofRemoval := xslices.Filter(teardown.RemovalSteps, func(s teardown.Step) bool { return s.Kind == teardown.KindMachine })
	assert.Equal(t, names(teardown.MachineSteps), names(ofRemoval), "NextOn goes by the cluster's table for both")
}

func TestAStepIsNextUntilItsOwnEndIsStored(t *testing.T) {
	t.Parallel()

	machine := owning("m", "a")
	machine.ControlPlane = true

	td, chain := removal(machine), emptyChain()
	td.Plan.NeedsApproval, td.Plan.Holds, td.Plan.Hooks = true, []string{"x", "y"}, []*pb.Hook{{Name: "save", When: policy.WhenBeforeWipe}}

	node := func(id string, progress *pb.Step) func() {
		return func() { chain.Nodes[id] = &pb.NodeStepSpec{Step: progress} }
	}

	for i, c := range []struct {
		next string
		then func()
	}{
		{"approval", func() { amend(td, &pb.Amendment{Skip: "approval"}, &pb.Amendment{Release: "x"}) }},
		{"approval", func() { amend(td, &pb.Amendment{Approve: true}) }},
		{"holds", func() { amend(td, &pb.Amendment{Release: "y"}) }},
		{"turn", func() { td.Started = true }},
		{"replacement", node("t.replacement", finished())},
		{"cordon", node("another.cordon", finished())},
		{"cordon", node("t.cordon", &pb.Step{Outcome: "begun"})},
		{"cordon", node("t.cordon", finished())},
		{"drain", node("t.drain", &pb.Step{Finished: timestamppb.Now(), Result: pb.StepResult_STEP_RESULT_SKIPPED})},
		{"storage", func() { chain.Storage["t"] = &pb.StorageFinalizerSpec{Step: finished()} }},
		{"detach", node("t.detach", finished())},
		{"hook-save", func() { chain.Hooks["t.hook-save"] = &pb.HookRunSpec{Step: finished()} }},
		{"freeze", func() { td.Frozen = true }},
		{"etcd", func() { amend(td, &pb.Amendment{Skip: "etcd"}) }},
		{"etcd", node("t.etcd", finished())},
		{"release", func() { chain.Resets["m"] = &pb.MachineResetSpec{Step: finished()} }},
		{"release", func() { chain.Wipes["a"] = &pb.DiskWipeSpec{Step: finished()} }},
		{"node", node("t.node", finished())},
	} {
		require.Equal(t, c.next, next(td, chain), "before change %d", i)
		c.then()
	}

	_, open := td.Next(chain)
	assert.False(t, open)
	assert.Equal(t, "storage", next(deletion(machine), emptyChain()), "a cluster's teardown is stored frozen")
}

func TestAMachinesStepsCountOnlyForItsDisksAsTheyAreBoundNow(t *testing.T) {
	t.Parallel()

	chain := emptyChain()
	wiped := func(id string, generation uint32) func() {
		return func() { chain.Wipes[id] = &pb.DiskWipeSpec{Step: finished(), Generation: generation} }
	}

	for _, c := range []struct {
		after  string
		change func()
		want   string
	}{
		{"the release has begun", func() { chain.Releases["m"] = &pb.DiskReleaseSpec{Disks: map[string]uint32{"a": 0, "b": 0}} }, "release"},
		{"it has ended", func() { chain.Releases["m"].Step = finished() }, "wipe"},
		{"one disk is wiped", wiped("a", 0), "wipe"},
		{"the other's wipe has begun", func() { chain.Wipes["b"] = &pb.DiskWipeSpec{Step: &pb.Step{}} }, "wipe"},
		{"both are wiped", wiped("b", 0), "reset"},
		{"the machine is reset", func() { chain.Resets["m"] = &pb.MachineResetSpec{Step: finished()} }, ""},
		{"one is bound to another disk", func() { chain.Owned["b"] = &pb.OwnedDiskSpec{Generation: 1} }, "release"},
		{"that is freed", func() { chain.Releases["m"].Disks["b"] = 1 }, "wipe"},
		{"and wiped", wiped("b", 1), ""},
	} {
		c.change()
		assert.Equal(t, c.want, chain.NextOn("m", []string{"a", "b"}), c.after)
		assert.Equal(t, c.want == "", chain.IsDone(owning("m", "a", "b")), c.after)
	}

	assert.Equal(t, "reset", chain.NextOn("diskless", nil))
}

func TestControlPlanesAreDueOnceEachWorkerIsResetOrItsDebtIsStored(t *testing.T) {
	t.Parallel()

	td, chain := deletion(&pb.MachinePlan{Id: "cp", ControlPlane: true}, owning("w1"), owning("w2", "a")), emptyChain()

	for _, c := range []struct {
		change func()
		want   []string
		due    bool
	}{
		{func() {}, []string{"cp", "w1", "w2"}, false},
		{func() { chain.Resets["w1"] = &pb.MachineResetSpec{Step: finished()} }, []string{"cp", "w2"}, false},
		{func() { chain.Debts["w2"] = &pb.DebtSpec{AbandonedBy: "ann"} }, []string{"cp", "w2"}, false},
		{func() { chain.Debts["w2"].Owed = true }, []string{"cp"}, true},
	} {
		c.change()

		machines, due := td.Unfinished(chain)
		assert.Equal(t, c.want, xslices.Map(machines, (*pb.MachinePlan).GetId))
		assert.Equal(t, c.due, due, c.want)
	}
}

func TestAPauseOrALockComesBeforeAnyGate(t *testing.T) {
	t.Parallel()

	pause, resume, approve := &pb.Amendment{Pause: true}, &pb.Amendment{Resume: true}, &pb.Amendment{Approve: true}
	released := []*pb.Amendment{approve, {Release: "x"}, {Release: "y"}}

	for name, c := range map[string]struct {
		want                     *wait.Error
		amendments               []*pb.Amendment
		whole, locked, cancelled bool
	}{
		"not approved":               {want: wait.Approval},
		"paused":                     {want: wait.Paused, amendments: []*pb.Amendment{resume, pause}},
		"resumed":                    {want: wait.Approval, amendments: []*pb.Amendment{pause, resume}},
		"held":                       {want: wait.Holds, amendments: released[:2]},
		"released":                   {amendments: released},
		"paused after its gates":     {want: wait.Paused, amendments: slices.Concat([]*pb.Amendment{pause}, released)},
		"locked after its gates":     {want: wait.ClusterLocked, amendments: released, locked: true},
		"a deletion that has begun":  {amendments: released, whole: true, locked: true},
		"put back while it's paused": {amendments: []*pb.Amendment{pause}, locked: true, cancelled: true},
	} {
		td := removal(owning("m"))
		if c.whole {
			td = deletion()
		}

		td.Plan.NeedsApproval, td.Plan.Holds, td.Cancelled = true, []string{"x", "y"}, c.cancelled
		amend(td, c.amendments...)

		row, _ := td.Next(emptyChain())

		if blocked := td.Blocked(row, c.locked, nil); c.want == nil {
			assert.Nil(t, blocked, name)
		} else if assert.NotNil(t, blocked, name) {
			assert.Equal(t, c.want.Name, blocked.Name, name)
			assert.NotEmpty(t, blocked.Remedies, name)
		}
	}
}

func TestMachinesThatHoldStateLeaveOneAtATimeAndOthersAsTheirSetSays(t *testing.T) {
	t.Parallel()

	started := func(machine *pb.MachinePlan) teardown.Teardown {
		td := removal(machine)
		td.Started = true

		return td
	}
	inSet := func(id, set string) *pb.MachinePlan { return &pb.MachinePlan{Id: id, Set: set, MaxLeaving: 2} }
	instance := &pb.MachinePlan{Id: "o", ProviderId: "i", Shutdown: &pb.ShutdownPolicy{After: pb.After_AFTER_DELETE_INSTANCE}}

	putBack := started(owning("o", "b"))
	putBack.Cancelled = true

	turn := teardown.RemovalSteps[slices.IndexFunc(teardown.RemovalSteps, func(s teardown.Step) bool { return s.Name == teardown.StepTurn })]

	for name, c := range map[string]struct {
		own    *pb.MachinePlan
		others []teardown.Teardown
		waits  bool
	}{
		"two with disks":                 {owning("m", "a"), []teardown.Teardown{started(owning("o", "b"))}, true},
		"after a control plane":          {owning("m", "a"), []teardown.Teardown{started(&pb.MachinePlan{Id: "o", ControlPlane: true})}, true},
		"after an instance's deletion":   {owning("m", "a"), []teardown.Teardown{started(instance)}, true},
		"the other has not begun":        {owning("m", "a"), []teardown.Teardown{removal(owning("o", "b"))}, false},
		"the other was put back":         {owning("m", "a"), []teardown.Teardown{putBack}, false},
		"the other has nothing to lose":  {owning("m", "a"), []teardown.Teardown{started(owning("o"))}, false},
		"one of the set's two has begun": {inSet("m", "s"), []teardown.Teardown{started(inSet("o", "s")), started(inSet("p", "other"))}, false},
		"both have":                      {inSet("m", "s"), []teardown.Teardown{started(inSet("o", "s")), started(inSet("p", "s"))}, true},
	} {
		assert.Equal(t, c.waits, removal(c.own).Blocked(turn, false, c.others) != nil, name)
	}
}

func TestAResumedStepGetsItsWholeTimeoutAgain(t *testing.T) {
	t.Parallel()

	began, td := time.Unix(10000, 0).UTC(), deletion()

	amend(td, &pb.Amendment{Resume: true, At: timestamppb.New(began.Add(-time.Hour))})
	assert.Equal(t, began.Add(time.Minute), td.Deadline(began, time.Minute))

	amend(td, &pb.Amendment{Pause: true, At: timestamppb.New(began)}, &pb.Amendment{Resume: true, At: timestamppb.New(began.Add(time.Hour))})
	assert.Equal(t, began.Add(time.Hour+time.Minute), td.Deadline(began, time.Minute))
}

func TestAPlansDigestChangesWithWhatIsDestroyedAndNotWithADisksName(t *testing.T) {
	t.Parallel()

	digest := func(change func(*pb.Plan, *pb.MachinePlan, *pb.DiskSummary)) string {
		machine := owning("m", "a")
		machine.Disks[1].Identity, machine.Shutdown = &pb.DiskIdentity{Serial: "A"}, &pb.ShutdownPolicy{After: pb.After_AFTER_POWER_OFF}
		shown := deletion(machine).Plan
		change(shown, machine, machine.Disks[1])

		return teardown.PlanDigest(shown)
	}

	same := digest(func(p *pb.Plan, _ *pb.MachinePlan, d *pb.DiskSummary) {
		d.Names, p.Warnings = []string{"sdz"}, []string{"new"}
	})
	assert.Equal(t, same, digest(func(*pb.Plan, *pb.MachinePlan, *pb.DiskSummary) {}))

	for name, change := range map[string]func(*pb.Plan, *pb.MachinePlan, *pb.DiskSummary){
		"teardown": func(p *pb.Plan, _ *pb.MachinePlan, _ *pb.DiskSummary) { p.Teardown = "later" },
		"holds":    func(p *pb.Plan, _ *pb.MachinePlan, _ *pb.DiskSummary) { p.Holds = []string{"x"} },
		"volumes": func(p *pb.Plan, _ *pb.MachinePlan, _ *pb.DiskSummary) {
			p.Storage.Volumes = pb.VolumePolicy_VOLUME_POLICY_DELETE
		},
		"after": func(_ *pb.Plan, m *pb.MachinePlan, _ *pb.DiskSummary) {
			m.Shutdown.After = pb.After_AFTER_DELETE_INSTANCE
		},
		"instance": func(_ *pb.Plan, m *pb.MachinePlan, _ *pb.DiskSummary) { m.ProviderId = "other" },
		"one more": func(_ *pb.Plan, m *pb.MachinePlan, _ *pb.DiskSummary) { m.Disks[0].Role = pb.DiskRole_DISK_ROLE_OWNED },
		"identity": func(_ *pb.Plan, _ *pb.MachinePlan, d *pb.DiskSummary) { d.Identity.Serial = "B" },
		"method":   func(_ *pb.Plan, _ *pb.MachinePlan, d *pb.DiskSummary) { d.Wipe = pb.WipeMethod_WIPE_METHOD_FULL },
	} {
		assert.NotEqual(t, same, digest(change), name)
	}
}

// Next treats these steps as one, so a row between them would run after all three.
func TestTheStepsOfEachMachineStandTogetherAndAlikeInBothTables(t *testing.T) {
	t.Parallel()

	ofMachine := func(step teardown.Step) bool { return step.Kind == teardown.KindMachine }

	for _, table := range [][]teardown.Step{teardown.ClusterSteps, teardown.RemovalSteps} {
		rows := table[slices.IndexFunc(table, ofMachine):]

		require.GreaterOrEqual(t, len(rows), 3)
		assert.Equal(t, []string{teardown.StepRelease, teardown.StepWipe, teardown.StepReset}, []string{rows[0].Name, rows[1].Name, rows[2].Name})
		assert.False(t, slices.ContainsFunc(rows[3:], ofMachine), "controllers/internal/step starts no other")
	}
}

func TestAFinishedWipeThatIsWrittenOffIsOpenUntilItSaysSo(t *testing.T) {
	t.Parallel()

	wipe := &pb.DiskWipeSpec{Step: &pb.Step{Finished: timestamppb.Now()}, Wipe: &pb.Wipe{}}
	chain := teardown.Chain{Wipes: map[string]*pb.DiskWipeSpec{"d": wipe}, Owned: map[string]*pb.OwnedDiskSpec{"d": {WrittenOffBy: "admin"}}}
	assert.False(t, chain.Wiped("d"))

	wipe.Wipe.WrittenOffBy = "admin"

	assert.True(t, chain.Wiped("d"))
}
