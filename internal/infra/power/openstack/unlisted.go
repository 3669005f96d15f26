package openstack

import (
	"cmp"
	"slices"
	"sync"

	"cleanslate.dev/cleanslate/internal/infra/power"
)

var notYet = power.Reading{State: power.Unknown, Detail: "OpenStack does not list it, and its look-up waits for a later round"}

// unlisted remembers the look-ups of servers that the list lacks, so that each gets its turn and readings hold still.
type unlisted struct {
	last  map[string]lookup
	round int
	mu    sync.Mutex
}

type lookup struct {
	server server
	round  int
}

// plan picks the servers to look up now, longest waiting first, and gives readings for the others.
func (u *unlisted) plan(lacking []string, whole bool) (due []string, known map[string]power.Reading) {
	u.mu.Lock()
	defer u.mu.Unlock()

	known = make(map[string]power.Reading, len(lacking))
	kept := make(map[string]lookup, len(lacking))

	for _, uuid := range lacking {
		last := u.last[uuid]
		kept[uuid], known[uuid] = last, notYet

		// A server that was late, or was restored, would be on a whole list by now. No other old answer is safe.
		if whole && (last.server.absent || last.server.Status == "SOFT_DELETED" && last.server.Task == "") {
			known[uuid] = last.server.reading()
		}

		if known[uuid].State != power.Gone {
			due = append(due, uuid)
		}
	}

	u.last = kept

	slices.SortStableFunc(due, func(a, b string) int { return cmp.Compare(kept[a].round, kept[b].round) })

	return due[:min(len(due), maxLookups)], known
}

// record counts a look-up that failed as a turn too, or a cell that is down would starve the rest.
func (u *unlisted) record(due []string, found map[string]server) {
	u.mu.Lock()
	defer u.mu.Unlock()

	u.round++

	for _, uuid := range due {
		u.last[uuid] = lookup{server: found[uuid], round: u.round}
	}
}
