package wait

import "cleanslate.dev/cleanslate/api/pb"

// The waits of a cluster that is being made or changed.
var (
	SyncUnderWay = define(Reason{
		Name: "SyncUnderWay", Message: "a sync to end",
		Help: "A template is being written, and half of one is not acted on.",
	}, Run("if it was interrupted", "cleanslate sync -f FILE"))
	SyncAfterRestore = define(Reason{
		Name: "SyncAfterRestore", Message: "a sync, since the machine does not run what the backup declares", NeedsOperator: true,
		Help: "The template in a backup may be older than what the machine runs.",
	}, Run("with your current template", "cleanslate sync -f FILE"))
	NoControlPlane = define(Reason{
		Name: "NoControlPlane", Message: "a control plane", NeedsOperator: true,
		Help: "The cluster has none that could be bootstrapped.",
	}, Advise("list a machine under ControlPlane and sync"))
	ClassMissing = define(Reason{
		Name: "ClassMissing", Message: "the class %s to exist",
		Help: "A set takes its machines from a class that nobody has made.",
	})
	ClassExhausted = define(Reason{
		Name: "ClassExhausted", Message: "free machines of the class %s: %s more",
		Help: "A set is larger than the number of free machines that its class selects.",
	}, Run("", "cleanslate machine add ADDRESS --label KEY=VALUE"), Advise("or lower the size and sync"))
	SurplusMachine = define(Reason{
		Name: "SurplusMachine", Message: "machine %s to begin leaving",
		Help: "A set has more machines than its size.",
	}, Advise("if it does not, the server's log says why"))
	RemovalRefused = define(Reason{
		Name: "RemovalRefused", Message: "a surplus machine to be allowed to leave", EndedBy: Person, NeedsOperator: true,
		Help: "The set is to shrink, and the machine that would go cannot.",
	}, Advise("fix the cause"), Advise("or raise the size again and sync"))
	ConfigInvalid = define(Reason{
		Name: "ConfigInvalid", Message: "a valid configuration", EndedBy: Person, Private: true, NeedsOperator: true,
		Help: "Talos, or the server's own check, refuses the machine's configuration.",
	}, Advise("correct the patch and sync again"))
	KeyRefused = define(Reason{
		Name: "KeyRefused", Message: "its encryption key, which was asked for from %s and refused", EndedBy: Person, NeedsOperator: true,
		Help: "The server gives a machine's key only to the addresses at which it knows that machine.",
	}, Advise("if that is the machine, start the server with `--kms-allow` and that address or its network"), Advise("if it was stolen, run `cleanslate machine destroy-key`"))
	KeysNotServed = define(Reason{
		Name: "KeysNotServed", Message: "the server to give out encryption keys", EndedBy: Person, NeedsOperator: true,
		Help: "The Cluster's annotation asks to change over to the server's keys, and the server has no URL for them.",
	}, Advise("start the server with --kms-url, or set the annotation back"))
	EncryptionKeyWeak = define(Reason{
		Name: "EncryptionKeyWeak", Message: "a usable key for disk encryption", EndedBy: Person, NeedsOperator: true,
		Help: "The default key is made from the machine's UUID, and this one is too easy to guess.",
	}, Advise("give STATE and EPHEMERAL a tpm, kms or static key in a VolumeConfig patch, and sync again"))
	ConfigPending = define(Reason{
		Name: "ConfigPending", Message: "the machine to take its configuration",
		Help: "A configuration has been sent, and the machine does not run it yet.",
	}, Advise("wait, as long as it makes progress"), Talosctl("to watch it", "dashboard"))
	NotAMember = define(Reason{
		Name: "NotAMember", Message: "the machine to answer as a member",
		Help: "It is in maintenance mode, although it has been sent its configuration.",
	}, Advise("if it was started from an ISO or the network, boot it from its system disk"), Advise("if it was reset, take it out of the template and sync"))
	ChangeRebooting = define(Reason{
		Name: "ChangeRebooting", Message: "machine %s to reboot with its new configuration",
		Help: "The change needs a reboot, and the machine does not answer meanwhile.",
	}, Advise("wait while it reboots"), Advise("if it stays away, look at its console"), &Remedy{Action: pb.RemedyAction_REMEDY_ACTION_ADD_MACHINE, Advice: "if it has moved"})
	NotReady = define(Reason{
		Name: "NotReady", Message: "Talos to be ready: it is %s",
		Help: "The machine runs its configuration, and Talos lists conditions that are not met.",
	}, Talosctl("to see why", "dashboard"))
	NotReadyAfterChange = define(Reason{
		Name: "NotReadyAfterChange", Message: "the machine to be ready after its %s",
		Help: "The next machine waits until this one is ready again.",
	})
	DisksNotBound = define(Reason{
		Name: "DisksNotBound", Message: "disks that fit the template", EndedBy: Person, NeedsOperator: true,
		Help: "An entry of `owned-disks`, or the install disk, fits no disk, several, or one that holds data.",
	})
	InstallDiskMissing = define(Reason{
		Name: "InstallDiskMissing", Message: "the install disk", EndedBy: Person, NeedsOperator: true,
		Help: "The disk that Talos was installed to, or is to be, cannot be used.",
	}, Advise("put the disk back"), Advise("or name another as install.disk and sync again"))
	ScanPending = define(Reason{
		Name: "ScanPending", Message: "the machine to leave maintenance mode, so that its disks can be scanned",
		Help: "The wipe agent runs only on a machine with a configuration.",
	}, Advise("see its join step"))
	ScanFailed = define(Reason{
		Name: "ScanFailed", Message: "a scan of its disks", EndedBy: Person,
		Help: "The wipe agent could not read a disk that is about to be owned.",
	}, Advise("it is tried again"), Advise("to own the disk unscanned, give its entry `existingData: keep` and no `volume`, and sync"))
	WipeEnding = define(Reason{
		Name: "WipeEnding", Message: "a wipe that has begun to end",
		Help: "The declarations changed while a disk was being wiped on joining.",
	}, Advise("wait"))
	NoInstaller = define(Reason{
		Name: "NoInstaller", Message: "an installer that it can use", EndedBy: Person, Private: true, NeedsOperator: true,
		Help: "The Talos version, extensions and kernel arguments cannot be turned into an installer image.",
	})
	ImageFactoryFailed = define(Reason{
		Name: "ImageFactoryFailed", Message: "a schematic from the Image Factory", Private: true,
		Help: "The factory does not answer, or refuses the extensions or kernel arguments.",
	}, Advise("it is tried again"), Advise("check `serve --image-factory`, systemExtensions and kernelArgs"))
	Upgrading = define(Reason{
		Name: "Upgrading", Message: "machine %s to install %s",
		Help: "Talos is upgrading itself.",
	}, Advise("wait"), Talosctl("to see how far it is", "dmesg", "--follow"))
	UpgradeRebooting = define(Reason{
		Name: "UpgradeRebooting", Message: "machine %s to reboot into Talos v%s",
		Help: "It has been sent the upgrade, and does not answer meanwhile.",
	}, Advise("wait while it reboots"), Advise("if it stays away, look at its console"))
	UpgradeUnfinished = define(Reason{
		Name: "UpgradeUnfinished", Message: "machine %s to finish its upgrade",
		Help: "A teardown does not start on a machine that is about to reboot.",
	})
	UpgradeRefused = define(Reason{
		Name: "UpgradeRefused", Message: "an upgrade that Talos accepts", EndedBy: Person,
		Help: "Talos could not pull the installer, or the step between the two versions is too large.",
	})
	UpgradeRolledBack = define(Reason{
		Name: "UpgradeRolledBack", Message: "a decision: the upgrade to %s was rolled back, and the machine runs Talos v%s", EndedBy: Person, NeedsOperator: true,
		Help: "The new Talos did not boot. No other machine is changed meanwhile.",
	})
	EtcdUnsafe = define(Reason{
		Name: "EtcdUnsafe", Message: "etcd to be safe to upgrade", NeedsOperator: true,
		Help: "With two members, the reboot of either stops etcd.",
	}, Advise("add a third control plane and sync"), Advise("or accept the outage, and upgrade both with talosctl"))
	EtcdUnhealthy = define(Reason{
		Name: "EtcdUnhealthy", Message: "etcd to be healthy before the reboot",
		Help: "A control plane is upgraded or rebooted only while all members of etcd are healthy.",
	}, Advise("bring all control planes back"), Run("to see which are missing", "talosctl etcd status --nodes CONTROL-PLANES"))
	ManifestFailed = define(Reason{
		Name: "ManifestFailed", Message: "the manifests to be applied", Private: true,
		Help: "Kubernetes does not answer, or refuses an object.",
	}, Advise("it is tried again"), Advise("if the manifest is at fault, correct it and sync"))
)
