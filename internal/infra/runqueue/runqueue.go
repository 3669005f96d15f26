// Package runqueue holds work back while clients are calling and goroutines wait for a core. Go gives none of them priority, so each
// step of a call waits for all that were ready before it.
package runqueue

import (
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"
)

const (
	// With fewer goroutines ready for each core, cores fall idle. With more, calls wait longer.
	perCore = 2
	// Work goes on after this long, whatever else keeps the cores busy.
	longest = 20 * time.Millisecond
	// Holding work back slows a busy server by a fifth, so it ends this long after the last call began.
	afterCall = time.Second
)

var (
	enabled  atomic.Bool
	lastCall atomic.Pointer[time.Time]
)

// Enable is for a process that runs nothing but the server. In any other, the goroutines that wait are not the server's to hold back.
func Enable() { enabled.Store(true) }

// Called says that a client has begun a call.
func Called() {
	if enabled.Load() {
		lastCall.Store(new(time.Now()))
	}
}

// Await returns when few goroutines are waiting for a core, or at once if no client is calling.
func Await() { await(isLong) }

func await(isLong func() bool) {
	if last := lastCall.Load(); last == nil || time.Since(*last) >= afterCall {
		return
	}

	// A sleep, unlike a yield, lets the scheduler run dry, which is when it looks at the network.
	for began := time.Now(); isLong() && time.Since(began) < longest; {
		time.Sleep(time.Millisecond)
	}
}

func isLong() bool {
	ready := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(ready)

	return ready[0].Value.Uint64() >= perCore*uint64(runtime.GOMAXPROCS(0))
}
