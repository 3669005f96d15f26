package main

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Go lets garbage grow as large as all that is in use. A large fleet's memory is mostly idle connections and state, so here
// garbage gets a fixed amount, within these shares of the rest.
const (
	garbage                   = 64 << 20
	leastPercent, mostPercent = 20, 100
)

// boundGarbage runs for as long as the process does, unless the user has a setting of their own.
func boundGarbage() {
	if os.Getenv("GOGC") != "" {
		return
	}

	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}

	for range time.Tick(time.Second) {
		metrics.Read(samples)
		debug.SetGCPercent(int(min(max(100*garbage/(1+samples[0].Value.Uint64()+samples[1].Value.Uint64()), leastPercent), mostPercent)))
	}
}
