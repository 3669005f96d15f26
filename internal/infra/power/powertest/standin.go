package powertest

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"
)

const (
	// Secret is in all dummy credentials and tokens, and the stand-ins quote it in their errors.
	Secret = "hush-hush"

	requestPrefix = "req-"
	// patience is the providers' timeout: long enough for a busy machine, and short enough to wait for.
	patience = 3 * time.Second
)

// Fault is a way for a stand-in to fail each call.
type Fault string

// The faults.
const (
	None           Fault = ""
	Throttle       Fault = "Throttle"
	BadCredentials Fault = "BadCredentials"
	Forbidden      Fault = "Forbidden"
	Broken         Fault = "Broken"
	Hang           Fault = "Hang"
	// WrongPath answers 404 in HTML.
	WrongPath Fault = "WrongPath"
	// Portal answers 200 in HTML.
	Portal Fault = "Portal"
	// OtherItem has Nova answer itemNotFound without naming a server.
	OtherItem Fault = "OtherItem"
)

// standIn is what the stand-ins share. Its lock also guards their instances.
type standIn struct {
	fault    Fault
	calls    int
	pageSize int
	mu       sync.Mutex
}

// Fail has each call fail, until it is called with None.
func (s *standIn) Fail(fault Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()

	s.fault = fault
}

// Calls returns the number of calls about instances since it was last asked.
func (s *standIn) Calls() (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()

	n, s.calls = s.calls, 0

	return n
}

// PageSize sets the most instances on a page, which is 1,000 at first.
func (s *standIn) PageSize(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()

	s.pageSize = n
}

// faulty counts a call, plays the faults that look alike in all clouds, and leaves the rest to handle, under the lock.
func (s *standIn) faulty(handle http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		// Only once the body is read does the server notice a client that hangs up.
		if err := r.ParseForm(); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)

			return
		}

		s.mu.Lock()
		defer s.mu.Unlock()

		s.calls++

		switch s.fault {
		case Hang:
			s.mu.Unlock()
			<-r.Context().Done()
			s.mu.Lock()
		case WrongPath:
			reply(w, http.StatusNotFound, "text/html", "<html><body>404 Not Found "+noise()+"</body></html>")
		case Portal:
			reply(w, http.StatusOK, "text/html", "<html><body>Please sign in "+noise()+"</body></html>")
		default:
			handle(w, r)
		}
	}
}

// noise is what must reach no reading: a secret, and an ID that differs each time.
func noise() string {
	return Secret + " " + requestPrefix + rand.Text()
}

func reply(w http.ResponseWriter, status int, contentType, body string) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_, _ = fmt.Fprint(w, body)
}

func serve(t testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)

	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})

	return server.URL
}
