//go:build disktools

package scan_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/wipe/wipetest"
)

// mountedLabel is set while the file system is mounted, so the superblock passes through the log with it.
const mountedLabel = "was-mounted"

func blocksWithLabel(t *testing.T, disks ...*wipetest.Image) (count int) {
	t.Helper()

	block := make([]byte, wipetest.Block)

	for _, disk := range disks {
		for _, offset := range disk.Written() {
			_, err := disk.ReadAt(block, offset)
			require.NoError(t, err)

			if bytes.Contains(block, []byte(mountedLabel)) {
				count++
			}
		}
	}

	return count
}

// useMounted has the kernel write to a file system, often enough to reach past the first blocks of its log.
func useMounted(t *testing.T, path, options string) {
	t.Helper()

	dir := t.TempDir()
	wipetest.Run(t, "", "mount", "-o", "loop,"+options, path, dir)

	defer wipetest.Run(t, "", "umount", dir)

	for i := range 100 {
		require.NoError(t, os.Mkdir(filepath.Join(dir, fmt.Sprint(i)), 0o700))
		wipetest.Run(t, "", "xfs_io", "-c", "label -s "+mountedLabel, "-c", "syncfs", dir)
	}
}

func TestTheLogOfAMountedFileSystemKeepsNoSuperblock(t *testing.T) {
	const lazy = "mke2fs -qF -E nodiscard,lazy_itable_init,lazy_journal_init "

	for name, c := range map[string]struct {
		size  int64
		mkfs  string
		after string
	}{
		"xfs":                       {size: 400 * miB, mkfs: "mkfs.xfs -qK"},
		"xfs with a log of 2 GiB":   {size: 4 * tiB, mkfs: "mkfs.xfs -qK"},
		"ext4":                      {size: 400 * miB, mkfs: lazy + "-t ext4 -b 4096"},
		"ext4 with an extent tree":  {size: 8 * giB, mkfs: lazy + "-t ext4 -J size=1024"},
		"ext3 with indirect blocks": {size: 400 * miB, mkfs: lazy + "-t ext3 -b 1024"},
		"ext4 with no copy of the journal's map": {
			size: 400 * miB, mkfs: lazy + "-t ext4 -b 4096",
			after: "ssv jnl_blocks[0] 0\nssv jnl_blocks[1] 0\nssv jnl_blocks[4] 0\nssv jnl_blocks[5] 0\n",
		},
	} {
		for _, placement := range []wipetest.Placement{on(1), on(1, wipetest.GPT(512))} {
			t.Run(name+"/"+placement.Name(), func(t *testing.T) {
				disks := placement.Blank(c.size)
				v := placement.Make(t, disks, nil)
				v.Edit(t, func(path string) {
					mkfs := strings.Fields(c.mkfs)
					wipetest.Run(t, "", mkfs[0], append(mkfs[1:], path)...)
					useMounted(t, path, "rw")

					if c.after != "" {
						wipetest.Run(t, c.after, "debugfs", "-w", "-f", "-", path)
					}
				})
				require.Greater(t, blocksWithLabel(t, disks...), 20, "the log must hold copies")
				requireResumable(t, disks, 2)

				whole := clones(disks)
				require.Empty(t, wipe(t, whole...)[0].Unmapped)
				require.Zero(t, blocksWithLabel(t, whole...))

				v.Zero(0, 4*kiB)
				requireResumable(t, disks, 1)
				wipe(t, disks...)
				require.Zero(t, blocksWithLabel(t, disks...), "when found from a secondary superblock")
			})
		}
	}
}

func TestALogOnADeviceOfItsOwnIsZeroed(t *testing.T) {
	for format, use := range map[string]func(t *testing.T, data, log string){
		"xfs_external_log": func(t *testing.T, data, log string) {
			wipetest.Run(t, "", "mkfs.xfs", "-qK", "-l", "logdev="+log, data)
			useMounted(t, data, "logdev="+log)
		},
		"jbd": func(t *testing.T, data, log string) {
			wipetest.Run(t, "", "mke2fs", "-qF", "-b", "4096", "-O", "journal_dev", log)
			wipetest.Run(t, "", "mke2fs", "-qF", "-b", "4096", "-t", "ext4", "-J", "device="+log, data)
			useMounted(t, data, "journal_path="+log)
		},
	} {
		t.Run(format, func(t *testing.T) {
			disk := wipetest.NewImage(100 * miB)
			wipetest.Whole(disk).Edit(t, func(path string) {
				log := strings.TrimSpace(wipetest.Run(t, "", "losetup", "--find", "--show", path))
				defer wipetest.Run(t, "", "losetup", "--detach", log)

				use(t, wipetest.Whole(wipetest.NewImage(400*miB)).Export(t), log)
			})
			require.True(t, slices.ContainsFunc(disk.Written(), func(offset int64) bool { return offset > miB }))
			requireResumable(t, []*wipetest.Image{disk}, 2)
			require.Contains(t, formats(wipe(t, disk)...), format)
			require.Empty(t, disk.Written())
		})
	}
}
