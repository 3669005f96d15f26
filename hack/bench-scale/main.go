// Command bench-scale times the server with a large fleet, beside a floor in the same run. It runs from the repository's root, with
// the programs in bin/.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"cleanslate.dev/cleanslate/hack/race"
)

// insideVariable is set for the process that plays a scene.
const insideVariable = "CLEANSLATE_BENCH_SCENE"

var shrink = flag.Int("shrink", 1, "divides the number of machines, for a trial; the targets are for 1")

// scenes has each by its name, in the order in which all are played.
var scenes = []struct {
	name string
	play func(context.Context) error
}{
	{"teardown", playTeardown}, {"kubernetes", playKubernetes}, {"large", playLarge}, {"clusters", playClusters}, {"network", playNetwork},
	{"start", playStart}, {"hung", playHung}, {"rollout", playRollout},
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)

	if filepath.Base(os.Args[0]) == "cleanslate" {
		os.Exit(runQuickServer(ctx))
	}

	err := run(ctx)

	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench-scale:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	if os.Args[0] == operatorName {
		return repeatCommand(ctx)
	}

	var names []string

	for _, scene := range scenes {
		names = append(names, scene.name)
	}

	if flag.Parse(); *shrink < 1 || *shrink > 20 || slices.ContainsFunc(flag.Args(), func(name string) bool { return !slices.Contains(names, name) }) {
		return fmt.Errorf("usage: bench-scale [-shrink 1-TO-20] %v", names)
	}

	if i := slices.Index(names, os.Getenv(insideVariable)); i >= 0 {
		if err := ip(ctx, "link set lo up"); err != nil {
			return err
		}

		debug.SetGCPercent(300)        // the lab shares the cores with the server, and has memory to spare
		debug.SetMemoryLimit(12 << 30) // the disks of 10,000 machines take another 6 GB

		return scenes[i].play(ctx)
	}

	if flag.NArg() > 0 {
		names = flag.Args()
	}

	for _, name := range names {
		fmt.Printf("== %s\n", name)

		if err := playApart(ctx, name); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}

	return nil
}

// playApart gives a scene a process, and a network namespace that leads nowhere.
func playApart(ctx context.Context, name string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}

	cmd := exec.CommandContext(ctx, "unshare", "--net", "--map-root-user", self, "-shrink", fmt.Sprint(*shrink))
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), insideVariable+"="+name), os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }

	return cmd.Run()
}

func judge(name string, value, limit float64) {
	if *shrink > 1 {
		fmt.Printf("  %-44s %8.2f, not judged: the fleet is shrunk\n", name, value)

		return
	}

	fmt.Printf("  %-44s %8.2f, at most %g: %s\n", name, value, limit, race.Verdict(value <= limit))
}

// poll returns when something holds.
func poll(ctx context.Context, holds func() bool) error {
	for !holds() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(200 * time.Millisecond):
		}
	}

	return nil
}
