package e2e

import (
	"crypto/tls"
	stdx509 "crypto/x509"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/siderolabs/crypto/x509"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"

	"cleanslate.dev/cleanslate/internal/lab/labtest"
	"cleanslate.dev/cleanslate/internal/state/datadir"
)

// replicas is two servers with TLS, on three members of etcd that ask for client certificates.
type replicas struct {
	rigs    [2]*rig
	servers [2]*labtest.Process
	etcd    []*labtest.Process
	// place and listen are the flags of both, and host their address.
	place, listen []string
	host          string
	ca            *stdx509.CertPool
	// renew replaces the files of their certificate.
	renew func()
}

// replicate moves a rig's state into etcd.
func (r *rig) replicate() *replicas {
	h := &replicas{host: labtest.Address(r)}

	authority, err := x509.NewSelfSignedCertificateAuthority(x509.ECDSA(true), x509.Organization("ours"))
	require.NoError(r, err)

	pair, err := x509.NewKeyPair(authority, x509.IPAddresses([]net.IP{net.ParseIP(h.host)}),
		x509.ExtKeyUsage([]stdx509.ExtKeyUsage{stdx509.ExtKeyUsageServerAuth, stdx509.ExtKeyUsageClientAuth}))
	require.NoError(r, err)

	ca, cert, key, backup := r.file(string(authority.CrtPEM)), r.file(string(pair.CrtPEM)), r.file(string(pair.KeyPEM)), r.file("")

	h.ca = stdx509.NewCertPool()
	h.ca.AddCert(authority.Crt)

	var urls []string

	h.etcd, urls = labtest.Etcd(r, h.host, 3, "--cert-file", cert, "--key-file", key, "--trusted-ca-file", ca, "--client-cert-auth")
	h.place = []string{"--etcd", strings.Join(urls, ","), "--etcd-ca", ca, "--etcd-cert", cert, "--etcd-key", key, "--key-file", r.dir.Path(datadir.StateKey)}
	ownCert, ownKey := r.file(""), r.file("")
	h.listen, h.renew = []string{"--tls-cert", ownCert, "--tls-key", ownKey}, func() { r.issue(authority, h.host, ownCert, ownKey) }
	h.renew()

	r.ok("backup", backup)
	r.stop()

	for i := range h.rigs {
		h.rigs[i] = r.elsewhere()
	}

	h.rigs[0].ok(append([]string{"restore", backup}, h.place...)...)
	assert.Contains(r, h.rigs[0].fails(append([]string{"restore", backup}, h.place...)...), "is not overwritten")

	for i := range h.rigs {
		h.start(i)
		h.rigs[i].ok("get", "machines")
	}

	return h
}

func (h *replicas) start(i int) {
	h.servers[i] = h.rigs[i].spawn(h.host+[]string{":8080", ":8081"}[i], append(h.place, h.listen...)...)
}

func (h *replicas) terms(i int) int { return strings.Count(h.servers[i].Output(), "\tleading\n") }

// checkRelay has the second replica serve JSON and reflection, with a token of the first's.
func (h *replicas) checkRelay() {
	r, config := h.rigs[0], &tls.Config{RootCAs: h.ca}
	header := "Bearer " + strings.TrimSpace(r.ok("token"))

	request, err := http.NewRequestWithContext(r.Context(), http.MethodGet, "https://"+h.host+":8081/v1/machines", nil)
	require.NoError(r, err)
	request.Header.Set("Authorization", header)

	// Like a browser, it offers HTTP/2.
	response, err := (&http.Transport{TLSClientConfig: config.Clone(), ForceAttemptHTTP2: true}).RoundTrip(request)
	require.NoError(r, err)
	assert.Equal(r, http.StatusOK, response.StatusCode)
	require.NoError(r, response.Body.Close())

	conn, err := grpc.NewClient(h.host+":8081", grpc.WithTransportCredentials(credentials.NewTLS(config)))
	require.NoError(r, err)

	stream, err := reflection.NewServerReflectionClient(conn).ServerReflectionInfo(metadata.AppendToOutgoingContext(r.Context(), "authorization", header))
	require.NoError(r, err)

	for range 2 {
		require.NoError(r, stream.Send(&reflection.ServerReflectionRequest{MessageRequest: &reflection.ServerReflectionRequest_ListServices{}}))

		reply, err := stream.Recv()
		require.NoError(r, err)
		assert.Contains(r, reply.String(), "CleanslateService")
	}

	require.NoError(r, conn.Close())
}

func (h *replicas) awaitNotServing(port string) {
	r := h.rigs[0]

	conn, err := grpc.NewClient(h.host+port, grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{RootCAs: h.ca})))
	require.NoError(r, err)

	r.eventually(func(c *assert.CollectT) {
		checked, err := health.NewHealthClient(conn).Check(r.Context(), &health.HealthCheckRequest{})
		require.NoError(c, err)
		assert.Equal(c, health.HealthCheckResponse_NOT_SERVING, checked.Status)
	})
	require.NoError(r, conn.Close())
}

// handOver has a replica take over, and logs how long that took.
func (h *replicas) handOver(to int, cause string, strike func()) {
	r, terms, began := h.rigs[to], h.terms(to), time.Now()

	strike()
	r.eventually(func(c *assert.CollectT) { assert.Greater(c, h.terms(to), terms) })
	r.Logf("after %s, the other replica led within %s", cause, time.Since(began).Round(100*time.Millisecond))
}

func TestAReplicaThatHasRunStartsNoEmptyState(t *testing.T) {
	r := newRig(t).elsewhere()
	host := labtest.Address(r)
	_, urls := labtest.Etcd(r, host, 1)

	r.spawn(host+":8080", "--etcd", urls[0]).Kill()

	assert.Contains(t, r.fails("serve", "--listen", host+":8080", "--image-factory", "", "--etcd", urls[0], "--etcd-prefix", "/other"), "has vanished")
}

func TestATeardownSurvivesTheDeathOfItsLeaderAFrozenLeaderAndTheDeathOfAnEtcdMember(t *testing.T) {
	r := newRig(t, withCheckedWorker(), withCheckedWorker())
	c := r.checker()
	r.create(r.template(ownBoth))
	c.fill(worker)
	c.fill(secondWorker)

	h := r.replicate()
	first, second := h.rigs[0], h.rigs[1]

	assert.Equal(t, first.read(datadir.AdminKey), second.read(datadir.AdminKey))
	assert.Equal(t, first.ok("record", "key"), second.read(datadir.RecordPublicKey)+"\n")
	second.ready()
	assert.Zero(t, h.terms(1))
	h.checkRelay()

	// The teardown waits at this call for as long as the test says.
	var (
		gate    atomic.Pointer[string]
		waiting sync.Map
	)

	workers := []string{worker, secondWorker}
	holdAt := func(method string) { gate.Store(&method) }

	// Once both wait, the leader is not between its check of the lease and a call.
	awaitBoth := func() {
		r.eventually(func(c *assert.CollectT) {
			for _, id := range workers {
				_, waits := waiting.Load(id + *gate.Load())
				assert.True(c, waits)
			}
		})
	}

	holdAt("ContainerRun")

	for _, id := range workers {
		r.lab.Machine(id).Intercept(func(method string, handle func() error) error {
			for *gate.Load() == method && t.Context().Err() == nil {
				waiting.Store(id+method, true)
				time.Sleep(20 * time.Millisecond)
			}

			return handle()
		})
	}

	finish := second.startDeleting()

	awaitBoth()
	h.handOver(1, "kill -9", h.servers[0].Kill)
	h.start(0)

	holdAt("List")
	awaitBoth()
	h.handOver(0, "a freeze", func() { h.servers[1].Freeze(t) })

	// It wakes up with the answer that it was waiting for, and may do nothing with it.
	first.ok("teardown", "pause", "test")
	h.servers[0].Freeze(t)
	holdAt("")

	calls := r.changes()

	h.servers[1].Signal(syscall.SIGCONT)
	r.eventually(func(c *assert.CollectT) { assert.Contains(c, h.servers[1].Output(), "the lease has run out") })
	assert.Equal(t, calls, r.changes())
	h.servers[0].Signal(syscall.SIGCONT)

	h.etcd[0].Kill()
	r.eventually(func(c *assert.CollectT) { assert.Zero(c, second.run("teardown", "resume", "test").code) })
	assert.Len(t, wipesOf(finish()), 4)

	// And back to one server.
	last, backup := r.elsewhere(), r.file("")

	r.eventually(func(c *assert.CollectT) { assert.True(c, first.isGone()) })
	first.ok("backup", backup)
	require.NoError(t, last.dir.Write(datadir.StateKey, r.read(datadir.StateKey)))
	last.ok("restore", backup)

	st := last.openState()
	assert.Empty(t, c.atEnd(st))
	require.NoError(t, st.Close())

	// Without a quorum nobody leads.
	h.etcd[1].Kill()
	assert.Contains(t, first.fails("machine", "class", "late", "a=b"), "cannot reach a leader")
	h.awaitNotServing(":8080")
	h.awaitNotServing(":8081")

	for _, server := range h.servers {
		server.Signal(syscall.SIGTERM)
		assert.Zero(t, server.Wait())
	}
}
