package disk_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/disk"
)

func TestOnlyADiskThatIsShownToBeLocalIsLocal(t *testing.T) {
	const (
		local   = ""
		usb     = "it is a USB device"
		network = "it is network storage"
		unknown = "it may be network storage: nothing shows that it is on a bus of this machine"

		slot      = "/pci0000:00/0000:00:03.0/0000:05:00.0"
		subsystem = "/virtual/nvme-subsystem"
	)

	for kind, c := range map[string]struct{ name, transport, bus, link, want string }{
		"AHCI":                  {"sda", "sata", "/pci0000:00/0000:00:17.0/ata1/host0/target0:0:0/0:0:0:0", "", local},
		"IDE":                   {"sda", "ata", "/pci0000:00/0000:00:01.1/ata1/host0/target0:0:0/0:0:0:0", "", local},
		"SAS behind expander":   {"sdb", "sas", slot + "/host0/port-0:0/expander-0:0/port-0:0:1/end_device-0:0:1/target0:0:1/0:0:1:0", "", local},
		"RAID controller":       {"sdb", "megaraid_sas", slot + "/host0/target0:2:0/0:2:0:0", "", local},
		"virtio":                {"vda", "virtio", "/pci0000:00/0000:00:05.0/virtio2", "", local},
		"virtio on MMIO":        {"vda", "virtio", "/platform/a003e00.virtio_mmio/virtio0", "", local},
		"NVMe":                  {"nvme0n1", "nvme", slot + "/nvme", "", local},
		"NVMe behind Intel VMD": {"nvme0n1", "nvme", "/pci0000:00/0000:00:0e.0/pci10000:e0/10000:e0:06.0/10000:e1:00.0/nvme", "", local},
		"NVMe with multipath":   {"nvme0n1", "nvme", subsystem, "pci-0000:05:00.0-nvme-1", local},
		"the same on a SoC":     {"nvme0n1", "nvme", subsystem, "platform-a40000000.pcie-pci-0000:01:00.0-nvme-1", local},
		"the same behind VMD":   {"nvme0n1", "nvme", subsystem, "pci-0000:00:0e.0-pci-10000:e1:00.0-nvme-1", local},
		"eMMC":                  {"mmcblk0", "mmc", "/platform/emmc2bus/fe340000.mmc/mmc_host/mmc0/mmc0:0001", "", local},
		"Hyper-V":               {"sda", "storvsc", "/LNXSYSTM:00/LNXSYBUS:00/ACPI0004:00/MSFT1000:00/f8b3781a/host0/target0:0:0/0:0:0:0", "", local},
		"Xen":                   {"xvdb", "", "/vbd-51728", "", local},
		"persistent memory":     {"pmem0", "", "/LNXSYSTM:00/LNXSYBUS:00/ACPI0012:00/ndbus0/region0/namespace0.0", "", local},
		"USB":                   {"sdb", "usb", "/pci0000:00/0000:00:14.0/usb2/2-1/2-1:1.0/host6/target6:0:0/6:0:0:0", "", usb},
		"UAS":                   {"sdb", "uas", "/pci0000:00/0000:00:14.0/usb2/2-1/2-1:1.0/host6/target6:0:0/6:0:0:0", "", usb},
		"USB on a SoC":          {"sdb", "", "/platform/scb/fd500000.pcie/pci0000:00/0000:01:00.0/usb2/2-2/2-2:1.0/host0/target0:0:0/0:0:0:0", "", usb},
		"iSCSI":                 {"sdb", "iscsi", "/platform/host2/session1/target2:0:0/2:0:0:1", "", network},
		"iSCSI by an adapter":   {"sdb", "", slot + "/host2/session1/target2:0:0/2:0:0:1", "", network},
		"Fibre Channel":         {"sdb", "", slot + "/host1/rport-1:0-2/target1:0:0/1:0:0:1", "", network},
		"SRP":                   {"sdb", "ib_srp", slot + "/host7/target7:0:0/7:0:0:0", "", network},
		"NVMe over a fabric":    {"nvme1n1", "nvme", "/virtual/nvme-fabrics/ctl", "", network},
		"Ceph RBD":              {"rbd0", "", "/rbd/0", "", network},
		"NBD":                   {"nbd0", "", "/virtual", "", network},
		"ublk":                  {"ublkb0", "", "/virtual/misc/ublk-control/ublkc0", "", network},
		"NVMe/TCP":              {"nvme1n1", "nvme", subsystem, "", unknown},
		"NVMe/FC":               {"nvme1n1", "nvme", subsystem, "pci-0000:05:00.0-fc-0x500a0981-nvme-1", unknown},
		"a loopback target":     {"sdb", "", "/tcm_loop_0/tcm_loop_adapter_0/host3/target3:0:1/3:0:1:0", "", unknown},
		"nothing known":         {"sdb", "", "", "", unknown},
	} {
		path := &pb.Disk{Name: c.name, Transport: c.transport, BusPath: c.bus, Symlinks: []string{"/dev/disk/by-id/nvme-pci-0000:05:00.0-nvme-1"}}
		if c.link != "" {
			path.Symlinks = append(path.Symlinks, "/dev/disk/by-path/"+c.link)
		}

		assert.Equal(t, c.want, disk.Group([]*pb.Disk{path})[0].NotLocal(), kind)
	}
}

func TestADiskWithOnePathOverTheNetworkIsNotLocal(t *testing.T) {
	drives := disk.Group([]*pb.Disk{
		{Name: "sdb", Wwid: "naa.5001", BusPath: "/pci0000:00/0000:00:03.0/host0/target0:0:0/0:0:0:0"},
		{Name: "sdc", Wwid: "naa.5001", BusPath: "/platform/host2/session1/target2:0:0/2:0:0:1"},
	})

	assert.Len(t, drives, 1)
	assert.Equal(t, "it is network storage", drives[0].NotLocal())
}
