//go:build linux

// Command bench-wipe times cleanslate-wipe beside the tools that people use instead, on image files of its own.
// It needs no root.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
)

type bench struct {
	program string
	image   string
	size    int64
	rounds  int
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench-wipe:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	parent := flag.String("dir", "/var/tmp", "where the images go: a folder on the disk to measure, with direct I/O and sparse files")
	mib := flag.Int64("mib", 1024, "the size of the image for full wipes, in MiB")
	rounds := flag.Int("rounds", 5, "how often each contender runs; the median counts")

	flag.Parse()

	if flag.NArg() != 1 || *mib <= 0 || *mib%4 != 0 || *rounds <= 0 {
		return errors.New("usage: bench-wipe [-dir DIR] [-mib MULTIPLE-OF-4] [-rounds N] PATH-OF-CLEANSLATE-WIPE")
	}

	program, err := filepath.Abs(flag.Arg(0))
	if err != nil {
		return err
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	dir, err := os.MkdirTemp(*parent, "bench-wipe")
	if err != nil {
		return err
	}

	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	b := bench{program: program, image: filepath.Join(dir, "disk.img"), size: *mib << 20, rounds: *rounds}

	if err := b.quick(ctx); err != nil {
		return err
	}

	return b.full(ctx)
}
