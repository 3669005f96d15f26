//go:build linux

package main

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/wipe/event"
	"cleanslate.dev/cleanslate/internal/wipe/scan"
)

const damagedSize = 24 * miB

// damaged returns a machine whose sdb is full of data, under a label, and has these ranges as bad sectors.
func damaged(t *testing.T, defect string, bad ...scan.Range) (m machine, disk string, content []byte) {
	t.Helper()

	m, content = newMachine(t), filled(damagedSize)
	copy(content, blueStoreLabel)

	lines := ""
	for _, r := range bad {
		lines += fmt.Sprintln(r.Offset/512, r.Length/512, defect)
	}

	m.write(t, "sys/block/sdb/badblocks", lines)

	return m, m.attach(t, "sdb", image(t, content)), content
}

// scattered lie in the first MiB, in the middle and at the end.
var scattered = []scan.Range{{Offset: 8192, Length: 4096}, {Offset: 9 * miB, Length: 3 * 4096}, {Offset: damagedSize - 4096, Length: 4096}}

func TestAFullWipeZeroesAllButTheBadSectorsAndListsThem(t *testing.T) {
	t.Parallel()

	for defect, written := range map[string]bool{"": false, "unwritable": false, "unreadable": true} {
		for _, flag := range []string{"--no-offload=true", "--no-offload=false"} {
			m, disk, content := damaged(t, defect, scattered...)

			o := m.wipe(t, "full", "--yes", flag, "/dev/sdb")
			failed := o.failed(t, "/dev/sdb", event.CauseMedium, "3 ranges")
			require.Equal(t, scattered, failed.Bad)
			require.Equal(t, scattered[0].Offset, failed.Offset)
			require.Zero(t, o.verified(t, "/dev/sdb"))

			want := make([]byte, damagedSize)

			for _, r := range scattered {
				if !written {
					copy(want[r.Offset:r.End()], content[r.Offset:])
				}
			}

			requireContent(t, disk, want)
		}
	}
}

func TestASectorThatTheWriteMendsIsNotBad(t *testing.T) {
	t.Parallel()

	m, disk, _ := damaged(t, "pending", scattered...)
	m.wipe(t, "quick", "--yes", "/dev/sdb").failed(t, "/dev/sdb", event.CauseMedium, "cannot read")

	o := m.wipe(t, "full", "--yes", "/dev/sdb")
	require.Equal(t, []scan.Range{{Length: damagedSize}}, o.succeeded(t, "/dev/sdb").Ranges)
	require.Contains(t, o.scanned(t, "/dev/sdb").Formats(), "ceph_bluestore")
	require.Contains(t, fmt.Sprint(o.scanned(t, "/dev/sdb").Unmapped), "cannot be read")
	requireContent(t, disk, make([]byte, damagedSize))
}

func TestAResumedWipeListsTheBadSectorsAgain(t *testing.T) {
	t.Parallel()

	bad := scattered[1:2]
	m, _, _ := damaged(t, "", bad...)

	verified := m.wipe(t, "full", "--yes", "/dev/sdb").verified(t, "/dev/sdb")
	require.EqualValues(t, 7*miB, verified)

	// The higher offset is one that was stored before the sector went bad.
	for _, offset := range []int64{verified, damagedSize} {
		for _, flag := range []string{"--recheck=true", "--recheck=false"} {
			o := m.wipe(t, "full", "--yes", flag, "/dev/sdb", fmt.Sprint("--resume=/dev/sdb=", offset))
			require.Equal(t, bad, o.failed(t, "/dev/sdb", event.CauseMedium).Bad)
			require.LessOrEqual(t, o.verified(t, "/dev/sdb"), bad[0].Offset)
		}
	}
}

func TestADeadDiskIsListedWholeAndStopsNoOther(t *testing.T) {
	t.Parallel()

	const size = 64 << 30

	m := newMachine(t)
	m.attach(t, "sdb", sparse(t, size))
	m.write(t, "sys/block/sdb/badblocks", fmt.Sprint(0, size/512))
	other := m.attach(t, "sdc", image(t, filled(miB)))

	o := m.wipe(t, "full", "--yes", "/dev/sdb", "/dev/sdc")
	require.Equal(t, []scan.Range{{Length: size}}, o.failed(t, "/dev/sdb", event.CauseMedium).Bad)
	require.Equal(t, scan.UnknownData, o.scanned(t, "/dev/sdb").Formats())
	o.done(t, "/dev/sdc")
	requireContent(t, other, make([]byte, miB))
}

func TestTheBadRangesArePrintedForAPerson(t *testing.T) {
	t.Parallel()

	m, _, _ := damaged(t, "", scattered...)
	o := execute(t, exec.Command(program, "full", "--yes", "/dev/sdb", "--root", string(m)))
	require.Contains(t, o.output, "not wiped: 12288 bytes at offset 9437184")
}

func TestAFaultyListOfBadSectorsIsRefused(t *testing.T) {
	t.Parallel()

	m, disk, content := damaged(t, "wobbly", scattered...)
	m.wipe(t, "full", "--yes", "/dev/sdb").failed(t, "/dev/sdb", event.CauseOther, "badblocks")
	requireContent(t, disk, content)
}
