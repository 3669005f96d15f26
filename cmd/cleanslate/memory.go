package main

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Go lets garbage grow as large as all that is in use. A large fleet's memory is mostly idle connections and state, so here
// garbage gets only what a budget leaves. Mapped files, some 50 MB, come on top of it.
const budget = 425 << 20

// boundGarbage runs for as long as the process does, unless the user has a setting of their own. It raises the limit for a fleet
// that outgrows the budget, which would otherwise be collected all the time.
func boundGarbage() {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}

	for range time.Tick(time.Second / 2) {
		needed := memory("/gc/heap/live:bytes", "/memory/classes/heap/stacks:bytes")

		debug.SetMemoryLimit(max(budget, needed*7/5))
	}
}

// memory sums some of the runtime's metrics.
func memory(names ...string) (sum int64) {
	for _, name := range names {
		sample := []metrics.Sample{{Name: name}}
		metrics.Read(sample)

		sum += int64(sample[0].Value.Uint64())
	}

	return sum
}
