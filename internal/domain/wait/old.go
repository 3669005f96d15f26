package wait

import (
	"fmt"

	"cleanslate.dev/cleanslate/internal/domain/disk"
)

// WayOutUnreachable ends the wait for a machine that does not answer.
const WayOutUnreachable = "if it is off, power it on; if it has moved, run `cleanslate machine add ADDRESS`"

// WayOutRestored ends the wait for a machine that a backup may be wrong about.
const WayOutRestored = "if its disks hold nothing newer than the backup: cleanslate machine add ADDRESS --trust-backup; " +
	"else `teardown abandon` it or `forget` its cluster, and `machine write-off` any debt"

// WayOutTakeOver ends the dispute over a machine.
const WayOutTakeOver = "if it is this server's to use, wipes included: cleanslate machine add ADDRESS --take-over"

// WayOutDisputedMember ends the dispute over a machine that stays in its cluster.
const WayOutDisputedMember = WayOutTakeOver + "; else take it out of the template, and `teardown abandon` it"

// WayOutDisputed ends a teardown's wait for a disputed machine.
func WayOutDisputed(cluster, machine string) string {
	return fmt.Sprintf("%s; to go on without it: cleanslate teardown abandon %s %s", WayOutTakeOver, cluster, machine)
}

func WayOutDisputedDebt(machine string) string {
	return WayOutTakeOver + "; to give up: cleanslate machine write-off " + machine
}

// WayOutMoved ends the wait for a disk that has changed slots.
func WayOutMoved(id string, to *disk.Drive) string {
	return fmt.Sprintf("to follow it: cleanslate disk rebind %s --path %s", id, disk.DevPath(to.Name()))
}
