package wait_test

import (
	"errors"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/wait"
)

func TestAWaitKeepsItsAgeForAsLongAsItsReasonStays(t *testing.T) {
	t.Parallel()

	began := time.Unix(1000, 0).UTC()
	later := began.Add(time.Hour)
	first := wait.MachineBusy.About("booting").Blocker(nil, began)

	reworded := wait.MachineBusy.About("upgrading").Because(errors.New("a cause")).Note("a note").Blocker(first, later)
	assert.Equal(t, began, reworded.Since.AsTime())

	for _, part := range []string{"upgrading", "a cause", "a note"} {
		assert.Contains(t, reworded.WaitsFor, part)
	}

	assert.Equal(t, later, wait.Resetting.Blocker(first, later).Since.AsTime())
	assert.Equal(t, later, wait.Resetting.Blocker(&pb.Blocker{WaitsFor: wait.Resetting.Error(), Since: first.Since}, later).Since.AsTime(), "the words decide nothing")
}

func TestUsingAWaitLeavesItsDefinitionAsItWas(t *testing.T) {
	t.Parallel()

	before := wait.Resetting.Blocker(nil, time.Time{})
	used := wait.Resetting.Note("a note").Else(wait.Advise("last")).Try(wait.Advise("first")).Blocker(nil, time.Time{})

	assert.Equal(t, "first", used.Remedies[0].Advice)
	assert.Equal(t, "last", used.Remedies[len(used.Remedies)-1].Advice)

	for _, remedy := range used.Remedies {
		remedy.Teardown = "filled in by the server"
	}

	assert.True(t, proto.Equal(before, wait.Resetting.Blocker(nil, time.Time{})))
}

type poweredOffError struct{}

func (poweredOffError) Error() string     { return "off" }
func (poweredOffError) Wait() *wait.Error { return wait.MachineUnreachable.About("m") }

func TestEveryErrorStandsForAWait(t *testing.T) {
	t.Parallel()

	for want, err := range map[*wait.Error]error{wait.Holds: wait.Holds.About("x"), wait.MachineUnreachable: poweredOffError{}, wait.Retrying: errors.New("unforeseen")} {
		assert.ErrorIs(t, wait.Of(fmt.Errorf("wrapped: %w", err)), want)
	}

	assert.NotErrorIs(t, wait.Holds, wait.Paused)
	assert.NoError(t, wait.DiskShared.If(nil))
	assert.ErrorIs(t, wait.DiskShared.If(errors.New("shared")), wait.DiskShared)
}

func TestAReaderSeesNoCauseThatMayQuoteAPatch(t *testing.T) {
	t.Parallel()

	quote := errors.New("hunter2")
	stored := func(w *wait.Error) *pb.Blocker { return w.Because(quote).Blocker(nil, time.Time{}) }

	for _, blocker := range []*pb.Blocker{
		stored(wait.ConfigInvalid), stored(wait.ManifestFailed), stored(wait.KubernetesFailed), stored(wait.NoInstaller), stored(wait.ImageFactoryFailed),
		wait.Of(quote).Blocker(nil, time.Time{}),
		{WaitsFor: "an earlier release's hunter2", WayOut: "remove hunter2"},
		{Reason: "OfALaterRelease", WaitsFor: "hunter2", Cause: "hunter2"},
	} {
		require.Contains(t, blocker.WaitsFor, "hunter2")
		wait.Redact(blocker, "(hidden)")
		assert.NotContains(t, blocker.String(), "hunter2")
		assert.Contains(t, blocker.WaitsFor, "(hidden)")
	}

	public := stored(wait.DiskInDoubt)
	wait.Redact(public, "(hidden)")
	assert.True(t, proto.Equal(stored(wait.DiskInDoubt), public))
}

func TestAWaitOfAnEarlierReleaseKeepsItsSentences(t *testing.T) {
	t.Parallel()

	assert.True(t, proto.Equal(&pb.Blocker{WaitsFor: "this", WayOut: "that"}, wait.Render(&pb.Blocker{WaitsFor: "this", WayOut: "that"})))
}

func TestAnArgumentIsQuotedUnlessNoShellWouldChangeIt(t *testing.T) {
	t.Parallel()

	for text, want := range map[string]string{
		"/dev/sdb": "/dev/sdb", "10.0.0.1:50000": "10.0.0.1:50000", "--serial": "--serial",
		"": "''", "WD 1": "'WD 1'", "a;b": "'a;b'", "$HOME": "'$HOME'", "`id`": "'`id`'", "*": "'*'", "~": "'~'", "a\n": "'a\n'", "it's": `'it'\''s'`,
	} {
		assert.Equal(t, want, wait.Quote(text))
	}
}

func TestEachActionHasACommandThatIsReadyToPaste(t *testing.T) {
	t.Parallel()

	pinned := func(remedy *wait.Remedy) *wait.Remedy {
		remedy.Teardown = "t"

		return remedy
	}

	untested := maps.Clone(pb.RemedyAction_name)

	for want, remedy := range map[string]*wait.Remedy{
		"talosctl dmesg":                 wait.Run("", "talosctl dmesg"),
		"talosctl dmesg --nodes ADDRESS": wait.Talosctl("", "dmesg"),

		"cleanslate teardown resume c":                              wait.Resume("c", ""),
		"cleanslate teardown release c backup --machine m":          wait.Release("c", "m", "backup"),
		"cleanslate teardown skip c drain --machine m --teardown t": pinned(wait.Skip("c", "m", "drain")),
		"cleanslate teardown retry c hook-save":                     wait.Retry("c", "", "hook-save"),
		"cleanslate teardown approve c m --teardown t":              pinned(wait.Approve("c", "m")),
		"cleanslate teardown abandon c m":                           wait.Abandon("c", "m"),
		"cleanslate disk write-off d --teardown t":                  pinned(wait.GiveUpDisk("d")),
		"cleanslate disk rebind d --serial 'WD 1'":                  pinned(wait.Rebind("", "d", "--serial", "WD 1")),
		"cleanslate machine write-off m":                            wait.WriteOffMachine("m"),
		"cleanslate machine confirm stopped m":                      pinned(wait.ConfirmStopped("", "m")),
		"cleanslate machine confirm gone m":                         wait.ConfirmGone("", "m"),
		"cleanslate machine add 10.0.0.1 --take-over":               wait.TakeOver("10.0.0.1"),
		"cleanslate machine add ADDRESS":                            {Action: pb.RemedyAction_REMEDY_ACTION_ADD_MACHINE},
		"cleanslate machine add ADDRESS --trust-backup":             {Action: pb.RemedyAction_REMEDY_ACTION_TRUST_BACKUP},
	} {
		blocker := wait.Paused.Try(remedy).Blocker(nil, time.Time{})
		assert.Equal(t, want, blocker.Remedies[0].Command)
		assert.Contains(t, blocker.WayOut, want)

		delete(untested, int32(remedy.Action))
	}

	assert.Empty(t, untested)
}
