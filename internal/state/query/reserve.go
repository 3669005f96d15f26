package query

import (
	"slices"
	"sync"

	"cleanslate.dev/cleanslate/internal/domain/disk"
)

// reserved has the keys of what is being decided on, between a read and the write that follows from it. Only the leader writes, so one
// process sees all.
var reserved = struct {
	keys  map[string]bool
	freed *sync.Cond
}{keys: map[string]bool{}, freed: sync.NewCond(&sync.Mutex{})}

// ReserveDisks keeps any other machine from being given these drives between a look at their peers and the write of their
// OwnedDisks. No machine may be called before release.
func ReserveDisks(drives disk.Drives) (release func()) { return reserve(drives.Keys()...) }

// ReserveMachine puts in an order an operator's decision on a machine's disks and the end of the work on them: of its reset, its wipe on
// joining, its wipe request or its retirement. A decision that slipped in between would be accepted, and then carried out by half or not at all. It is
// taken after ReserveDisks, and no machine may be called before release.
func ReserveMachine(id string) (release func()) { return reserve("machine " + id) }

func reserve(keys ...string) (release func()) {
	reserved.freed.L.Lock()
	defer reserved.freed.L.Unlock()

	for slices.ContainsFunc(keys, func(key string) bool { return reserved.keys[key] }) {
		reserved.freed.Wait()
	}

	for _, key := range keys {
		reserved.keys[key] = true
	}

	return func() {
		reserved.freed.L.Lock()
		defer reserved.freed.L.Unlock()

		for _, key := range keys {
			delete(reserved.keys, key)
		}

		reserved.freed.Broadcast()
	}
}
