package main

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Go lets garbage grow as large as all that is in use. A large fleet's memory is mostly its state, so there garbage gets only a share of
// that. A limit in bytes would also count the gaps in the heap, and have it collected nearly all the time.
const (
	garbageBytes              = 64 << 20
	leastPercent, mostPercent = 45, 100
)

// boundGarbage runs for as long as the process does, unless the user has a setting of their own.
func boundGarbage() {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}

	inUse, percent := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}, mostPercent

	for range time.Tick(time.Second / 2) {
		metrics.Read(inUse)

		if wanted := min(max(int(100*garbageBytes/(inUse[0].Value.Uint64()+inUse[1].Value.Uint64())), leastPercent), mostPercent); wanted != percent {
			percent = wanted
			debug.SetGCPercent(percent)
		}
	}
}
