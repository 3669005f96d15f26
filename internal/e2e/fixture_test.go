package e2e

import (
	"archive/tar"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/infra/act"
	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/lab/labtest"
	"cleanslate.dev/cleanslate/internal/lab/story"
	"cleanslate.dev/cleanslate/internal/state/datadir"
	"cleanslate.dev/cleanslate/internal/state/store"
)

var takeFixture = flag.Bool("take-fixture", false, "write the fixture of the present format, if there is none")

func fixturePath(format int) string { return fmt.Sprintf("testdata/format-%d.tar.zst", format) }

// fixtureLab has addresses that are in the stored state, and that labtest gives to nobody.
func fixtureLab(dir string, format int) lab.Options {
	options := lab.Options{NoKubernetes: true, Dir: filepath.Join(dir, "lab")}

	for i, add := range []setup{withWorker(), withCheckedWorker(), withCheckedWorker()} {
		add(&options)
		options.Spec.Machines[i].Address = fmt.Sprintf("127.255.%d.%d", format, i+1)
	}

	return options
}

// take stops a teardown at its first record, and packs the server's folder with the lab's.
func take(t *testing.T) {
	dir := t.TempDir()
	r := newRig(t, func(o *lab.Options) { *o = fixtureLab(dir, store.Format) })

	var stopped atomic.Bool

	r.options.Hook = func(p act.Point) error {
		if p.Act == "creating WipeRecords" && p.After {
			stopped.Store(true)
		}

		return map[bool]error{true: errCrashed}[stopped.Load()]
	}

	r.restart()
	r.create(r.template(ownBoth))

	for _, id := range []string{worker, secondWorker} {
		r.volumeGroup(id, quickDisk)
		r.write(id, fullDisk, 1<<20, lab.DataMarker)
		r.write(id, sparedDisk, 1<<20, lab.DataMarker)
	}

	require.NoError(t, r.lab.Machine(secondWorker).PowerOff())
	require.True(t, r.askToDelete())
	r.eventually(func(c *assert.CollectT) { assert.True(c, stopped.Load()) })
	r.stop()
	require.NoError(t, r.lab.Close())
	require.NoError(t, os.CopyFS(filepath.Join(dir, "server"), os.DirFS(string(r.dir))))

	file, err := os.OpenFile(fixturePath(store.Format), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	require.NoError(t, err)

	packer, err := zstd.NewWriter(file)
	require.NoError(t, err)

	archive := tar.NewWriter(packer)
	require.NoError(t, errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), packer.Close(), file.Close()))
}

func unpack(t *testing.T, format int) string {
	packed, err := os.ReadFile(fixturePath(format))
	require.NoError(t, err, "take it with -take-fixture")

	unpacker, err := zstd.NewReader(bytes.NewReader(packed))
	require.NoError(t, err)

	defer unpacker.Close()

	for dir, archive := t.TempDir(), tar.NewReader(unpacker); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return dir
		}

		require.NoError(t, err)

		if path := filepath.Join(dir, header.Name); header.Typeflag == tar.TypeDir {
			require.NoError(t, os.MkdirAll(path, 0o700))
		} else {
			writeSparsely(t, path, archive)
		}
	}
}

func writeSparsely(t *testing.T, path string, from io.Reader) {
	data, readErr := io.ReadAll(from)
	file, err := os.Create(path)
	require.NoError(t, errors.Join(readErr, err))

	offset := int64(0)

	for chunk := range slices.Chunk(data, 1<<16) {
		if bytes.Count(chunk, []byte{0}) < len(chunk) {
			_, err = file.WriteAt(chunk, offset)
			require.NoError(t, err)
		}

		offset += int64(len(chunk))
	}

	require.NoError(t, errors.Join(file.Truncate(offset), file.Close()))
}

func TestTheStoreOfEachReleaseIsOpenedAndItsTeardownFinished(t *testing.T) {
	if *takeFixture {
		take(t)

		return
	}

	t.Parallel()

	for format := 1; format <= store.Format; format++ {
		dir := unpack(t, format)
		options := fixtureLab(dir, format)
		r := &rig{T: t, lab: labtest.Start(t, options), spec: options.Spec, dir: datadir.Dir(filepath.Join(dir, "server"))}
		c := &checker{rig: r, untouchable: map[slot]string{}, filled: map[slot]bool{}, earlier: map[string]bool{}}

		for _, id := range []string{worker, secondWorker} {
			digest, err := story.Digest(r.image(id, sparedDisk))
			require.NoError(t, err)

			c.untouchable[slot{id, sparedDisk}], c.filled[slot{id, quickDisk}], c.filled[slot{id, fullDisk}] = digest, true, true
		}

		require.False(t, c.isWiped(slot{secondWorker, fullDisk}))
		r.serve(labtest.Address(t) + ":8080")
		r.eventually(func(t *assert.CollectT) { assert.True(t, r.isGone()) })
		assert.Contains(t, r.ok("report", "test"), "at the request of admin")
		r.stop()

		st := r.openState()
		assert.Empty(t, c.atEnd(st))
		require.NoError(t, st.Close())
	}
}
