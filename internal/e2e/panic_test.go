package e2e

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"cleanslate.dev/cleanslate/internal/infra/act"
)

func TestAPanicInAWipeFailsThatWipeAndNotTheServer(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))

	var buggy atomic.Bool

	r.options.Hook = func(p act.Point) error {
		if p.Act == "Talos ContainerRun" && buggy.Load() {
			panic("a planted bug")
		}

		return nil
	}

	r.restart()
	r.create(r.template(ownB))
	r.volumeGroup(worker, "sdb")
	buggy.Store(true)

	finish := r.startDeleting()

	assert.Contains(t, r.awaitStatus("the wipe failed 3 times"), "a planted bug")
	buggy.Store(false)
	r.ok("disk", "rebind", worker+".data.0", "--yes")
	finish()
	r.freeOfLVM(worker, "sdb")
}
