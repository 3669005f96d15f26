package e2e

import "strings"

// halfSync sometimes has another client declare a wipe of the spared disks, and die before it writes what takes that back.
func (s *simulation) halfSync(template string) {
	if s.IntN(3) != 0 {
		return
	}

	s.Log("half a sync")

	stray := `- {name: stray, match: disk.serial == "` + sparedDisk + `", existingData: wipe}`
	s.createOneByOne(strings.Replace(template, indent(ownBoth), indent(ownBoth+"\n"+stray), 1))
	s.disturb()
	s.until(func() bool { return strings.Contains(s.run("status", "test").out, notShown) })
}

// dropLeaversEntries sometimes takes the entries away from a machine whose wipe has been approved. Its disks stay owed.
func (s *simulation) dropLeaversEntries(template string) {
	if s.IntN(2) != 0 {
		return
	}

	s.Log("dropping the entries of", secondWorker)
	s.sync(strings.Replace(without(template, secondWorker), owning(ownBoth), "", 1) + "---\nkind: Machine\nname: " + worker + "\n" + owning(ownBoth))
}
