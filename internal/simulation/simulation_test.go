//go:build simulation

package simulation

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/siderolabs/gen/xslices"
	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/generate/secrets"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
)

var (
	firstSeed = flag.Uint64("first-seed", 1, "the seed of the first schedule")
	seeds     = flag.Uint64("seeds", 100, "the number of schedules")
	share     = flag.String("share", "0/1", "play only part `I/N` of the seeds, counted from 0")
	only      = flag.String("scenario", "", "play only the seeds of the scenario with this name")
	tracing   = flag.Bool("trace", false, "print each schedule's trace, and the servers' logs")
	digests   = flag.Bool("digests", false, "print each schedule's digest")
	replays   = flag.Uint64("replays", 16, "the number of schedules that are played again")
)

// replayVariable is set in the process that plays seeds for another to compare.
const replayVariable = "SIMULATION_REPLAY"

func TestMain(m *testing.M) {
	// Service accounts get an ECDSA key. The real program makes an RSA key, which takes seconds.
	machineconfig.NewBundle = func(clock secrets.Clock, _ *config.VersionContract) (*secrets.Bundle, error) {
		return secrets.NewBundle(clock, config.TalosVersion1_6)
	}

	runtime.MemProfileRate = 0

	m.Run()
}

// run plays a seed. No garbage is collected meanwhile.
func run(t *testing.T, seed uint64) result {
	runtime.GC()

	if *tracing {
		return play(t, seed, os.Stdout)
	}

	return play(t, seed, nil)
}

func cpuTime() time.Duration {
	var usage syscall.Rusage

	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for other arguments

	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func TestSchedules(t *testing.T) {
	var part, parts uint64

	_, err := fmt.Sscanf(*share, "%d/%d", &part, &parts)
	require.NoError(t, err)
	require.Less(t, part, parts)

	var chosen []uint64

	for seed := *firstSeed + *seeds*part/parts; seed < *firstSeed+*seeds*(part+1)/parts; seed++ {
		if *only == "" || strings.EqualFold(scenarioOf(seed).name, *only) {
			chosen = append(chosen, seed)
		}
	}

	names := xslices.ToSetFunc(round, func(s scenario) string { return s.name })
	require.NotEmpty(t, chosen, "no seed of the range plays that scenario; there are %q", slices.Sorted(maps.Keys(names)))

	covered, failed, began := map[string]int{}, 0, cpuTime()

	for i, seed := range chosen {
		r := run(t, seed)

		for name := range r.covered {
			covered[name]++
		}

		if *digests || *tracing {
			fmt.Println("digest", seed, r.digest)
		}

		if len(r.violations) > 0 {
			failed++

			t.Fail()
			fmt.Printf("seed %d fails; see its trace with `make replay SEED=%d`\n\t%s\n", seed, seed, strings.Join(r.violations, "\n\t"))
		}

		if (i+1)%250 == 0 || i+1 == len(chosen) {
			fmt.Printf("seeds %d to %d: %d passed, %d failed, %.3f s of CPU each\n", chosen[0], seed, i+1-failed, failed, (cpuTime()-began).Seconds()/float64(i+1))
		}
	}

	for _, name := range slices.Sorted(maps.Keys(covered)) {
		fmt.Printf("%7d %s\n", covered[name], name)
	}

	if len(chosen) < 100 || *only != "" {
		return
	}

	for _, name := range slices.Concat(xslices.Map(scenarios, func(one scenario) string { return one.name }), faultNames, []string{takenOver}) {
		assert.NotZero(t, covered[name], "no schedule had: %s", name)
	}
}

// The other process plays the seeds in a row, and this one backwards, so that each has other schedules before it, or none.
func TestASeedReplaysTheSameRun(t *testing.T) {
	var chosen []uint64

	// The step passes through all scenarios.
	for i := range *replays {
		chosen = append(chosen, *firstSeed+i*uint64(len(round))/uint64(len(scenarios)))
	}

	if os.Getenv(replayVariable) != "" {
		for _, seed := range chosen {
			fmt.Println("digest", seed, run(t, seed).digest)
		}

		return
	}

	other := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name(), "-first-seed", fmt.Sprint(*firstSeed), "-replays", fmt.Sprint(*replays))
	other.Env, other.Stderr = append(os.Environ(), replayVariable+"=1"), os.Stderr

	printed, err := other.Output()
	require.NoError(t, err)

	distinct := map[string]bool{}

	for _, seed := range slices.Backward(chosen) {
		digest := run(t, seed).digest
		distinct[digest] = true

		assert.Contains(t, string(printed), fmt.Sprintln("digest", seed, digest), "compare the traces of `make replay SEED=%d`", seed)
	}

	assert.Len(t, distinct, len(chosen))
	assert.Equal(t, run(t, chosen[0]).digest, run(t, chosen[0]).digest, "twice in one process")
}
