package qemu

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"github.com/siderolabs/gen/xslices"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/infra/wipeagent"
	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/lab/drive"
)

// Modules is a configuration patch that loads what the methods below need of the kernel.
const Modules = "machine: {kernel: {modules: [{name: raid1}, {name: dm_multipath}, {name: dm_round_robin}, {name: nvme_tcp}, {name: nvmet_tcp}]}}"

// CreateVolumeGroup has Talos's own lvm make a group across whole disks. Its one volume gets an XFS, which is mounted and
// written to.
func (m *Machine) CreateVolumeGroup(name string, disks ...string) error {
	return m.inside(disks, func(found []*pb.Disk) []string {
		paths := strings.Join(xslices.Map(found, func(d *pb.Disk) string { return disk.DevPath(d.Name) }), " ")
		volume := "/dev/mapper/" + name + "-data"

		return []string{
			"run lvm vgcreate " + name + " " + paths,
			"run lvm lvcreate --yes --extents 100%FREE --name data " + name,
			"run mkfs.xfs -K " + volume,
			"fill " + volume + " " + lab.DataMarker,
		}
	})
}

// AssembleArray starts an md array whose version 1.2 superblocks are on these disks. A release has no mdadm, so this goes
// through sysfs.
func (m *Machine) AssembleArray(disks ...string) error {
	return m.inside(disks, func(found []*pb.Disk) []string {
		const md = "/sys/block/md127/md/"

		steps := []string{"write /sys/module/md_mod/parameters/new_array md127", "write " + md + "metadata_version 1.2"}
		for _, d := range found {
			steps = append(steps, "copy /sys/block/"+d.Name+"/dev "+md+"new_dev")
		}

		return append(steps, "write "+md+"array_state active")
	})
}

// MapMultipath puts a dm-multipath device on the paths of one disk.
func (m *Machine) MapMultipath(paths ...string) error {
	return m.inside(paths[:1], func(found []*pb.Disk) []string {
		table := fmt.Sprintf("0 %d multipath 0 0 1 1 round-robin 0 %d 1", found[0].Size/drive.SectorSize, len(found))
		for _, d := range found {
			table += " " + disk.DevPath(d.Name) + " 1"
		}

		return []string{"write /run/table " + table, "run dmsetup create mpatha /run/table"}
	})
}

// DetachDisk takes an NVMe disk away from the kernel until the next boot, as SPDK does.
func (m *Machine) DetachDisk(name string) error {
	return m.inside([]string{name}, func(found []*pb.Disk) []string {
		address, _, _ := strings.Cut(found[0].BusPath, "/nvme")

		return []string{"write /sys/bus/pci/drivers/nvme/unbind " + path.Base(address)}
	})
}

// ConnectVolume makes a disk of the bus nvme-tcp appear. The machine serves it to itself, from memory.
func (m *Machine) ConnectVolume(name string) error {
	return m.inside(nil, func([]*pb.Disk) []string {
		const nqn, port = "nqn.2026-01.dev.cleanslate:volume", "/run/nvmet/nvmet/ports/1/"

		subsystem := "/run/nvmet/nvmet/subsystems/" + nqn + "/"

		return []string{
			fmt.Sprintf("allocate /run/volume %d", m.disk(name).Size), "mount configfs /run/nvmet",
			"write " + subsystem + "attr_allow_any_host 1", "write " + subsystem + "attr_serial " + m.disk(name).Serial,
			"write " + subsystem + "namespaces/1/device_path /run/volume", "write " + subsystem + "namespaces/1/buffered_io 1",
			"write " + subsystem + "namespaces/1/enable 1",
			"write " + port + "addr_trtype tcp", "write " + port + "addr_adrfam ipv4", "write " + port + "addr_traddr 127.0.0.1", "write " + port + "addr_trsvcid 4420",
			"link " + subsystem + " " + port + "subsystems/volume",
			"write /dev/nvme-fabrics transport=tcp,traddr=127.0.0.1,trsvcid=4420,nqn=" + nqn,
		}
	})
}

// inside runs the steps of the program in ./guest on the machine. They are given each path of the named disks.
func (m *Machine) inside(names []string, steps func(found []*pb.Disk) []string) error {
	ctx := m.t.Context()

	guest, err := m.buildGuest(ctx)
	if err != nil {
		return err
	}

	node, err := talos.Dial(ctx, m.spec.UUID, []talos.Route{{Address: m.Address, Credentials: m.Credentials}})
	if err != nil {
		return err
	}
	defer node.Close()

	disks, err := node.Disks(ctx)
	if err != nil {
		return err
	}

	found := xslices.FlatMap(names, func(name string) []*pb.Disk {
		return xslices.Filter(disks, func(d *pb.Disk) bool { return d.Size == uint64(m.disk(name).Size) && len(d.SecondaryDisks) == 0 })
	})

	image, archive, entrypoint := guest.Image()
	if err = node.Import(ctx, archive); err != nil {
		return err
	}

	var output []string

	code, err := node.Run(ctx, image, append([]string{entrypoint}, steps(found)...), func(line []byte) (bool, error) {
		output = append(output, string(line))

		return string(line) == "end", nil
	})
	if err == nil && code != 0 {
		err = fmt.Errorf("in the guest: %s", strings.Join(output, "\n"))
	}

	return err
}

// buildGuest has the product pack the program, and so builds it under the name that the product looks for.
func (m *Machine) buildGuest(ctx context.Context) (*wipeagent.Agent, error) {
	build := exec.CommandContext(ctx, "go", "build", "-ldflags", "-s -w", "-o", filepath.Join(m.dir, "cleanslate-wipe"), "cleanslate.dev/cleanslate/internal/lab/qemu/guest")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")

	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building the guest's program: %w: %s", err, output)
	}

	return wipeagent.NewBuilds(m.dir).For(lab.DefaultTalos, "amd64", nil)
}
