//go:build linux

package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"cleanslate.dev/cleanslate/internal/wipe/event"
)

func TestAnotherPathToTheDiskIsGuardedButIsNoObstacle(t *testing.T) {
	t.Parallel()

	m, disk := newMachine(t), image(t, filled(miB))
	for _, name := range []string{"sdb", "sdc"} {
		m.attach(t, name, disk)
		m.write(t, "sys/block/"+name+"/device/wwid", "naa.5000c50015ea71b0")
	}

	m.write(t, "proc/self/mountinfo", "36 25 8:33 / /var/mnt/data rw - xfs /dev/sdc1 rw")
	m.wipe(t, "quick", "--yes", "/dev/sdb", "--member", "/dev/sdc").failed(t, "/dev/sdb", event.CauseBusy, "/dev/sdc1")
	requireContent(t, disk, filled(miB))

	m.write(t, "proc/self/mountinfo", "")
	m.wipe(t, "quick", "--yes", "/dev/sdb", "--member", "/dev/sdc").succeeded(t, "/dev/sdb")
	requireContent(t, disk, make([]byte, miB))
}

func TestDevicesOfOneIdentityAreWipedAsOneOnlyIfThatIsProven(t *testing.T) {
	t.Parallel()

	m, shared, other := newMachine(t), image(t, filled(miB)), image(t, filled(miB))

	for name, disk := range map[string]string{"sdb": shared, "sdc": shared, "sdd": other} {
		m.attach(t, name, disk)
		m.write(t, "sys/block/"+name+"/device/wwid", "naa.5000c50015ea71b0")
	}

	o := m.wipe(t, "full", "--yes", "/dev/sdb", "/dev/sdc", "/dev/sdd")

	assert.Empty(t, o.succeeded(t, "/dev/sdc").Ranges)
	assert.NotEmpty(t, o.succeeded(t, "/dev/sdd").Ranges)
	requireContent(t, shared, make([]byte, miB))
	requireContent(t, other, make([]byte, miB))
}
