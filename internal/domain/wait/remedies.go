package wait

import "cleanslate.dev/cleanslate/api/pb"

// Remedy is one thing that ends a wait.
type Remedy = pb.WaitRemedy

// Advise returns a remedy that has no command.
func Advise(advice string) *Remedy { return &Remedy{Advice: advice} }

// Run returns a remedy whose command is none of the actions.
func Run(when, command string) *Remedy { return &Remedy{Advice: when, Command: command} }

// Talosctl returns a remedy that runs talosctl on the machine which is waited for.
func Talosctl(when string, args ...string) *Remedy {
	return &Remedy{Action: pb.RemedyAction_REMEDY_ACTION_TALOSCTL, Advice: when, Flags: args}
}

// Resume ends a pause. Here and below, the machine is empty for the teardown of a whole cluster.
func Resume(cluster, machine string) *Remedy {
	return &Remedy{Action: pb.RemedyAction_REMEDY_ACTION_RESUME, Cluster: cluster, Machine: machine}
}

// Release releases a hold.
func Release(cluster, machine, hold string) *Remedy {
	return &Remedy{Action: pb.RemedyAction_REMEDY_ACTION_RELEASE_HOLD, Cluster: cluster, Machine: machine, Name: hold}
}

// Skip gives up on a step.
func Skip(cluster, machine, step string) *Remedy {
	return &Remedy{Action: pb.RemedyAction_REMEDY_ACTION_SKIP_STEP, Advice: "to give up on the step", Cluster: cluster, Machine: machine, Name: step}
}

// Retry runs a hook again.
func Retry(cluster, machine, step string) *Remedy {
	return &Remedy{Action: pb.RemedyAction_REMEDY_ACTION_RETRY_STEP, Advice: "to run it again", Cluster: cluster, Machine: machine, Name: step}
}

// Approve lets a machine leave.
func Approve(cluster, machine string) *Remedy {
	return &Remedy{Action: pb.RemedyAction_REMEDY_ACTION_APPROVE, Cluster: cluster, Machine: machine}
}

// Abandon has a teardown go on without a machine.
func Abandon(cluster, machine string) *Remedy {
	return &Remedy{Action: pb.RemedyAction_REMEDY_ACTION_ABANDON, Advice: "to go on without it", Cluster: cluster, Machine: machine}
}

// AbandonOnceAway is Abandon for a machine that may still answer. Until it has stopped doing so, the command is refused.
func AbandonOnceAway(cluster, machine string) *Remedy {
	remedy := Abandon(cluster, machine)
	remedy.Advice += ", once it no longer answers"

	return remedy
}

// ConfirmStopped says that a machine is off.
func ConfirmStopped(when, machine string) *Remedy {
	return &Remedy{Action: pb.RemedyAction_REMEDY_ACTION_CONFIRM_STOPPED, Advice: when, Machine: machine}
}

// ConfirmGone says that a machine no longer exists.
func ConfirmGone(when, machine string) *Remedy {
	return &Remedy{Action: pb.RemedyAction_REMEDY_ACTION_CONFIRM_GONE, Advice: when, Machine: machine}
}

// Rebind points an owned disk at a disk, by default at the same again.
func Rebind(when, disk string, flags ...string) *Remedy {
	return &Remedy{Action: pb.RemedyAction_REMEDY_ACTION_REBIND_DISK, Advice: when, Disk: disk, Flags: flags}
}

// WriteOffDisk gives up on a disk's wipe.
func WriteOffDisk(when, disk string) *Remedy {
	return &Remedy{Action: pb.RemedyAction_REMEDY_ACTION_WRITE_OFF_DISK, Advice: when, Disk: disk}
}

// GiveUpDisk is WriteOffDisk as the last resort.
func GiveUpDisk(disk string) *Remedy { return WriteOffDisk("to give up on the disk", disk) }

// WriteOffMachine gives up on all that a machine is owed.
func WriteOffMachine(machine string) *Remedy {
	return &Remedy{Action: pb.RemedyAction_REMEDY_ACTION_WRITE_OFF_MACHINE, Advice: "to give up", Machine: machine}
}

// TakeOver claims a disputed machine. The address may be empty.
func TakeOver(address string) *Remedy {
	return &Remedy{Action: pb.RemedyAction_REMEDY_ACTION_TAKE_OVER, Advice: "if it is this server's to use, wipes included", Name: address}
}

// ForUnreachable returns the remedies for a machine that does not answer.
func ForUnreachable() []*Remedy {
	return []*Remedy{Advise("if it is off, power it on"), {Action: pb.RemedyAction_REMEDY_ACTION_ADD_MACHINE, Advice: "if it has moved"}}
}

// ForUnreachableInTeardown adds the last resorts of a teardown. A power state that is known needs no confirmation.
func ForUnreachableInTeardown(cluster, machine string, powerKnown bool) []*Remedy {
	remedies := ForUnreachable()
	if !powerKnown {
		remedies = append(remedies, ConfirmStopped("if it stays off", machine), ConfirmGone("if it no longer exists", machine))
	}

	return append(remedies, Abandon(cluster, machine))
}

// ForOwed returns the remedies for a machine that is owed a wipe and does not answer.
func ForOwed() []*Remedy {
	return []*Remedy{Advise("power it on"), Advise("if it then has no API, as a worker without its control plane or a machine with a partly erased system disk, boot it into maintenance mode")}
}

// EraseState is the remedy for a machine that is owed its reset, and that has no API when it boots from its system disk.
func EraseState() *Remedy {
	return Advise("if it then has no API, as a worker without its control plane, boot it once with the kernel argument talos.experimental.wipe=system:STATE")
}

// ForRestored returns the remedies for a machine that a backup may be wrong about.
func ForRestored() []*Remedy {
	return []*Remedy{
		{Action: pb.RemedyAction_REMEDY_ACTION_TRUST_BACKUP, Advice: "if its disks hold nothing newer than the backup"},
		Advise("to give up what it is owed, `machine write-off` it, after `teardown abandon` if it is in a teardown"),
		Advise("if it is in a cluster, `forget` that to touch none of its machines"),
	}
}

// ForDisputedMember returns the remedies for a disputed machine that stays in its cluster.
func ForDisputedMember(address string) []*Remedy {
	return []*Remedy{TakeOver(address), Advise("else take it out of the template, and `teardown abandon` it")}
}

// ForDisk returns the remedies for an owned disk that is not found as it was bound.
func ForDisk(disk string) []*Remedy {
	return []*Remedy{Rebind("if it is the right disk after all", disk), Rebind("if it was replaced", disk, "--serial", "NEW"), GiveUpDisk(disk)}
}

// ForMoved returns the remedies for an owned disk that has changed slots.
func ForMoved(disk, path string) []*Remedy {
	return []*Remedy{Rebind("to follow it", disk, "--path", path), GiveUpDisk(disk)}
}

// ForUnsupportedPurge returns the remedies for a disk that is due to be purged, and cannot be.
func ForUnsupportedPurge(disk string) []*Remedy {
	return []*Remedy{Rebind("once the cause is gone", disk), Rebind("to overwrite it instead", disk, "--method", "full"), GiveUpDisk(disk)}
}

// NetworkBoot restarts a machine that is on and does not answer.
func NetworkBoot(machine string) *Remedy {
	return Run("if the network boots it into Talos's maintenance mode", "cleanslate machine network-boot "+machine)
}
