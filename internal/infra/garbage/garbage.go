// Package garbage tunes Go's collector to the size of the fleet.
package garbage

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"sync/atomic"
	"time"
)

// Go lets garbage grow as large as all that is in use. A large fleet's memory is mostly its state, so there garbage gets only a share of
// that. A limit in bytes would also count the gaps in the heap, and have it collected nearly all the time.
const (
	leastBytes   = 52 << 20
	sharePercent = 35
	// A teardown needs about this much heap for each machine, with its garbage. The server must have that anyway, so it may use it all along.
	bytesPerMachine = 112 << 10
	// What has been in use for less than this, such as a report that is being written, comes out of that share.
	brief = 30 * time.Second
	// The report of fewer machines is not worth a collection.
	manyMachines = 500
)

var (
	fleet    atomic.Pointer[func() int]
	madeRoom atomic.Pointer[time.Time]
)

// Follow has the size of a fleet count, until stop is called.
func Follow(machines func() int) (stop func()) {
	fleet.Store(&machines)

	return func() { fleet.CompareAndSwap(&machines, nil) }
}

// machines counts those that the heap may grow for.
func machines() int64 {
	if at := madeRoom.Load(); at != nil && time.Since(*at) < brief {
		return 0
	}

	if count := fleet.Load(); count != nil {
		return int64((*count)())
	}

	return 0
}

// MakeRoom is for before the report of so many machines is written, and their steps are removed. What that allocates is of other sizes
// than the gaps in the heap, and would come on top of them. So for a while the heap does not get the fleet's room.
func MakeRoom(machines int) {
	if machines >= manyMachines {
		madeRoom.Store(new(time.Now()))
		debug.FreeOSMemory()
	}
}

// Bound runs for as long as the process does, unless the user has a setting of their own.
func Bound() {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}

	const every = time.Second / 4

	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	recent, percent := []int64(nil), 100

	for range time.Tick(every) {
		metrics.Read(samples)

		inUse := int64(samples[0].Value.Uint64() + samples[1].Value.Uint64())
		recent = append(recent[max(0, len(recent)-int(brief/every)):], inUse)

		if wanted := percentFor(inUse, slices.Min(recent), machines()); wanted != percent {
			percent = wanted
			debug.SetGCPercent(percent)
		}
	}
}

// percentFor returns the value of GOGC for so many bytes in use, of which some have been for a while.
func percentFor(inUse, lasting, machines int64) int {
	garbage := max(leastBytes, lasting*sharePercent/100-(inUse-lasting), inUse/10, machines*bytesPerMachine-inUse)

	return int(min(100*garbage/inUse, 100))
}
