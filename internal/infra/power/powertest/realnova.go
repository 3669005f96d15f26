//go:build nova

package powertest

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/power/openstack"
)

//go:embed realnova.py
var novaScript string

// RealNova is Debian's Nova API, with ten servers to a page. Keystone, Neutron and the compute service are played.
type RealNova struct {
	provider power.Provider
	// URL has no path.
	URL string
}

// order is a call to the script.
type order struct {
	*Server
	ID string `json:"id,omitempty"`
}

// StartNova serves on loopback until the test ends.
func StartNova(t testing.TB) *RealNova {
	root := cached(t, "nova", "test-nova")
	neutron := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, "application/json", `{"ports": [], "security_groups": [], "extensions": []}`)
	}))

	address := run(t, []string{"PYTHONPATH=" + root + "/usr/lib/python3/dist-packages"}, "/usr/bin/python3", "-c", novaScript, root, neutron)

	return &RealNova{URL: address, provider: NovaAt(t, address+"/v2.1")}
}

// NovaAt returns a provider whose catalog has this compute endpoint.
func NovaAt(t testing.TB, endpoint string) power.Provider {
	file := NewKeystone(t, map[string]string{NovaRegion: endpoint}).File(t, NovaRegion)

	return openstack.New(openstack.Options{File: file, Cloud: CloudName, Timeout: time.Minute})
}

// Provider implements Cloud.
func (n *RealNova) Provider() power.Provider { return n.provider }

// UnknownID implements Cloud.
func (n *RealNova) UnknownID() string { return newNovaID() }

// Launch implements Cloud.
func (n *RealNova) Launch(t testing.TB) string {
	id := newNovaID()
	n.Set(t, id, Server{Status: "ACTIVE", Power: 1})

	return id
}

// Set makes an unknown ID a server with this status, task and power state.
func (n *RealNova) Set(t testing.TB, id string, s Server) {
	n.send(t, "create", order{Server: &s, ID: instanceOf(id)})
}

// Settle implements Cloud.
func (n *RealNova) Settle(t testing.TB) { n.send(t, "settle", order{}) }

// DeleteSoftly sets reclaim_instance_interval.
func (n *RealNova) DeleteSoftly(t testing.TB) { n.send(t, "delete-softly", order{}) }

func (n *RealNova) send(t testing.TB, name string, o order) {
	body, err := json.Marshal(o)
	require.NoError(t, err)

	response, err := http.Post(n.URL+"/rig/"+name, "application/json", bytes.NewReader(body))
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusNoContent, response.StatusCode)
}
