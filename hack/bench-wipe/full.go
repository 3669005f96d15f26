//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"cleanslate.dev/cleanslate/hack/race"
)

func (b bench) full(ctx context.Context) error {
	fmt.Printf("full with read-back, on an image of %d MiB that is full of data\n", b.size>>20)

	if err := os.WriteFile(b.image, nil, 0o600); err != nil {
		return err
	}

	contenders := []contender{
		{"cleanslate-wipe full --no-offload", [][]string{{b.program, "full", "--yes", "--no-offload", b.image}}},
		{"cleanslate-wipe full (punches holes)", [][]string{{b.program, "full", "--yes", b.image}}},
		{"dd write + dd read, direct", [][]string{
			{"dd", "if=/dev/zero", "of=" + b.image, "bs=4M", fmt.Sprint("count=", b.size>>22), "oflag=direct", "conv=notrunc,fsync"},
			{"dd", "if=" + b.image, "of=/dev/null", "bs=4M", "iflag=direct"},
		}},
		{"shred -n0 -z + cmp", [][]string{{"shred", "-n0", "-z", b.image}, {"cmp", "-n", fmt.Sprint(b.size), b.image, "/dev/zero"}}},
	}

	results, err := b.race(ctx, b.fill, contenders...)
	if err != nil {
		return err
	}

	for i, ours := range results[:2] {
		dd, shred := ours.Against(results[2].Times), ours.Against(results[3].Times)

		fmt.Printf("  %s: %.2f x dd, at most 1.1: %s; %.2f x shred, under 1: %s; under 64 MB of memory: %s\n",
			contenders[i].name, dd, race.Verdict(dd <= 1.1), shred, race.Verdict(shred < 1), race.Verdict(ours.memory < maxMemory))
	}

	return nil
}

// fill leaves the image allocated, full of data, on the disk and out of the page cache.
func (b bench) fill() error {
	file, err := os.OpenFile(b.image, os.O_WRONLY, 0)
	if err != nil {
		return err
	}

	data := make([]byte, 1<<20)
	_, err = rand.Read(data)

	for offset := int64(0); offset < b.size && err == nil; offset += int64(len(data)) {
		_, err = file.Write(data)
	}

	return errors.Join(err, file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close())
}
