//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"cleanslate.dev/cleanslate/hack/race"
)

const (
	quickSize  = 1 << 40
	partitions = 4
)

func (b bench) quick(ctx context.Context) error {
	for _, layout := range []struct {
		name string
		make func(context.Context) error
	}{
		{"XFS", b.makeXFS},
		{fmt.Sprintf("GPT with %d ext4 partitions", partitions), b.makePartitions},
	} {
		fmt.Printf("quick, on a sparse image of 1 TiB, no discard: %s\n", layout.name)

		prepare := func() error {
			if err := errors.Join(os.WriteFile(b.image, nil, 0o600), os.Truncate(b.image, quickSize), layout.make(ctx)); err != nil {
				return err
			}

			_, err := execute(ctx, "", "sync", b.image)

			return err
		}

		results, err := b.race(ctx, prepare,
			contender{"cleanslate-wipe quick", [][]string{{b.program, "quick", "--yes", b.image}}},
			contender{"wipefs -a (first signatures only)", [][]string{{"wipefs", "-a", b.image}}},
		)
		if err != nil {
			return err
		}

		ours := results[0]
		fmt.Printf("  %.1f x wipefs; under 1 s: %s; under 64 MiB written: %s; under 64 MB of memory: %s\n\n",
			ours.Against(results[1].Times), race.Verdict(ours.Median < time.Second), race.Verdict(ours.written < 64<<20), race.Verdict(ours.memory < maxMemory))
	}

	return nil
}

// makeXFS fills the log, of 512 MiB by default, as a file system that has been in use does.
func (b bench) makeXFS(ctx context.Context) error {
	if _, err := execute(ctx, "", "mkfs.xfs", "-q", "-K", b.image); err != nil {
		return err
	}

	_, err := execute(ctx, "", "xfs_db", "-x", "-c", "logformat -c 2", b.image)

	return err
}

func (b bench) makePartitions(ctx context.Context) error {
	const size = quickSize/partitions - 1<<30

	table := "label: gpt\n" + strings.Repeat(fmt.Sprintf(",%d\n", size/512), partitions)
	if _, err := execute(ctx, table, "sfdisk", "-q", "--no-tell-kernel", b.image); err != nil {
		return err
	}

	for i := range int64(partitions) {
		options := fmt.Sprintf("nodiscard,lazy_itable_init=1,lazy_journal_init=1,offset=%d", 1<<20+i*size)
		if _, err := execute(ctx, "", "mkfs.ext4", "-q", "-F", "-E", options, b.image, fmt.Sprintf("%dk", size>>10)); err != nil {
			return err
		}
	}

	return nil
}
