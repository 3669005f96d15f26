//go:build linux && qemu

package main

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	guestTools   = []string{"busybox", "lvm", "dmsetup", "mdadm", "cryptsetup", "blkid", "sfdisk", "mkfs.ext4", "mkfs.xfs", "mdmon", "wipefs"}
	guestModules = []string{
		"crc32c_generic", "ecb", "xts", "virtio_pci", "virtio_blk", "virtio_scsi", "sd_mod", "nvme",
		"dm_thin_pool", "dm_crypt", "dm_flakey", "dm_multipath", "dm_round_robin", "dm_raid", "dm_cache_smq", "dm_snapshot",
		"raid0", "raid1", "ext4", "xfs", "ata_piix",
	}
)

// guestInit ends in a loop that runs each line from the second serial port, and answers with its output and status.
// The loop is a process of its own: init inherits the orphans, and when one ends, busybox's read drops what it has of a line.
const guestInit = `#!/bin/busybox sh
/bin/busybox mkdir -p /proc /sys /dev /mnt /tmp /run/cryptsetup /run/lock /run/mdadm /applets
/bin/busybox --install -s /applets
export PATH=/bin:/applets DM_DISABLE_UDEV=1 MDADM_NO_UDEV=1 MDADM_NO_SYSTEMCTL=1 IMSM_NO_PLATFORM=1 IMSM_DEVNAME_AS_SERIAL=1 LVM_SUPPRESS_FD_WARNINGS=1
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs dev /dev
for module in /modules/*; do insmod $module; done
until [ -b /dev/sda -a -b /dev/sdb -a -b /dev/sdc -a -b /dev/sdd -a -b /dev/nvme0n1 -a -b /dev/nvme1n2 ]; do sleep 0.1; done
exec </dev/ttyS1 >/dev/ttyS1 2>&1
stty raw -echo
echo "` + endOfOutput + `0"
(while read -r line; do sh -ec "$line" </dev/null; echo "` + endOfOutput + `$?"; done)
exit
`

const lvmConf = `activation { udev_sync=0 udev_rules=0 monitoring=0 }
global { thin_check_executable="" cache_check_executable="" }
devices { obtain_device_list_from_udev=0 hints="none" }
backup { backup=0 archive=0 }
`

// initramfs is a cpio archive in the "newc" format.
type initramfs struct {
	bytes.Buffer

	added map[string]bool
}

func buildInitramfs(t *testing.T, kernelDir string) string {
	t.Helper()

	archive := &initramfs{added: map[string]bool{"/": true}}
	archive.add("/init", 0o100755, []byte(guestInit))
	archive.add("/etc/lvm/lvm.conf", 0o100644, []byte(lvmConf))
	archive.copy(t, "/bin/cleanslate-wipe", program)

	for _, name := range guestTools {
		archive.copy(t, "/bin/"+name, tool(t, name))

		// It fails for a static program, which needs nothing.
		libraries, _ := exec.Command("ldd", tool(t, name)).Output()

		for _, library := range regexp.MustCompile(`/\S+`).FindAllString(string(libraries), -1) {
			archive.copy(t, library, library)
		}
	}

	for i, module := range loadOrder(t, kernelDir) {
		archive.copy(t, fmt.Sprintf("/modules/%03d-%s", i, filepath.Base(module)), module)
	}

	archive.entry("TRAILER!!!", 0, nil)

	return image(t, archive.Bytes())
}

func (a *initramfs) copy(t *testing.T, name, source string) {
	t.Helper()

	data, err := os.ReadFile(source)
	require.NoError(t, err)

	a.add(name, 0o100755, data)
}

func (a *initramfs) add(name string, mode int, data []byte) {
	if !a.added[name] {
		a.added[name] = true
		a.add(path.Dir(name), 0o40755, nil)
		a.entry(name[1:], mode, data)
	}
}

func (a *initramfs) entry(name string, mode int, data []byte) {
	a.WriteString("070701")

	for _, field := range []int{len(a.added), mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0} {
		fmt.Fprintf(&a.Buffer, "%08x", field)
	}

	for _, part := range [][]byte{append([]byte(name), 0), data} {
		a.Write(part)
		a.Write(make([]byte, -a.Len()&3))
	}
}

// loadOrder returns the files of guestModules, each after those that it depends on.
func loadOrder(t *testing.T, kernelDir string) []string {
	t.Helper()

	files := map[string]string{}

	require.NoError(t, filepath.WalkDir(kernelDir, func(file string, _ fs.DirEntry, err error) error {
		if name, ok := strings.CutSuffix(filepath.Base(file), ".ko"); ok {
			files[strings.ReplaceAll(name, "-", "_")] = file
		}

		return err
	}))
	require.NotEmpty(t, files, "%s has no uncompressed modules; the tests need Debian 12's kernel", kernelDir)

	var (
		order []string
		visit func(names []string)
	)

	visit = func(names []string) {
		for _, name := range names {
			name = strings.ReplaceAll(name, "-", "_")

			// One without a file is built in, or is in the order already.
			if file := files[name]; file != "" {
				delete(files, name)
				visit(dependencies(t, file))
				order = append(order, file)
			}
		}
	}
	visit(guestModules)

	return order
}

func dependencies(t *testing.T, module string) []string {
	t.Helper()

	file, err := elf.Open(module)
	require.NoError(t, err)

	info, err := file.Section(".modinfo").Data()
	require.NoError(t, err)
	require.NoError(t, file.Close())

	for field := range strings.SplitSeq(string(info), "\x00") {
		if names, ok := strings.CutPrefix(field, "depends="); ok {
			return strings.Split(names, ",")
		}
	}

	return nil
}
