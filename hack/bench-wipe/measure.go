//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"cleanslate.dev/cleanslate/hack/race"
)

// maxMemory is the target for both kinds of wipe, in bytes a disk.
const maxMemory = 64e6

// contender is a way to do the job: commands that run one after another.
type contender struct {
	name     string
	commands [][]string
}

type result struct {
	race.Times

	// written and memory are the most of any round, in bytes, as the kernel accounts them.
	written, memory int64
}

// race gives each contender a freshly prepared image.
func (b bench) race(ctx context.Context, prepare func() error, contenders ...contender) ([]result, error) {
	results := make([]result, len(contenders))

	times, err := race.Run(b.rounds, len(contenders), func(i int) (time.Duration, error) {
		if err := prepare(); err != nil {
			return 0, err
		}

		began, written := time.Now(), int64(0)

		for _, command := range contenders[i].commands {
			usage, err := execute(ctx, "", command...)
			if err != nil {
				return 0, err
			}

			written += usage.Oublock * 512
			results[i].memory = max(results[i].memory, usage.Maxrss*1024)
		}

		results[i].written = max(results[i].written, written)

		return time.Since(began), nil
	})
	if err != nil {
		return nil, err
	}

	for i, r := range results {
		results[i].Times = times[i]

		fmt.Printf("  %-36s %s %9.1f MiB written %5.1f MB peak RSS\n", contenders[i].name, times[i], float64(r.written)/(1<<20), float64(r.memory)/1e6)
	}

	return results, nil
}

func execute(ctx context.Context, input string, command ...string) (*syscall.Rusage, error) {
	// An ordinary user's PATH lacks the disk tools.
	found, _ := exec.LookPath(command[0])

	cmd := exec.CommandContext(ctx, cmp.Or(found, "/sbin/"+command[0]), command[1:]...)
	cmd.Stdin = strings.NewReader(input)

	if out, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", strings.Join(command, " "), err, out)
	}

	usage, _ := cmd.ProcessState.SysUsage().(*syscall.Rusage)

	return usage, nil
}
