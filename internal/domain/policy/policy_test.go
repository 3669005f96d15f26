package policy_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/gen/xslices"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/policy"
)

const job = `job: {template: {spec: {containers: [{name: a, image: b}]}}}`

func withTeardown(res resource.Resource, text string) resource.Resource {
	res.Metadata().Annotations().Set(resources.AnnotationTeardown, text)

	return res
}

func withDisks(res resource.Resource, text string) resource.Resource {
	res.Metadata().Annotations().Set(resources.AnnotationOwnedDisks, text)

	return res
}

func TestWhatIsNotDeclaredDestroysLeastAndWaitsLongest(t *testing.T) {
	t.Parallel()

	declared, err := policy.TeardownOf(withTeardown(omni.NewCluster("c"), "hooks: [{name: save, "+job+"}]"))
	require.NoError(t, err)

	assert.Equal(t, pb.VolumePolicy_VOLUME_POLICY_KEEP, declared.Storage.Volumes)
	assert.Equal(t, pb.After_AFTER_MAINTENANCE, declared.Shutdown.After)
	assert.Equal(t, policy.WhenCluster, declared.Hooks[0].When)
	assert.NotContains(t, []bool{
		declared.AutoRemoval, declared.Storage.ContinueOnTimeout, declared.Storage.RemoveDeadWebhooks, declared.Drain.ContinueOnTimeout, declared.Hooks[0].ContinueOnFailure,
	}, true)

	entries, err := policy.OwnedDisks(withDisks(omni.NewCluster("c"), "- {name: a, serial: A}"), omni.NewMachineSet("s"))
	require.NoError(t, err)
	require.Len(t, entries, 1)
	assert.Equal(t, disk.Refuse, entries[0].ExistingData)
	assert.False(t, entries[0].Exclusive)
}

func TestEachKeyOfATeardownIsTheNarrowestScopes(t *testing.T) {
	t.Parallel()

	declared, err := policy.TeardownOf(
		withTeardown(omni.NewCluster("c"), "{removal: auto, after: delete-instance, systemDisk: full, drain: {timeout: 1m, onTimeout: continue, gracePeriod: 5s}}"),
		withTeardown(omni.NewMachineSet("s"), "{after: power-off, drain: {timeout: 2m}, shutdown: {timeout: 0s}}"),
		withTeardown(omni.NewMachineSetNode("m"), "{after: maintenance, drain: {onTimeout: block}}"),
	)
	require.NoError(t, err)

	assert.True(t, declared.AutoRemoval)
	assert.Equal(t, pb.WipeMethod_WIPE_METHOD_FULL, declared.SystemDisk)
	assert.True(t, proto.Equal(&pb.DrainPolicy{Timeout: durationpb.New(2 * time.Minute), GracePeriod: durationpb.New(5 * time.Second)}, declared.Drain), declared.Drain)
	assert.True(t, proto.Equal(&pb.ShutdownPolicy{After: pb.After_AFTER_MAINTENANCE, Timeout: durationpb.New(0)}, declared.Shutdown), declared.Shutdown)
}

func TestANarrowerEntryReplacesItsNamesakeWhole(t *testing.T) {
	t.Parallel()

	const wide = "- {name: b, serial: B, existingData: wipe}\n- {name: a, serial: A, wipe: full}"

	entries, err := policy.OwnedDisks(withDisks(omni.NewCluster("c"), wide), withDisks(omni.NewMachineSetNode("m"), "- {name: b, path: /dev/sdb}"))
	require.NoError(t, err)

	assert.Equal(t, []string{"a of c: serial: A, WIPE_METHOD_FULL, refuse", "b of m: path: /dev/sdb, WIPE_METHOD_QUICK, refuse"}, xslices.Map(entries, func(e policy.Entry) string {
		return fmt.Sprintf("%s of %s: %s, %s, %s", e.Name, e.Source.ID(), e.Selector, e.Wipe, e.ExistingData)
	}))

	again, err := policy.OwnedDisks(withDisks(omni.NewCluster("other"), wide))
	require.NoError(t, err)
	assert.Equal(t, []string{"other", "c"}, []string{again[0].Source.ID(), entries[0].Source.ID()}, "one text is parsed once, and its entries are not shared")
}

func TestAMistakeIsRefusedWithItsLine(t *testing.T) {
	t.Parallel()

	entry := func(lines string) resource.Resource { return withDisks(omni.NewCluster("c"), "- name: a\n"+lines) }
	ofCluster := func(text string) resource.Resource { return withTeardown(omni.NewCluster("c"), text) }

	for _, c := range []struct {
		res   resource.Resource
		names string
		line  int
	}{
		{entry(""), "selects nothing", 1},
		{entry("  match: disk.size > 1u\n  serial: ''"), "serial", 3},
		{entry("  match: disk.size > 1u\n  serial:"), "serial", 3},
		{entry("  match: disk.size > 1u\n  serail: A"), "serail", 3},
		{entry("  serial: Not Specified"), "placeholder", 2},
		{entry("  path: sdb"), "/dev/", 2},
		{entry("  match: disk.size"), "match", 2},
		{entry("  serial: A\n  wipe: ful"), "ful", 3},
		{entry("  serial: A\n  existingData: erase"), "erase", 3},
		{entry("  talosVolume: EPHEMERAL"), "EPHEMERAL", 2},
		{entry("  talosVolume: u-a\n  serial: A"), "talosVolume", 3},
		{entry("  serial: A\n- {name: a, serial: B}"), "twice", 3},
		{ofCluster("removal: auto\nafter: delete"), "delete", 2},
		{ofCluster("storage:\n  volumes: remove"), "remove", 2},
		{ofCluster("drain:\n  timeout: -1m"), "-1m", 2},
		{ofCluster("holds:\n- a\n- a"), "hold", 3},
		{ofCluster("hooks:\n- {name: a, " + job + "}\n- {name: a, " + job + "}"), "hook", 3},
		{ofCluster("hooks:\n- {name: a, when: after-wipe, " + job + "}"), "after-wipe", 2},
		{ofCluster("hooks:\n- name: a\n  job: {template: {spec: {containers: [{name: a}]}}}"), "image", 3},
		{withTeardown(omni.NewMachineSet("s"), "after: power-off\nremoval: auto"), "Cluster", 2},
		{withDisks(omni.NewConfigPatch("p"), "- {name: a, serial: A}"), "Cluster", 0},
	} {
		mistake, ok := errors.AsType[*policy.Error](policy.Check(c.res))
		if assert.True(t, ok, c.names) {
			assert.Contains(t, mistake.Message, c.names)
			assert.Equal(t, c.line, mistake.Line, mistake.Message)
		}
	}
}

func TestADeclarationThatWouldBeIgnoredInSilenceIsRefused(t *testing.T) {
	t.Parallel()

	const entries = "- {name: a, serial: A}\n"

	for key, refused := range map[string]bool{
		resources.AnnotationOwnedDisks: false, "example.com/notes": false,
		"cleanslate.dev/owned-disk": true, "cleanslate.io/owned-disks": true, "Cleanslate.dev/Owned-Disks": true, "owned-disks": true,
	} {
		annotated, labelled := omni.NewCluster("c"), omni.NewCluster("c")
		annotated.Metadata().Annotations().Set(key, entries)
		labelled.Metadata().Labels().Set(key, entries)

		assert.Equal(t, refused, policy.Check(annotated) != nil, key)
		assert.Equal(t, key != "example.com/notes", policy.Check(labelled) != nil, key)
	}

	assert.ErrorContains(t, policy.Check(withDisks(omni.NewCluster("c"), entries+"---\n- {name: b, serial: B}")), "second")
}

func TestAskingToDeleteVolumesNeitherAddsNorDropsTheRetainedOnes(t *testing.T) {
	t.Parallel()

	for from, want := range map[pb.VolumePolicy]pb.VolumePolicy{
		pb.VolumePolicy_VOLUME_POLICY_KEEP:            pb.VolumePolicy_VOLUME_POLICY_DELETE,
		pb.VolumePolicy_VOLUME_POLICY_DELETE_RETAINED: pb.VolumePolicy_VOLUME_POLICY_DELETE_RETAINED,
	} {
		declared := &pb.StoragePolicy{Volumes: from}

		assert.Equal(t, want, policy.Amend(declared, &pb.Amendment{DeleteVolumes: true}, &pb.Amendment{Pause: true}).Volumes)
		assert.Equal(t, from, policy.Amend(declared, &pb.Amendment{RemoveDeadWebhooks: true}).Volumes)
	}
}
