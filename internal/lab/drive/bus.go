package drive

import (
	"cmp"
	"fmt"
	"hash/crc32"
)

// Bus is a kind of hardware.
type Bus string

// The buses.
const (
	Virtio Bus = "virtio"
	NVMe   Bus = "nvme"
	// NVMeMultipath is a local drive that could have several controllers, as many made for servers can.
	NVMeMultipath Bus = "nvme-multipath"
	// NVMeTCP is another machine's volume.
	NVMeTCP Bus = "nvme-tcp"
	SATA    Bus = "sata"
	// IDE is any ATA controller but AHCI.
	IDE  Bus = "ide"
	SCSI Bus = "scsi"
)

// Buses lists them.
var Buses = []Bus{Virtio, NVMe, NVMeMultipath, NVMeTCP, SATA, IDE, SCSI}

// InSysfs returns the spec as the kernel shows the disk. The SCSI layer, which ATA uses too, has a WWID and no serial.
func (s Spec) InSysfs() Spec {
	switch s.Bus {
	case Virtio:
		s.Transport = "virtio"
	case NVMe, NVMeMultipath, NVMeTCP:
		s.Transport, s.WWID = "nvme", cmp.Or(s.WWID, fmt.Sprintf("nvme.1b36-%x-00000001", s.Serial))
	case SATA, IDE:
		s.Transport = map[Bus]string{SATA: "sata", IDE: "ata"}[s.Bus]
		s.Serial, s.WWID = "", cmp.Or(s.WWID, fmt.Sprintf("t10.ATA     %-40s%s", "LAB DISK", s.Serial))
	case SCSI:
		s.Serial, s.Transport, s.WWID = "", "virtio", cmp.Or(s.WWID, fmt.Sprintf("naa.5%015x", crc32.ChecksumIEEE([]byte(s.Serial))))
	}

	return s
}
