package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/omnipb"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/naming"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/state/datadir"
)

func TestADurationMayHaveDays(t *testing.T) {
	for text, want := range map[string]time.Duration{"90d": 2160 * time.Hour, "1d12h": 36 * time.Hour, "0.5d": 12 * time.Hour, "15m": 15 * time.Minute, "0": 0} {
		got, err := parseDuration(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}

	for _, text := range []string{"", "d", "90", "-1d", "-1h", "1d-1h", "1d1d", "106752d", "99999999999999999999d"} {
		_, err := parseDuration(text)
		assert.Error(t, err, text)
	}
}

func TestAnUnknownTypeGetsTheNearestNames(t *testing.T) {
	names := []string{"clusters", "debts", "diskwipes", "machines", "machinesets", "owneddisks"}

	for text, want := range map[string][]string{"Disks": {"diskwipes", "owneddisks"}, "mashine": {"machines"}, "clutsers": {"clusters"}, "pods": nil} {
		assert.ElementsMatch(t, want, nearest(text, names), text)
	}
}

func TestATableHasWordsAndHumanSizes(t *testing.T) {
	machine, owned, member := resources.NewMachine("m"), resources.NewOwnedDisk("d"), omni.NewClusterMachineStatus("m")
	object.Spec(machine).Mode = pb.MachineMode_MACHINE_MODE_CONFIGURED
	object.Spec(owned).Identity = &pb.DiskIdentity{Size: 256 << 20, Serial: "WIPE_METHOD_FULL"}
	member.TypedSpec().Value.Stage = omnipb.ClusterMachineStatusSpec_STAGE_SHUTTING_DOWN

	assert.Equal(t, "configured", cellAt(machine, "mode"))
	assert.Empty(t, cellAt(machine, "power.state"))
	assert.Empty(t, cellAt(machine, "modeSince"))
	assert.Equal(t, "256 MiB", cellAt(owned, "identity.size"))
	assert.Equal(t, "WIPE_METHOD_FULL", cellAt(owned, "identity.serial"), "a machine's text stays as it is")
	assert.Equal(t, "shutting down", cellAt(member, "stage"))
}

func TestAWaitIsOneLineWithItsRemediesUnderIt(t *testing.T) {
	const id = "abcdef00-0000-4000-8000-000000000001"

	blocker := wait.MachineUnreachable.About(id).Because(errors.New("refused\n  remedy: forged")).Note("its power is unknown").
		Try(wait.Advise("power it on"), wait.Abandon("prod", id)).Since(nil)

	var out bytes.Buffer

	printWaits(&out, naming.Names{id: "node-1"}, []*pb.Task{
		{Step: "wipe", Machine: id, Disk: id + ".data.0", Blocker: blocker},
		{Step: "wipe", Machine: id, Disk: id + ".data.1", Blocker: blocker},
		{Step: "drain", Blocker: &pb.Blocker{WaitsFor: "what an earlier release stored", WayOut: "mend it"}},
	})

	assert.Equal(t, `
wipe of node-1.data.0 and 1 more waits for machine node-1 to answer
  cause:  refused   remedy: forged
  note:   its power is unknown
  remedy: power it on
  remedy: to go on without it: cleanslate teardown abandon prod `+id+`

drain of cluster waits for what an earlier release stored
  remedy: mend it
`, out.String())
}

func TestEachWaitHasAShortMessage(t *testing.T) {
	for _, reason := range wait.Reasons() {
		assert.LessOrEqual(t, len(reason.Message), 80, reason.Name)
	}
}

func TestStatusExitsFourOnlyForAClusterThatIsStillToBecomeReady(t *testing.T) {
	degraded := &pb.WatchClusterResponse{Phase: pb.ClusterPhase_CLUSTER_PHASE_DEGRADED}

	for _, ended := range []error{nil, errTimeUp, errNeedsOperator, context.Canceled} {
		assert.Equal(t, exitWaiting, exitCode(judgeStatus(degraded, ended, time.Second)), ended)
	}

	assert.Equal(t, exitFailed, exitCode(judgeStatus(degraded, errors.New("the key was revoked"), 0)))
	assert.Equal(t, exitFailed, exitCode(judgeStatus(&pb.WatchClusterResponse{Phase: pb.ClusterPhase_CLUSTER_PHASE_GONE}, nil, 0)))
	assert.NoError(t, judgeStatus(&pb.WatchClusterResponse{Phase: pb.ClusterPhase_CLUSTER_PHASE_READY}, nil, 0))
}

func TestAnErrorIsJSONHoweverThatWasAskedFor(t *testing.T) {
	for _, line := range []string{"status -o json", "status --output=json --nope", "status a b -ojson", "get -o=json", "owed --output json"} {
		var (
			out, complaint bytes.Buffer
			document       map[string]failure
		)

		assert.Equal(t, exitFailed, Run(t.Context(), append(strings.Fields(line), "--data-dir", t.TempDir()), Streams{Out: &out, Err: &complaint}), line)
		require.NoError(t, json.Unmarshal(out.Bytes(), &document), line)
		assert.Equal(t, "error: "+document["error"].Message+"\n", complaint.String(), line)
		assert.Equal(t, exitFailed, document["error"].ExitCode, line)
	}
}

func TestAMissingVariableIsNamed(t *testing.T) {
	for _, c := range []struct{ endpoint, key, want string }{
		{"grpc://127.0.0.1:1", "", "$OMNI_SERVICE_ACCOUNT_KEY is empty"},
		{"", "dummy", "$OMNI_ENDPOINT is empty"},
		{"", "", "no server has run"},
	} {
		t.Setenv(datadir.Variable, t.TempDir())
		t.Setenv(endpointVariable, c.endpoint)
		t.Setenv(keyVariable, c.key)

		_, _, err := newApp(Streams{}).find()
		assert.ErrorContains(t, err, c.want)
	}
}
