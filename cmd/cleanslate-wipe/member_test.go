//go:build linux

package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/wipe/event"
)

func TestAMemberHoldsNothingUpAndIsNotWritten(t *testing.T) {
	t.Parallel()

	m := newMachine(t)
	a, b := mirror(t)
	m.attach(t, "sda", a)
	m.attach(t, "sdb", b)
	require.NoError(t, os.Symlink("sdb", m.path("dev/alias")))

	before := readAt(t, b, 0, 64*miB)

	o := m.wipe(t, "quick", "--yes", "/dev/sda", "--member", "/dev/alias")
	o.succeeded(t, "/dev/sda")
	require.NotContains(t, o.output, "/dev/alias")
	require.Equal(t, make([]byte, 512), readAt(t, a, 4096, 512))
	requireContent(t, b, before)
}

func TestAMemberExcusesNoOtherDisk(t *testing.T) {
	t.Parallel()

	m := newMachine(t)
	a, b := mirror(t)
	m.attach(t, "sda", a)
	m.attach(t, "sdb", b)
	m.attach(t, "sdc", image(t, filled(miB)))

	m.wipe(t, "quick", "--yes", "/dev/sda", "--member", "/dev/sdc", "--member", "/dev/sd").failed(t, "/dev/sda", event.CauseShared, "/dev/sdb")
}

func TestAMemberThatDroppedOutStillCountsInItsStack(t *testing.T) {
	t.Parallel()

	m := newMachine(t)
	m.attach(t, "sda", image(t, filled(miB)))

	for _, path := range []string{"sda/holders/dm-0", "dm-0/slaves/sda", "dm-0/slaves/sdb"} {
		m.write(t, "sys/block/"+path, "")
	}

	m.write(t, "sys/block/dm-0/dm/name", "vg-lv")

	m.wipe(t, "quick", "--yes", "/dev/sda").failed(t, "/dev/sda", event.CauseShared, "/dev/sdb")
	m.wipe(t, "quick", "--yes", "/dev/sda", "--member", "/dev/sdb").failed(t, "/dev/sda", event.CauseBusy, "under --root")
}

func TestADeviceWhoseWritesWouldReachAMemberIsRefused(t *testing.T) {
	t.Parallel()

	for name, c := range map[string]struct{ device, member string }{
		"the member under another name": {"/dev/sdb", "/dev/alias"},
		"its disk":                      {"/dev/sdb", "/dev/sdb1"},
		"its partition":                 {"/dev/sdb1", "/dev/sdb"},
		"a volume two layers above it":  {"/dev/dm-1", "/dev/sdb"},
		"a loop device on it":           {"/dev/loop0", "/dev/sdb"},
		"a loop device on its image":    {"/dev/loop1", "/disk.img"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()

			m := newMachine(t)

			for _, disk := range []string{"sda", "sdb", "dm-0", "dm-1", "loop0", "loop1"} {
				m.attach(t, disk, image(t, filled(miB)))
			}

			for path, text := range map[string]string{
				"sdb/sdb1/partition": "1", "dm-0/slaves/sdb1": "", "dm-1/slaves/dm-0": "",
				"loop0/loop/backing_file": "/dev/sdb1", "loop1/loop/backing_file": "/disk.img",
			} {
				m.write(t, "sys/block/"+path, text)
			}

			m.write(t, "disk.img", "data")
			require.NoError(t, os.Link(image(t, filled(miB)), m.path("dev/sdb1")))
			require.NoError(t, os.Symlink("sdb", m.path("dev/alias")))

			o := m.wipe(t, "full", "--yes", "/dev/sda", c.device, "--member", c.member)
			o.failed(t, c.device, event.CauseOther, c.member, "never written")
			o.failed(t, "/dev/sda", event.CauseBystander, c.device)
			requireContent(t, m.path(c.device), filled(miB))
			requireContent(t, m.path("dev/sda"), filled(miB))
		})
	}
}

func TestADiskThatCannotBeReadMayBeTheMissingMember(t *testing.T) {
	t.Parallel()

	m := newMachine(t)
	a, b := mirror(t)
	m.attach(t, "sda", a)
	m.attach(t, "sdb", b)
	m.write(t, "sys/block/sdb/badblocks", "0 2048\n")

	m.wipe(t, "quick", "--yes", "/dev/sda").failed(t, "/dev/sda", event.CauseShared, "/dev/sdb, which may be one, cannot be read")
}
