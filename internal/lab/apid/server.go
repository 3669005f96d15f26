// Package apid is the front listener of a machine's Talos API: TLS, roles, and forwarding to other machines.
package apid

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/internal/lab/pki"
)

// Service is a generated service with its implementation.
type Service struct {
	Desc *grpc.ServiceDesc
	Impl any
}

// ListenFunc opens the socket of a machine.
type ListenFunc func(ctx context.Context, network, address string) (net.Listener, error)

// Config describes an API.
type Config struct {
	Address netip.AddrPort
	// Listen is by default the kernel's.
	Listen   ListenFunc
	Hostname string
	Identity pki.Pair
	// ClientCAs, in PEM, turn on mutual TLS. Without them the API is that of maintenance mode.
	ClientCAs []byte
	Services  []Service
	// Now is the clock by which clients' certificates are checked.
	Now func() time.Time
	// Absent reports whether this Talos lacks a method, given by its short name.
	Absent func(method string) bool
	// Peer finds the API of another machine of the cluster, or nil. Workers have no Peer.
	Peer func(host string) *Server
	// Around runs around each call that this machine answers.
	Around func(method string, request proto.Message, handle func() error) error
}

// Server is a listening API.
type Server struct {
	config   Config
	grpc     *grpc.Server
	listener *listener
	ctx      context.Context
	cancel   context.CancelFunc
}

// Listen starts to serve. It binds loopback addresses only.
func Listen(ctx context.Context, config Config) (*Server, error) {
	if !config.Address.Addr().IsLoopback() {
		return nil, fmt.Errorf("%s is not a loopback address", config.Address.Addr())
	}

	tlsConfig, err := config.tls()
	if err != nil {
		return nil, err
	}

	if config.Listen == nil {
		config.Listen = new(net.ListenConfig).Listen
	}

	socket, err := config.Listen(ctx, "tcp", config.Address.String())
	if err != nil {
		return nil, err
	}

	s := &Server{config: config, listener: &listener{Listener: socket, open: map[net.Conn]struct{}{}}}
	s.ctx, s.cancel = context.WithCancel(ctx)
	s.grpc = grpc.NewServer(grpc.Creds(credentials.NewTLS(tlsConfig)), grpc.UnknownServiceHandler(s.route),
		grpc.ReadBufferSize(0)) // TLS has one, and a lab may hold 10,000 connections

	go func() { _ = s.grpc.Serve(s.listener) }() // Serve returns an error when Close closes the listener.

	return s, nil
}

// Answers reports whether host is this machine's address or name.
func (s *Server) Answers(host string) bool {
	return host == s.config.Address.Addr().String() || host == s.config.Hostname
}

// Close ends the API. Replies that are on their way get until grace to arrive.
func (s *Server) Close(grace time.Duration) {
	_ = s.listener.Close()
	s.cancel()

	drained := make(chan struct{})

	// GracefulStop waits for handlers, and one may be held up without limit, or be the caller of Close.
	go func() {
		s.grpc.GracefulStop()
		close(drained)
	}()

	select {
	case <-drained:
	case <-time.After(grace):
	}

	s.listener.cut()
}

func (c Config) maintenance() bool { return c.ClientCAs == nil }

func (c Config) tls() (*tls.Config, error) {
	certificate, err := tls.X509KeyPair(c.Identity.Cert, c.Identity.Key)
	if err != nil {
		return nil, err
	}

	config := &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS13, Time: c.Now}
	if c.maintenance() {
		return config, nil
	}

	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	config.ClientCAs.AppendCertsFromPEM(c.ClientCAs)
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if !slices.Equal(state.PeerCertificates[0].ExtKeyUsage, []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}) {
			return errors.New("a client certificate must have exactly the clientAuth usage")
		}

		return nil
	}

	return config, nil
}

// listener remembers its connections, so that they can be cut as by a power loss.
type listener struct {
	net.Listener

	mu   sync.Mutex
	open map[net.Conn]struct{} // nil once cut
}

type connection struct {
	net.Conn

	listener *listener
}

func (l *listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}

	l.mu.Lock()
	defer l.mu.Unlock()

	if l.open == nil {
		return nil, errors.Join(net.ErrClosed, conn.Close())
	}

	l.open[conn] = struct{}{}

	return connection{Conn: conn, listener: l}, nil
}

func (l *listener) cut() {
	l.mu.Lock()
	defer l.mu.Unlock()

	for conn := range l.open {
		_ = conn.Close()
	}

	l.open = nil
}

func (c connection) Close() error {
	c.listener.mu.Lock()
	delete(c.listener.open, c.Conn)
	c.listener.mu.Unlock()

	return c.Conn.Close()
}
