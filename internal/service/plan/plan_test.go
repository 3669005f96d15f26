package plan_test

import (
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/gen/xslices"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/infra/wipeagent"
	"cleanslate.dev/cleanslate/internal/service/plan"
	"cleanslate.dev/cleanslate/internal/state/query"
	"cleanslate.dev/cleanslate/internal/state/storetest"
)

const bothDisks = "- {name: a, serial: a}\n- {name: b, serial: b}"

// rig has the cluster "c", whose worker "m" owns the disks a and b, and has a third.
type rig struct {
	*testing.T

	st      state.State
	planner plan.Planner
}

// agents has a wipe agent that is only the header of a static program.
func agents(t *testing.T) *wipeagent.Builds {
	dir, header := t.TempDir(), elf.Header64{Machine: uint16(elf.EM_X86_64), Version: uint32(elf.EV_CURRENT)}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")

	program, err := binary.Append(nil, binary.LittleEndian, header)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "cleanslate-wipe"), program, 0o600))

	return wipeagent.NewBuilds(dir)
}

func newRig(t *testing.T) *rig {
	t.Parallel()

	r := &rig{T: t, st: storetest.Open(t).NoSync()}
	r.planner = plan.Planner{Reader: r.st, Agents: agents(t)}

	require.NoError(t, r.st.Create(t.Context(), storetest.Cluster("c")))
	require.NoError(t, r.st.Create(t.Context(), storetest.Set("c", "workers", omni.LabelWorker)))
	storetest.Create(t, r.st, resources.NewIncarnation("c"), &pb.IncarnationSpec{Id: "c-1"})
	r.declare(resources.AnnotationOwnedDisks, bothDisks)
	r.join("m")

	return r
}

func (r *rig) join(id string) {
	require.NoError(r, r.st.Create(r.Context(), clusterspec.NewNode(storetest.Set("c", "workers", omni.LabelWorker), id)))
	require.NoError(r, r.st.Create(r.Context(), omni.NewClusterMachine(id)))

	disks, bound := []*pb.Disk{{Name: "sys", Serial: "sys", Size: 8, System: true}}, &pb.DiskBindingSpec{}

	for _, name := range []string{"a", "b", "spare"} {
		seen := &pb.Disk{Name: "sd" + name, Serial: name, Size: 8, Content: &pb.Content{}}
		disks = append(disks, seen)

		if name != "spare" {
			bound.Entries = append(bound.Entries, &pb.BoundEntry{Name: name, Selector: "serial: " + name, OwnedDisks: []string{id + "-" + name}})
			storetest.Create(r.T, r.st, resources.NewOwnedDisk(id+"-"+name), &pb.OwnedDiskSpec{Machine: id, Entry: name, Identity: disk.IdentityOf(seen)}, resources.LabelMachine, id)
		}
	}

	storetest.Create(r.T, r.st, resources.NewDiskBinding(id), bound)
	storetest.Create(r.T, r.st, resources.NewMachineConfig(id), &pb.MachineConfigSpec{Joined: true, Sent: timestamppb.Now()})
	storetest.Create(r.T, r.st, resources.NewMachine(id), &pb.MachineSpec{
		Mode: pb.MachineMode_MACHINE_MODE_CONFIGURED, TalosVersion: "v1.13.9", Arch: "amd64", Agent: &pb.AgentCheck{}, Disks: disks,
	})
}

func (r *rig) cluster() *omni.Cluster {
	cluster, err := query.Find[*omni.Cluster](r.Context(), r.st, "c")
	require.NoError(r, err)

	return cluster
}

func (r *rig) declare(annotation, text string) {
	require.NoError(r, r.st.Update(r.Context(), storetest.Annotated(r.cluster(), annotation, text)))
}

func (r *rig) machine(change func(*pb.MachineSpec)) {
	storetest.Change(r.T, r.st, resources.NewMachine, "m", change)
}

func (r *rig) deletion(request *pb.TeardownRequestSpec) *pb.TeardownSpec {
	spec, err := r.planner.Deletion(r.Context(), teardown.Teardown{Request: request}, r.cluster())
	require.NoError(r, err)

	return spec
}

func (r *rig) removal(before teardown.Teardown) *pb.Plan {
	spec, err := r.planner.Removal(r.Context(), before, "m")
	require.NoError(r, err)

	return spec.Plan
}

func wiped(shown *pb.Plan) []string { return xslices.FlatMap(shown.Machines, teardown.OwnedIDs) }

func TestAPlanWipesTheOwnedDisksAndSparesTheRest(t *testing.T) {
	shown := newRig(t).deletion(nil).Plan

	assert.Equal(t, map[string]pb.DiskRole{
		"sys": pb.DiskRole_DISK_ROLE_SYSTEM, "a": pb.DiskRole_DISK_ROLE_OWNED, "b": pb.DiskRole_DISK_ROLE_OWNED, "spare": pb.DiskRole_DISK_ROLE_SPARED,
	}, xslices.ToMap(shown.Machines[0].Disks, func(d *pb.DiskSummary) (string, pb.DiskRole) { return d.Identity.Serial, d.Role }))
	assert.Empty(t, shown.Warnings)
	assert.Empty(t, shown.Holds)
}

func TestADiskInDoubtIsSparedAndThePlanSaysSo(t *testing.T) {
	for name, doubt := range map[string]func(*rig) *pb.TeardownRequestSpec{
		"no longer declared": func(r *rig) *pb.TeardownRequestSpec {
			r.declare(resources.AnnotationOwnedDisks, "- {name: a, serial: a}")

			return nil
		},
		"not scanned yet": func(r *rig) *pb.TeardownRequestSpec {
			storetest.Change(r.T, r.st, resources.NewOwnedDisk, "m-b", func(d *pb.OwnedDiskSpec) { d.Provisional = true })

			return nil
		},
		"not confirmed": func(*rig) *pb.TeardownRequestSpec {
			return &pb.TeardownRequestSpec{Confirmed: &pb.TeardownRequestSpec_Confirmation{OwnedDisks: []string{"m-a"}}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			shown := r.deletion(doubt(r)).Plan

			assert.Equal(t, []string{"m-a"}, wiped(shown))
			assert.Contains(t, strings.Join(shown.Warnings, "\n"), "m-b")
		})
	}
}

func TestAPlanThatNobodySawSparesAMachineThatOthersReset(t *testing.T) {
	r := newRig(t)

	member, err := query.Find[*omni.ClusterMachine](t.Context(), r.st, "m")
	require.NoError(t, err)

	member.Metadata().Labels().Set(resources.LabelImported, "")
	require.NoError(t, r.st.Update(t.Context(), member))
	r.machine(func(m *pb.MachineSpec) { m.Mode = pb.MachineMode_MACHINE_MODE_MAINTENANCE })

	assert.Len(t, wiped(r.deletion(nil).Plan), 2)

	r.planner.Unseen = true
	assert.Empty(t, wiped(r.deletion(nil).Plan))
}

func TestAPlanThatNobodySawIsHeldAfterARestoreUntilATemplateIsSynced(t *testing.T) {
	r := newRig(t)

	storetest.Change(t, r.st, resources.NewIncarnation, "c", func(s *pb.IncarnationSpec) { s.Restored = true })
	assert.Empty(t, r.deletion(nil).Plan.Holds)

	r.planner.Unseen = true
	assert.Equal(t, []string{plan.HoldRestored}, r.deletion(nil).Plan.Holds)

	storetest.Create(t, r.st, resources.NewTemplateSync("c"), &pb.TemplateSyncSpec{})
	assert.Empty(t, r.deletion(nil).Plan.Holds)
}

func TestNothingIsAddedToAFixedPlanOrDroppedFromIt(t *testing.T) {
	r := newRig(t)
	r.declare(resources.AnnotationOwnedDisks, "- {name: a, serial: a}")

	request := &pb.TeardownRequestSpec{Fixed: teardown.Fix(r.deletion(nil))}

	r.declare(resources.AnnotationOwnedDisks, "- {name: b, serial: b}")
	r.declare(resources.AnnotationTeardown, "after: delete-instance")
	r.join("n")
	storetest.Change(t, r.st, resources.NewMachine, "n", func(m *pb.MachineSpec) { m.ProviderId, m.OwnProviderId = "aws:///z/i-1", true })

	members, err := query.Members(t.Context(), r.st, r.cluster())
	require.NoError(t, err)

	frozen, err := r.planner.Freeze(t.Context(), r.deletion(request), members)
	require.NoError(t, err)
	require.Len(t, frozen.Plan.Machines, 2, "a latecomer is reset")

	assert.Equal(t, []string{"m-a"}, wiped(frozen.Plan))
	assert.Equal(t, request.Fixed.Plan.Digest, frozen.Plan.Digest)

	for _, machine := range frozen.Plan.Machines {
		assert.False(t, teardown.EndsOff(machine.Shutdown), machine.Id)
	}
}

func TestAMachineWithSomethingToLoseLeavesOnlyWithApproval(t *testing.T) {
	r := newRig(t)

	awaiting := r.removal(teardown.Teardown{})
	assert.True(t, awaiting.NeedsApproval)

	r.declare(resources.AnnotationOwnedDisks, "")
	assert.False(t, r.removal(teardown.Teardown{}).NeedsApproval)
	assert.True(t, r.removal(teardown.Teardown{TeardownSpec: &pb.TeardownSpec{Plan: awaiting}}).NeedsApproval, "dropping its entries approves nothing")

	r.declare(resources.AnnotationTeardown, "after: delete-instance")
	r.machine(func(m *pb.MachineSpec) { m.ProviderId = "aws:///z/i-1" })
	assert.Empty(t, r.removal(teardown.Teardown{}).Machines[0].ProviderId, "the instance is not proven")

	r.machine(func(m *pb.MachineSpec) { m.ProvenProviderId = m.ProviderId })
	assert.True(t, r.removal(teardown.Teardown{}).NeedsApproval)

	r.declare(resources.AnnotationTeardown, "{after: delete-instance, removal: auto}")
	assert.False(t, r.removal(teardown.Teardown{}).NeedsApproval)
}

func TestAWipeThatIsReadBackIsPromisedOnlyWhereTheAgentCanRun(t *testing.T) {
	for name, change := range map[string]func(*pb.MachineSpec){
		"it can":         func(*pb.MachineSpec) {},
		"an old Talos":   func(m *pb.MachineSpec) { m.TalosVersion = "v1.12.0" },
		"no build":       func(m *pb.MachineSpec) { m.Arch = "arm64" },
		"no system disk": func(m *pb.MachineSpec) { m.Disks = m.Disks[1:] },
		"it has refused": func(m *pb.MachineSpec) { m.Agent = &pb.AgentCheck{Refusal: "denied", TalosVersion: m.TalosVersion} },
	} {
		t.Run(name, func(t *testing.T) {
			r, can := newRig(t), name == "it can"
			r.machine(change)

			shown := r.deletion(nil).Plan

			assert.Equal(t, can, teardown.ToWipe(shown.Machines[0])[0].Mechanism == pb.WipeMechanism_WIPE_MECHANISM_PROGRAM_QUICK)
			assert.Equal(t, can, shown.Machines[0].SystemWipe == pb.WipeMethod_WIPE_METHOD_QUICK)
			assert.Equal(t, can, len(shown.Warnings) == 0)
		})
	}
}
