package binding

import (
	"cmp"

	"cleanslate.dev/cleanslate/internal/domain/wait"
)

func listDisks(machine string) *wait.Remedy {
	return wait.Run("to see the disks", "cleanslate machine disks "+wait.Quote(machine))
}

func forSelector(machine string) []*wait.Remedy {
	return []*wait.Remedy{wait.Advise("correct the entry and sync again"), listDisks(machine)}
}

func forInstall(machine string) []*wait.Remedy {
	return []*wait.Remedy{
		wait.Advise("set install.disk in the template's Machine document to the system disk or a blank one that is not owned, and sync again"),
		listDisks(machine),
	}
}

func forData(member bool) []*wait.Remedy {
	keep := wait.Advise("to own the disk with its data, set `existingData: keep` on the entry and sync again")
	if member {
		return []*wait.Remedy{keep, wait.Advise("or select another disk; `wipe` acts only while a machine joins")}
	}

	return []*wait.Remedy{wait.Advise("to destroy the data, set `existingData: wipe` on the entry and sync again"), keep, wait.Advise("or select another disk")}
}

func forUnshown(cluster string) []*wait.Remedy {
	return []*wait.Remedy{
		wait.Run("the last sync did not show this disk, so sync again and agree to its wipe", "cleanslate sync -f FILE"),
		wait.Run("to print that file", "cleanslate export "+wait.Quote(cmp.Or(cluster, "CLUSTER"))),
	}
}

// ForVolume returns the remedies for a disk on which a user volume cannot be made without loss.
func ForVolume() []*wait.Remedy {
	return []*wait.Remedy{
		wait.Advise("remove `volume` from the entry, since Talos would overwrite the data to make one"),
		wait.Advise("or have the disk wiped"),
	}
}

func forOwnedElsewhere() []*wait.Remedy {
	return []*wait.Remedy{
		wait.Advise("leave the disk out of one of the two entries, and sync again"),
		wait.Advise("if they are different disks, set `exclusive: true` on this entry, and sync again"),
	}
}
