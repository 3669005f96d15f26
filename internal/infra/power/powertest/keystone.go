package powertest

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// CloudName is the entry in the files that Keystone writes.
const CloudName = "test"

// Keystone stands in for OpenStack's identity service.
type Keystone struct {
	URL      string
	password string
	// catalog has the compute endpoint of each region.
	catalog map[string]string
	// token is the only one that is valid.
	token string
	mu    sync.Mutex
}

// NewKeystone serves until the test ends.
func NewKeystone(t testing.TB, catalog map[string]string) *Keystone {
	k := &Keystone{catalog: catalog, password: Secret, token: Secret}

	mux := http.NewServeMux()
	mux.HandleFunc("POST /v3/auth/tokens", k.login)
	k.URL = serve(t, mux)

	return k
}

// File writes a clouds.yaml with the present password, and returns its path.
func (k *Keystone) File(t testing.TB, region string) string {
	k.mu.Lock()
	defer k.mu.Unlock()

	path := filepath.Join(t.TempDir(), "clouds.yaml")
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, `clouds:
  %s:
    region_name: %q
    auth: {auth_url: "%s/v3", user_id: dummy, password: %q, project_id: dummy}
`, CloudName, region, k.URL, k.password), 0o600))

	return path
}

// Expire ends the tokens that were given out.
func (k *Keystone) Expire() {
	k.mu.Lock()
	defer k.mu.Unlock()

	k.token += "+"
}

// Rotate changes the password, which ends the tokens too.
func (k *Keystone) Rotate() {
	k.mu.Lock()
	defer k.mu.Unlock()

	k.token += "+"
	k.password += "+"
}

func (k *Keystone) accepts(r *http.Request) bool {
	k.mu.Lock()
	defer k.mu.Unlock()

	return r.Header.Get("X-Auth-Token") == k.token
}

func (k *Keystone) login(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)

	k.mu.Lock()
	defer k.mu.Unlock()

	if err != nil || !strings.Contains(string(body), strconv.Quote(k.password)) {
		novaError(w, http.StatusUnauthorized, "error", noise())

		return
	}

	var endpoints []string

	for region, address := range k.catalog {
		endpoints = append(endpoints, fmt.Sprintf(`{"interface": "public", "region_id": %q, "url": %q}`, region, address))
	}

	w.Header().Set("X-Subject-Token", k.token)
	reply(w, http.StatusCreated, "application/json",
		`{"token": {"catalog": [{"type": "compute", "endpoints": [`+strings.Join(endpoints, ",")+`]}]}}`)
}
