package binding_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/binding"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
	"cleanslate.dev/cleanslate/internal/domain/policy"
)

// request is for a machine with a system disk, a blank disk B and a disk C that holds XFS.
func request(t *testing.T, onCluster, onMachine string, patches ...machineconfig.Patch) binding.Request {
	t.Helper()

	cluster, node := omni.NewCluster("c"), omni.NewMachineSetNode("m")
	cluster.Metadata().Annotations().Set(resources.AnnotationOwnedDisks, onCluster)
	node.Metadata().Annotations().Set(resources.AnnotationOwnedDisks, onMachine)

	entries, err := policy.OwnedDisks(cluster, node)
	require.NoError(t, err)

	cfg, err := machineconfig.Preview(machineconfig.Inputs{
		Cluster: "c", Endpoint: "https://c:6443", TalosVersion: "1.13.9", KubernetesVersion: "1.34.3", Patches: patches,
	})
	require.NoError(t, err)

	return binding.Request{Config: cfg, Machine: "m", Entries: entries, Drives: disk.Group([]*pb.Disk{
		{Name: "sda", Serial: "SYS", System: true, Content: &pb.Content{Format: "gpt"}},
		{Name: "sdb", Serial: "B", BusPath: "/pci0000:00/0000:00:05.0", Content: &pb.Content{}},
		{Name: "sdc", Serial: "C", BusPath: "/pci0000:00/0000:00:06.0", Content: &pb.Content{Format: "xfs"}},
	})}
}

func owners(result binding.Result) map[string]string {
	bySerial := map[string]string{}
	for _, owned := range result.Owned {
		bySerial[owned.Identity.Serial] = owned.Entry
	}

	return bySerial
}

func TestListsAddUpAndTheNarrowestOfANameWins(t *testing.T) {
	result := binding.Bind(binding.State{}, request(t, "[{name: a, serial: GONE}, {name: b, serial: C, existingData: keep}]", "[{name: a, serial: B}]"))

	assert.Empty(t, result.Problems)
	assert.Equal(t, map[string]string{"B": "a", "C": "b"}, owners(result))
}

func TestADiskGoesToTheEntryThatNamesIt(t *testing.T) {
	result := binding.Bind(binding.State{}, request(t, `[{name: all, match: "true"}]`, "[{name: named, serial: C, existingData: keep}]"))

	assert.Equal(t, map[string]string{"B": "all", "C": "named"}, owners(result))
}

func TestAJoiningMachineWithAProblemOwnsNothing(t *testing.T) {
	result := binding.Bind(binding.State{}, request(t, `[{name: all, match: "true"}]`, ""))

	require.Len(t, result.Problems, 1)
	assert.True(t, result.Problems[0].IsData())
	assert.Empty(t, result.Owned)
}

func TestWithdrawnConsentUnbindsADiskThatWasToBeWipedOnJoining(t *testing.T) {
	first := binding.Bind(binding.State{}, request(t, "[{name: a, serial: C, existingData: wipe}]", ""))
	require.True(t, first.Owned["m.a.0"].WipeOnJoin)

	assert.Empty(t, binding.Bind(first.State, request(t, "[{name: a, serial: C}]", "")).Owned)
	assert.False(t, binding.Bind(first.State, request(t, "[{name: a, serial: C, existingData: keep}]", "")).Owned["m.a.0"].WipeOnJoin)
}

func TestADiskThatEPHEMERALMayTakeCannotBeOwned(t *testing.T) {
	patch := machineconfig.Patch{Data: "apiVersion: v1alpha1\nkind: VolumeConfig\nname: EPHEMERAL\nprovisioning: {diskSelector: {match: disk.serial == 'B'}}"}
	result := binding.Bind(binding.State{}, request(t, "[{name: a, serial: B}]", "", patch))

	require.Len(t, result.Problems, 1)
	assert.ErrorContains(t, result.Problems[0], "EPHEMERAL")
}
