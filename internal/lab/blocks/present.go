package blocks

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/siderolabs/talos/pkg/machinery/resources/block"
)

// A container also has copies of the nodes in its own /dev. Talos would not notice a write to those, so the lab has none.
const hostDir = "host"

// Present lays out in a folder what a program would see of the machine's disks under /host/dev, /sys and /proc. Each
// disk is a link to its image. A partition is a copy, made only if args name it, which withdraw writes back.
//
// No program can take down a stack that is only emulated. So an idle one is not shown, and withdraw removes it if
// the program has erased all of its members. One that is in use, or that also stands on a disk which args do not name, is
// shown, and makes the program refuse.
func (l *Layer) Present(root string, args []string) (withdraw func(context.Context) error, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()

	files := l.kernelFiles(args)

	for name, text := range files {
		path := filepath.Join(root, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
	}

	err = errors.Join(err, os.MkdirAll(filepath.Join(root, hostDir, "dev"), 0o700))

	var copied []device

	for _, d := range l.devices() {
		switch path := filepath.Join(root, hostDir, devPath(d.name)); {
		case d.partition == nil:
			err = errors.Join(err, os.Link(d.disk.Drive.Path(), path))
		case slices.Contains(args, devPath(d.name)):
			copied, err = append(copied, d), errors.Join(err, d.region.Export(path))
		}
	}

	before := l.writeBacks

	return func(ctx context.Context) error { return l.withdraw(ctx, root, copied, before) }, err
}

func (l *Layer) kernelFiles(args []string) map[string]string {
	files, mounts := map[string]string{}, ""

	for _, d := range l.disks {
		dir := "sys/block/" + d.Name + "/"
		files[dir+"device/serial"], files[dir+"wwid"] = d.Spec.InSysfs().Serial, d.Spec.InSysfs().WWID

		if !d.writable() {
			files[dir+"ro"] = "1"
		}

		if bad := d.Drive.BadBlocks(); bad != "" {
			files[dir+"badblocks"] = bad
		}

		if d.Spec.Discard {
			files[dir+"queue/discard_max_bytes"] = fmt.Sprint(1 << 30)
		}
	}

	mount := func(source, target string) { mounts += fmt.Sprintf("1 1 0:0 / %s rw - xfs %s rw\n", target, source) }

	for id, volume := range l.volumes {
		if volume.Filesystem != block.FilesystemTypeNone {
			mount(volume.Location, "/var/mnt/"+id)
		}
	}

	for _, m := range l.mappers {
		shared := slices.ContainsFunc(m.members, func(d device) bool {
			return !slices.Contains(args, devPath(d.name)) && !slices.Contains(args, devPath(d.disk.Name))
		})

		for _, member := range m.members {
			if m.mounts > 0 || shared {
				files["sys/block/"+member.disk.Name+"/holders/"+m.name], files["sys/block/"+m.name+"/slaves/"+member.disk.Name] = "", ""
				files["sys/block/"+m.name+"/dm/name"] = m.name
			}
		}

		if m.mounts > 0 {
			mount(devPath(m.name), "/var/lib/kubelet/"+m.name)
		}
	}

	files["proc/self/mountinfo"] = mounts
	l.showPartitions(files, args)

	return files
}

// keepZeroes zeroes in a copy what is zero in the partition now. Otherwise it would bring back what another program has wiped meanwhile.
func keepZeroes(d device, path string) error {
	err := d.region.Export(path + ".now")
	now, nowErr := os.ReadFile(path + ".now")
	copied, copiedErr := os.ReadFile(path)

	if err = errors.Join(err, nowErr, copiedErr); err != nil {
		return err
	}

	for i, b := range now {
		if b == 0 {
			copied[i] = 0
		}
	}

	return os.WriteFile(path, copied, 0o600)
}

// withdraw is told how many copies had been written back when its own were made.
func (l *Layer) withdraw(ctx context.Context, root string, copied []device, writeBacks int) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()

	overtaken := l.writeBacks != writeBacks

	for _, d := range copied {
		path := filepath.Join(root, hostDir, devPath(d.name))
		if overtaken {
			err = errors.Join(err, keepZeroes(d, path))
		}

		err = errors.Join(err, d.region.Import(path))
		l.writeBacks++
	}

	for _, d := range l.disks {
		if modified, err := d.Drive.Modified(); err != nil || !d.settled || !modified.Equal(d.modified) {
			d.probe()
		}
	}

	l.mappers = slices.DeleteFunc(l.mappers, func(m *mapper) bool {
		return m.mounts == 0 && !slices.ContainsFunc(m.members, func(member device) bool {
			now, _ := l.named(member.name)

			return now.format.Name != ""
		})
	})

	if l.dirty = true; ctx.Err() != nil {
		return err
	}

	return errors.Join(err, l.publish(ctx))
}

// Blank zeroes devices as a program would, without the work.
func (l *Layer) Blank(ctx context.Context, paths []string) (err error) {
	l.mu.Lock()

	for _, d := range l.devices() {
		if slices.Contains(paths, devPath(d.name)) {
			err = errors.Join(err, d.region.Zero())
		}
	}

	l.mu.Unlock()

	return errors.Join(err, l.withdraw(ctx, "", nil, 0))
}
