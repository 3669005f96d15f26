package e2e

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var namedTeardown = regexp.MustCompile(`--teardown ([\w-]+)`)

func TestACommandForAnEarlierTeardownChangesNothingInALaterOne(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	template := onCluster(r.template(ownB), teardownPolicy("holds: [backup]"))

	awaitHold := func() string {
		return namedTeardown.FindStringSubmatch(r.awaitStatus("cleanslate teardown release test backup"))[1]
	}

	r.create(template)
	finish := r.startDeleting()
	earlier := awaitHold()
	r.ok("teardown", "release", "test", "backup", "--teardown", earlier)
	finish()

	r.create(template)
	r.ok("sync", "--yes", "-f", r.file(without(template, worker)))
	leaving := awaitHold()

	refused := func(teardown string) {
		for _, command := range [][]string{
			{"teardown", "pause", "test"},
			{"teardown", "resume", "test"},
			{"teardown", "release", "test", "backup"},
			{"teardown", "skip", "test", "storage"},
			{"teardown", "abandon", "test", worker, "--yes"},
			{"disk", "write-off", worker + ".data.0", "--yes"},
		} {
			assert.Contains(t, r.fails(append(command, "--teardown", teardown)...), "so nothing was changed", command)
		}
	}

	refused(earlier)
	assert.Contains(t, r.fails("teardown", "approve", "test", worker, "--yes", "--teardown", earlier), "so nothing was changed")
	r.ok("teardown", "approve", "test", worker, "--yes", "--teardown", leaving)

	// The cluster's deletion takes over from the machine's, and has holds of its own.
	require.NoError(t, r.lab.Machine(worker).PowerOff())
	require.True(t, r.askToDelete())
	r.awaitStatus("is tearing down")
	refused(leaving)

	whole := awaitHold()
	r.ok("teardown", "release", "test", "backup", "--teardown", whole)
	r.awaitStatus("cleanslate teardown abandon test " + worker + " --teardown " + whole)
	r.eventually(func(c *assert.CollectT) {
		assert.Zero(c, r.run("teardown", "abandon", "test", worker, "--yes", "--teardown", whole).code)
	})
	r.eventually(func(c *assert.CollectT) {
		assert.Contains(c, r.ok("owed"), "cleanslate machine write-off "+worker+" --teardown "+whole)
	})

	assert.Contains(t, r.fails("machine", "write-off", worker, "--yes", "--teardown", earlier), "so nothing was changed")
	r.ok("machine", "write-off", worker, "--yes", "--teardown", whole)
}
