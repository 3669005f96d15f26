package main

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Go lets garbage grow as large as all that is in use. A large fleet's memory is mostly idle connections and state, so here
// garbage gets what a budget leaves, within these shares of the rest. Unlike Go's own limit, that lets a larger fleet go past the
// budget without collecting all the time.
const (
	budget                    = 384 << 20
	leastPercent, mostPercent = 15, 100
)

// boundGarbage runs for as long as the process does, unless the user has a setting of their own.
func boundGarbage() {
	if os.Getenv("GOGC") != "" {
		return
	}

	for range time.Tick(time.Second / 2) {
		live := memory("/gc/heap/live:bytes")
		overhead := memory("/memory/classes/total:bytes") -
			memory("/memory/classes/heap/objects:bytes", "/memory/classes/heap/free:bytes", "/memory/classes/heap/released:bytes")
		percent := 100 * (budget - overhead - live) / (1 + live + memory("/gc/scan/stack:bytes"))

		debug.SetGCPercent(int(min(max(percent, leastPercent), mostPercent)))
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
