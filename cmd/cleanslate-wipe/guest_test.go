//go:build linux && qemu

package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	endOfOutput = "end of output, status "
	guestDisk   = 256 * miB

	// badSector is where vdd cannot be read and vde cannot be written: in no place that a scan looks at.
	badSector = 21*miB + 5*512
	// badLabelSector is where vdf cannot be read: in the first MiB, which every scan reads.
	badLabelSector = 900 * 512
)

// guest is a real kernel in QEMU. The tests' device names mean something only there: nothing here runs on the host.
type guest struct {
	in  io.Writer
	out *bufio.Reader
	// images are the files behind the disks, by the disks' paths in the guest.
	images map[string]string
	// small are those that only the tests of firmware use.
	small map[string]string
}

func boot(t *testing.T) *guest {
	t.Helper()

	deps := exec.Command("../../hack/kernel-deps.sh")
	deps.Stderr = os.Stderr

	printed, err := deps.Output()
	require.NoError(t, err)

	kernelDir := strings.TrimSpace(string(printed))

	kernels, err := filepath.Glob(kernelDir + "/boot/vmlinuz-*")
	require.NoError(t, err)
	require.Len(t, kernels, 1)

	g, console := &guest{images: map[string]string{}}, image(t, nil)

	ctx, cancel := context.WithTimeout(t.Context(), 19*time.Minute)

	qemu := exec.CommandContext(ctx, tool(t, "qemu-system-x86_64"), append([]string{
		"-accel", "tcg", "-m", "512", "-nodefaults", "-display", "none", "-nic", "none", "-no-reboot",
		"-serial", "file:" + console, "-serial", "stdio",
		"-kernel", kernels[0], "-initrd", buildInitramfs(t, kernelDir),
		"-append", "console=ttyS0 loglevel=4 panic=-1 mitigations=off cryptomgr.notests scsi_mod.scan=sync",
	}, g.disks(t)...)...)
	qemu.Stderr = os.Stderr

	g.in, err = qemu.StdinPipe()
	require.NoError(t, err)

	out, err := qemu.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, qemu.Start())

	t.Cleanup(func() {
		cancel()

		_ = qemu.Wait()

		if log, err := os.ReadFile(console); err == nil && t.Failed() {
			t.Logf("the guest's console:\n%s", log)
		}
	})

	g.out = bufio.NewReader(out)
	g.answer(t)
	g.run(t, "basename $(readlink /sys/block/vdf/device) >/tmp/vdf")
	g.switchVDF(t, "unbind")

	return g
}

// switchVDF binds or unbinds the disk whose labels cannot be read. While it is there, it may be the missing member of any group.
func (g *guest) switchVDF(t *testing.T, to string) {
	t.Helper()

	g.run(t, "cat /tmp/vdf >/sys/bus/virtio/drivers/virtio_blk/"+to)
}

// disks makes the images and returns QEMU's arguments. Only the NVMe disk discards, or offloads zeroing.
func (g *guest) disks(t *testing.T) []string {
	t.Helper()

	const virtio = "virtio-blk-pci,discard=off,write-zeroes=off,serial="

	args := []string{"-device", "virtio-scsi-pci"}

	for _, disk := range []struct {
		name, device, failing string
		at                    int
	}{
		{name: "vda", device: virtio + "VIRTIO-A"},
		{name: "vdb", device: virtio + "VIRTIO-B"},
		{name: "vdc", device: virtio + "VIRTIO-C"},
		{name: "vdd", device: virtio + "D", failing: "read", at: badSector},
		{name: "vde", device: virtio + "E", failing: "write", at: badSector},
		{name: "vdf", device: virtio + "F", failing: "read", at: badLabelSector},
		{name: "sda", device: "scsi-hd,serial=SCSI-A,wwn=0x5000c50015ea71ac,discard_granularity=0"},
		{name: "nvme0n1", device: "nvme,serial=NVME-A,logical_block_size=4096,physical_block_size=4096"},
	} {
		file := sparse(t, guestDisk)
		g.images["/dev/"+disk.name] = file

		if disk.failing != "" {
			rule := fmt.Sprintf("[inject-error]\nevent = \"%s_aio\"\niotype = \"%[1]s\"\nerrno = \"5\"\nsector = \"%d\"\n", disk.failing, disk.at/512)
			file = "blkdebug:" + image(t, []byte(rule)) + ":" + file
		}

		drive := "if=none,format=raw,cache=unsafe,rerror=report,werror=report,id=" + disk.name + ",file=" + file
		if disk.name == "nvme0n1" {
			drive += ",discard=unmap"
		}

		args = append(args, "-drive", drive, "-device", disk.device+",drive="+disk.name)
	}

	// sdb and sdc are two paths to one disk.
	shared := sparse(t, guestDisk)
	for _, name := range []string{"sdb", "sdc"} {
		g.images["/dev/"+name] = shared
		args = append(args, "-drive", "if=none,format=raw,cache=unsafe,file.locking=off,id="+name+",file.filename="+shared,
			"-device", "scsi-hd,serial=SCSI-B,wwn=0x5000c50015ea71b0,discard_granularity=0,drive="+name)
	}

	return append(args, g.smallDisks(t)...)
}

func (g *guest) answer(t *testing.T) outcome {
	t.Helper()

	for output := ""; ; {
		line, err := g.out.ReadString('\n')
		require.NoError(t, err, "the guest stopped after: %s", output)

		text, status, ended := strings.Cut(line, endOfOutput)
		output += text

		if ended {
			code, err := strconv.Atoi(strings.TrimSpace(status))
			require.NoError(t, err)

			return outcome{code: code, output: output}
		}
	}
}

func (g *guest) try(t *testing.T, command string) outcome {
	t.Helper()

	_, err := fmt.Fprintln(g.in, command)
	require.NoError(t, err)

	return g.answer(t)
}

// run requires every command to succeed, and returns the last one's output.
func (g *guest) run(t *testing.T, commands ...string) string {
	t.Helper()

	var o outcome

	for _, command := range commands {
		o = g.try(t, command)
		require.Zero(t, o.code, "%s: %s", command, o.output)
	}

	return strings.TrimSpace(o.output)
}

func (g *guest) wipe(t *testing.T, args string) outcome {
	t.Helper()

	return g.try(t, "cleanslate-wipe "+args+" --yes -o json")
}

// active lists the stacked devices that the kernel has.
func (g *guest) active(t *testing.T) []string {
	t.Helper()

	return strings.Fields(g.run(t, `cat /sys/block/dm-*/dm/name 2>/dev/null || true; awk '/ : (in)?active/ { print $1 }' /proc/mdstat`))
}

func (g *guest) requireUnrecognised(t *testing.T, devices ...string) {
	t.Helper()

	for _, device := range devices {
		require.Equal(t, outcome{code: 2}, g.try(t, "blkid -p "+device), device)
	}
}

// reset leaves the guest as it was booted, whatever a test left behind.
func (g *guest) reset(t *testing.T) {
	t.Helper()

	g.try(t, `set +e; kill $(cat /tmp/pid); rm /tmp/pid; umount /mnt; swapoff /dev/vda; dmsetup remove_all; mdadm --stop /dev/md126; mdadm --stop /dev/md127; dmsetup remove_all`)

	for _, file := range g.images {
		require.NoError(t, os.Truncate(file, 0))
		require.NoError(t, os.Truncate(file, guestDisk))
	}

	g.run(t, "rm -rf /dev/vg /dev/other", "for disk in /dev/vd[abc] /dev/sd[abc] /dev/nvme0n1; do blockdev --rereadpt $disk; done")
}
