package powertest

import (
	"net/http"
	"testing"

	"github.com/google/uuid"

	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/power/openstack"
)

// NovaRegion is where the servers are.
const NovaRegion = "RegionOne"

// Server is a server's state in Nova's words.
type Server struct {
	Status string
	Task   string
	Power  int
	// Unlisted is a server that only a look-up finds, as one of another project.
	Unlisted bool
	// CellDown is a server that lists leave out and look-ups fail for.
	CellDown bool
	Locked   bool
}

// Nova stands in for one region of Nova, with its Keystone. A server stays in a task until Settle.
type Nova struct {
	provider power.Provider
	Keystone *Keystone
	servers  map[string]Server
	URL      string
	// order has deleted servers too, as they still serve as markers.
	order []string
	standIn
	softly bool
}

// NewNova serves until the test ends.
func NewNova(t testing.TB) *Nova {
	n := &Nova{servers: map[string]Server{}, standIn: standIn{pageSize: 1000}}

	mux := http.NewServeMux()
	n.URL = serve(t, mux) + "/v2.1"
	n.Keystone = NewKeystone(t, map[string]string{NovaRegion: n.URL})
	n.provider = openstack.New(openstack.Options{File: n.Keystone.File(t, NovaRegion), Cloud: CloudName, Timeout: patience})
	n.route(mux)

	return n
}

func newNovaID() string { return "openstack:///" + uuid.NewString() }

// Provider implements Cloud.
func (n *Nova) Provider() power.Provider { return n.provider }

// UnknownID implements Cloud.
func (n *Nova) UnknownID() string { return newNovaID() }

// Launch implements Cloud.
func (n *Nova) Launch(t testing.TB) string {
	id := newNovaID()
	n.Set(t, id, Server{Status: "ACTIVE", Power: 1})

	return id
}

// Set puts a server into a state. For an unknown ID, that plays an index that has caught up.
func (n *Nova) Set(_ testing.TB, id string, s Server) {
	n.mu.Lock()
	defer n.mu.Unlock()

	if _, ok := n.servers[instanceOf(id)]; !ok {
		n.order = append(n.order, instanceOf(id))
	}

	n.servers[instanceOf(id)] = s
}

// DeleteSoftly plays a cloud that has reclaim_instance_interval set.
func (n *Nova) DeleteSoftly(testing.TB) {
	n.mu.Lock()
	defer n.mu.Unlock()

	n.softly = true
}

// Settle implements Cloud.
func (n *Nova) Settle(testing.TB) {
	n.mu.Lock()
	defer n.mu.Unlock()

	for id, s := range n.servers {
		switch s.Task {
		case "powering-on", "unshelving":
			n.servers[id] = Server{Status: "ACTIVE", Power: 1}
		case "powering-off":
			n.servers[id] = Server{Status: "SHUTOFF", Power: 4}
		case "soft-deleting":
			n.servers[id] = Server{Status: "SOFT_DELETED", Power: 4}
		case "deleting":
			delete(n.servers, id)
		}
	}
}
