package template_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/gen/xslices"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/service/template"
	"cleanslate.dev/cleanslate/internal/state/query"
	"cleanslate.dev/cleanslate/internal/state/storetest"
)

const (
	prefix = "abcdef00-0000-4000-8000-00000000000"
	base   = `kind: Cluster
name: c
kubernetes: {version: v1.34.3}
talos: {version: v1.13.9}
---
kind: ControlPlane
machines: [` + prefix + `1]
`
	workers = `---
kind: Workers
machines: [` + prefix + `2]
patches:
  - name: p
    inline: {machine: {sysctls: {a: b}}}
`
	owning = `annotations:
  cleanslate.dev/owned-disks: |
    - name: data
      serial: A
`
)

func load(t *testing.T, text string) (*template.Template, error) {
	path := filepath.Join(t.TempDir(), "t.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))

	return template.Load(path, template.Options{})
}

// syncTo applies a template, and returns its changes.
func syncTo(t *testing.T, st state.State, text string) []string {
	loaded, err := load(t, text)
	require.NoError(t, err)

	changes, err := template.Diff(t.Context(), st, loaded.Resources)
	require.NoError(t, err)

	return xslices.Map(changes, func(c template.Change) string {
		require.NoError(t, c.Apply(t.Context(), st))

		return string(c.Action) + " " + strings.ReplaceAll(object.Name(c.Resource.Metadata()), prefix, "")
	})
}

func TestAMachineJoinsAfterItsPatchesAndLeavesBeforeThem(t *testing.T) {
	t.Parallel()

	st := storetest.Open(t).NoSync()

	assert.Equal(t, []string{
		"create Cluster c", "create ConfigPatch 400-c-workers-p", "create MachineSet c-control-planes", "create MachineSet c-workers", "create Machine 1", "create Machine 2",
	}, syncTo(t, st, base+workers))
	assert.Empty(t, syncTo(t, st, base+workers))
	assert.Equal(t, []string{"update MachineSet c-workers"}, syncTo(t, st, base+workers+owning))

	assert.Equal(t, []string{"delete Machine 2", "delete MachineSet c-workers", "delete ConfigPatch 400-c-workers-p"}, syncTo(t, st, base))
	assert.Empty(t, syncTo(t, st, base))

	assert.Equal(t, []string{"restore ConfigPatch 400-c-workers-p", "restore MachineSet c-workers", "restore Machine 2"}, syncTo(t, st, base+workers))
	assert.Empty(t, syncTo(t, st, base+workers))
}

func TestASyncLeavesOtherClustersAndALockAlone(t *testing.T) {
	t.Parallel()

	st := storetest.Open(t).NoSync()
	other := storetest.Set("other", "other-workers", omni.LabelWorker)

	for _, res := range []resource.Resource{
		storetest.Annotated(storetest.Cluster("c"), omni.AnnotationClusterLocked, ""), other, clusterspec.NewNode(other, prefix+"9"), omni.NewMachineInstallDiskConfig(prefix + "9"),
	} {
		require.NoError(t, st.Create(t.Context(), res))
	}

	assert.Equal(t, []string{"update Cluster c", "create MachineSet c-control-planes", "create Machine 1"}, syncTo(t, st, strings.Replace(base, "v1.13.9", "v1.13.10", 1)))

	cluster, err := query.Find[*omni.Cluster](t.Context(), st, "c")
	require.NoError(t, err)
	assert.True(t, clusterspec.IsLocked(cluster))
}

func TestASetKeepsTheMachinesThatItTookFromItsClassUpToItsSize(t *testing.T) {
	t.Parallel()

	st := storetest.Open(t).NoSync()
	sized := func(size int) string {
		return fmt.Sprintf("%s---\nkind: Workers\nmachineClass: {name: any, size: %d}\n", base, size)
	}

	syncTo(t, st, sized(2))

	set, err := query.Find[*omni.MachineSet](t.Context(), st, "c-workers")
	require.NoError(t, err)

	for _, id := range []string{"2", "3"} {
		require.NoError(t, st.Create(t.Context(), clusterspec.NewNode(set, prefix+id)))
	}

	assert.Empty(t, syncTo(t, st, sized(2)))
	assert.Equal(t, []string{"update MachineSet c-workers", "delete Machine 3"}, syncTo(t, st, sized(1)), "the newest goes")
}

// What a template does not list is taken out of the cluster, so a slip must not pass for a shorter list.
func TestATemplateWithASlipIsRefusedAtItsLine(t *testing.T) {
	t.Parallel()

	outside := filepath.Join(t.TempDir(), "patch.yaml")
	require.NoError(t, os.WriteFile(outside, []byte("machine: {}"), 0o600))

	for text, line := range map[string]int{
		"kind: Worker\nmachines: []":                          9,
		"kind: Workers\nmachine: [" + prefix + "2]":           10,
		"kind: Workers\nmachines: [" + prefix + "1]":          10,
		"kind: Machine\nname: " + prefix + "2":                10,
		"kind: ControlPlane\nmachines: [" + prefix + "2]":     9,
		"kind: Workers\nlabels: {omni.sidero.dev/cluster: x}": 10,
		"kind: Workers\npatches: [{file: " + outside + "}]":   10,
	} {
		_, err := load(t, base+"---\n"+text)
		assert.ErrorContains(t, err, fmt.Sprintf("t.yaml:%d: ", line), text)
	}
}

func TestAFindingInAnAnnotationIsShownAtItsLineOfTheTemplate(t *testing.T) {
	t.Parallel()

	text := base + workers + owning

	loaded, err := load(t, text)
	require.NoError(t, err)

	finding := &pb.Finding{ResourceType: omni.MachineSetType, ResourceId: "c-workers", Annotation: resources.AnnotationOwnedDisks, Line: 2}
	assert.Contains(t, loaded.Describe(finding), fmt.Sprintf("t.yaml:%d: ", strings.Count(text, "\n")))
}
