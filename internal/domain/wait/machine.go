package wait

// The waits for a machine or its instance.
var (
	Retrying = define(Reason{
		Name: "Retrying", Message: "this to succeed", Private: true,
		Help: "A call has failed in a way that has no reason of its own.",
	}, Advise("it is tried again by itself"), Advise("if it lasts, see the server's log"), Talosctl("to see the machine's log", "dmesg"))
	MachineUnreachable = define(Reason{
		Name: "MachineUnreachable", Message: "machine %s to answer", EndedBy: Machine,
		Help: "Its Talos API answers at none of its known addresses.",
	})
	MachineBusy = define(Reason{
		Name: "MachineBusy", Message: "the machine to settle: it is %s", EndedBy: Machine,
		Help: "Talos is installing, upgrading, rebooting or resetting, and would drop a call.",
	}, Advise("wait, as long as it makes progress"), Talosctl("to watch it", "dashboard"))
	MachineDisputed = define(Reason{
		Name: "MachineDisputed", Message: "your decision on machine %s", EndedBy: Person, NeedsOperator: true,
		Help: "The machine's mark, STATE partition or disks contradict the server's state, so nothing is written to it.",
	})
	MachineRestored = define(Reason{
		Name: "MachineRestored", Message: "your decision on machine %s, after the restore", NeedsOperator: true,
		Help: "The state comes from a backup, and the machine may have served another cluster since.",
	}, ForRestored()...)
	MachineRebooting = define(Reason{
		Name: "MachineRebooting", Message: "the machine to reboot", EndedBy: Machine,
		Help: "The server has rebooted it to free a disk.",
	}, ForUnreachable()...)
	MachineStopping = define(Reason{
		Name: "MachineStopping", Message: "the machine to stop its services: it is %s",
		Help: "It is on its way down for a reboot or a reset.",
	})
	RebootHangs = define(Reason{
		Name: "RebootHangs", Message: "the machine to reboot: it hangs on its way down", NeedsOperator: true,
		Help: "Talos before 1.12 has no forced reboot.",
	}, Advise("power it off and on again"))
	MachineOwed = define(Reason{
		Name: "MachineOwed", Message: "its last reset to be verified",
		Help: "An earlier teardown went on without this machine. It joins no cluster until it has been wiped and reset.",
	}, ForOwed()...)
	AgentFailed = define(Reason{
		Name: "AgentFailed", Message: "cleanslate-wipe to run on the machine", EndedBy: Person,
		Help: "The trial run of the wipe agent has failed.",
	}, Advise("it is tried again by itself"), Advise("if it lasts, see the server's log"), Talosctl("to see the machine's log", "dmesg"))
	InstanceStarting = define(Reason{
		Name: "InstanceStarting", Message: "the machine to answer after its start; its power is %s",
		Help: "The teardown has started a stopped cloud instance, because it needs the machine.",
	})
	InstanceNotStarted = define(Reason{
		Name: "InstanceNotStarted", Message: "its instance to start",
		Help: "The cloud has refused to start the instance.",
	})
	InstanceUnproven = define(Reason{
		Name: "InstanceUnproven", Message: "its provider to show that %s is this machine",
		Help: "Nothing ties the provider ID to the machine yet, and no other instance may be stopped.",
	})
	InstanceStopping = define(Reason{
		Name: "InstanceStopping", Message: "the machine to stop, until %s; its power is %s",
		Help: "It has taken the request to shut down, and is forced off at that time.",
	})
	InstanceEnding = define(Reason{
		Name: "InstanceEnding", Message: "its provider to show the instance as %s; its power is %s",
		Help: "The cloud has taken the request to stop or delete the instance.",
	})
	ProviderFailed = define(Reason{
		Name: "ProviderFailed", Message: "its provider to have the instance %s; its power is %s",
		Help: "The cloud has refused the request, or does not answer.",
	})
	ShuttingDown = define(Reason{
		Name: "ShuttingDown", Message: "the machine to go down",
		Help: "It has taken the request to shut down, and still answers. The plan has no instance to force off.",
	})
)
