package disk

import (
	"regexp"
	"slices"

	"cleanslate.dev/cleanslate/api/pb"
)

var (
	// The buses inside a computer: PCI, a system on a chip, ACPI (Hyper-V, persistent memory) and Xen's.
	localBus = regexp.MustCompile(`^/(pci[0-9a-f]{4,}:|platform/|LNXSYSTM:|ACPI[0-9]|vbd-\d|xen/)`)
	// A USB disk may report its driver as its transport, such as uas.
	usbPath = regexp.MustCompile(`/usb\d+/`)
	// An adapter on such a bus may still lead to a storage network.
	fabricPath       = regexp.MustCompile(`/(session\d+|rport-\d[^/]*|nvme-fabrics|vhci_hcd[^/]*)(/|$)`)
	fabricTransports = []string{"iscsi", "fc", "ib_srp", "ibp"}
	networkName      = regexp.MustCompile(`^(nbd|rbd|ublkb)\d|^etherd`)
	// With NVMe multipath, which Talos's kernel has, a namespace belongs to no bus. udev still links it by its controller's.
	pcieNamespace = regexp.MustCompile(`^/dev/disk/by-path/([a-z]+-[^/]*-)?pci-[0-9a-f:.]+-nvme-\d+$`)
)

// NotLocal says why only a selector that names the drive may own it, or nothing. A drive is local only if all of its paths
// are shown to be: what is not may be another machine's volume.
func (d *Drive) NotLocal() string {
	for _, path := range d.Paths {
		switch {
		case isUSB(path):
			return "it is a USB device"
		case slices.Contains(fabricTransports, path.Transport), networkName.MatchString(path.Name), fabricPath.MatchString(path.BusPath):
			return "it is network storage"
		case !localBus.MatchString(path.BusPath) && !slices.ContainsFunc(path.Symlinks, pcieNamespace.MatchString):
			return "it may be network storage: nothing shows that it is on a bus of this machine"
		}
	}

	return ""
}

func isUSB(path *pb.Disk) bool { return path.Transport == "usb" || usbPath.MatchString(path.BusPath) }
