package node

import "errors"

// CreateVolumeGroup writes one LVM volume group, with some data in it, across whole disks and activates it.
func (n *Node) CreateVolumeGroup(name string, firstNames ...string) error {
	return n.onDisks(firstNames, func(b *boot, names []string) error { return b.blocks.CreateGroup(b.ctx, name, names...) })
}

// AssembleArray starts an md array whose superblocks are on these disks.
func (n *Node) AssembleArray(firstNames ...string) error {
	return n.onDisks(firstNames, func(b *boot, names []string) error { return b.blocks.Stack(b.ctx, "md127", names...) })
}

// MapMultipath puts a dm-multipath device on the paths of one disk.
func (n *Node) MapMultipath(firstNames ...string) error {
	return n.onDisks(firstNames, func(b *boot, names []string) error { return b.blocks.Stack(b.ctx, "", names...) })
}

// DetachDisk takes a disk away from the kernel until the next boot, as SPDK does.
func (n *Node) DetachDisk(firstName string) error {
	return n.onDisks([]string{firstName}, func(b *boot, names []string) error { return b.blocks.Detach(names[0]) })
}

// ConnectVolume is for a test that runs on real Talos too. In the lab, a disk of the bus nvme-tcp is there from the boot.
func (n *Node) ConnectVolume(firstName string) error {
	return n.onDisks([]string{firstName}, func(*boot, []string) error { return nil })
}

func (n *Node) onDisks(firstNames []string, do func(b *boot, names []string) error) error {
	b := n.running()
	if b == nil || len(firstNames) == 0 {
		return errors.New("that needs a running machine and at least one disk")
	}

	names := make([]string, len(firstNames))

	for i, firstName := range firstNames {
		if names[i] = n.DiskName(firstName); names[i] == "" {
			return noDisk(firstName)
		}
	}

	defer b.stir()

	return do(b, names)
}
