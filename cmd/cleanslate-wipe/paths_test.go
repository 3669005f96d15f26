//go:build linux

package main

import (
	"testing"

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
