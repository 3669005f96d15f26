package kubelet

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"cleanslate.dev/cleanslate/internal/lab/pki"
)

// serveLogs answers the API server's requests for logs, on a free port of the machine's loopback address.
func (k *Kubelet) serveLogs(ctx context.Context) error {
	address := k.options.Identity.Address

	pair, issueErr := pki.Issue(nil, pki.Subject{Name: k.options.Identity.Name, Hosts: []string{address}})
	certificate, loadErr := tls.X509KeyPair(pair.Cert, pair.Key)

	if err := errors.Join(issueErr, loadErr); err != nil {
		return err
	}

	listener, err := tls.Listen("tcp", net.JoinHostPort(address, "0"), &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12})
	if err != nil {
		return err
	}

	k.port = int32(netip.MustParseAddrPort(listener.Addr().String()).Port())

	routes := http.NewServeMux()
	routes.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", k.writeLog)

	server := &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	k.loops.Go(func() { _ = server.Serve(listener) }) // it returns an error when it is closed

	return nil
}

func (k *Kubelet) writeLog(w http.ResponseWriter, r *http.Request) {
	k.mu.Lock()
	lines := slices.Collect(strings.Lines(k.logs[r.PathValue("namespace")+"/"+r.PathValue("pod")]))
	k.mu.Unlock()

	if tail, err := strconv.Atoi(r.FormValue("tailLines")); err == nil && tail >= 0 {
		lines = lines[max(len(lines)-tail, 0):]
	}

	w.Header().Set("Content-Type", "text/plain")
	_, _ = io.WriteString(w, strings.Join(lines, ""))
}
