// Package talos talks to one Talos machine at a time.
package talos

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"cleanslate.dev/cleanslate/api/pb"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/google/uuid"
	"github.com/siderolabs/talos/pkg/machinery/client"
	"github.com/siderolabs/talos/pkg/machinery/resources/hardware"
	"google.golang.org/grpc"

	"cleanslate.dev/cleanslate/internal/infra/panics"
	"cleanslate.dev/cleanslate/internal/infra/queue"
)

const (
	headStart   = 2 * time.Second
	dialTimeout = headStart + 5*time.Second
	callTimeout = 30 * time.Second
	// Requests are small. For reading, TLS has a buffer already.
	bufferSize = 4 << 10
)

var (
	errConnectionLost = errors.New("the connection was lost")
	// Otherwise a thousand handshakes would share the cores, and all time out.
	handshakes = queue.New(64)
)

// Node is the use of one connection to a machine whose UUID has been read over it.
//
// It never reconnects. A disk name read through a Node is thus used in the same boot or not at all: after a
// reboot the name may be another disk's, and the address another machine's.
type Node struct {
	*connection

	closing sync.Once

	UUID    string
	Address string
	// CheckedDisks are those that were read to check whose the machine is, if any were. They are as old as the Node.
	CheckedDisks []*pb.Disk
	// Configured is set if the machine was reached with a cluster's credentials, and unset in maintenance mode.
	Configured bool
}

// Route is one way to try a machine. Without credentials, it is tried as a machine in maintenance mode.
type Route struct {
	Credentials *tls.Config
	Address     string
	// Realm names whose credentials they are. A shared connection serves only a route with its address and realm.
	Realm string
}

// Dial returns a connection to the machine with this UUID. With an empty UUID, any machine will do. The first route has a
// head start, and then all are tried at once.
func Dial(ctx context.Context, id string, routes []Route) (node *Node, err error) {
	if node = borrow(ctx, id, routes); node == nil {
		node, err = connect(ctx, id, routes)
	}

	if err == nil {
		queue.Answered(ctx)
		node.keep()
	}

	return node, err
}

func connect(ctx context.Context, id string, routes []Route) (*Node, error) {
	turn, leave := handshakes.Enter(ctx)
	defer leave()

	queue.Await(ctx)

	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()

	type attempt struct {
		node    *Node
		err     error
		address string
	}

	attempts := make(chan attempt, len(routes))

	waiting, endWait := context.WithTimeout(ctx, headStart)
	defer endWait()

	for i, route := range routes {
		go func() {
			if i > 0 {
				<-waiting.Done()
			}

			node, err := panics.Result(func() (*Node, error) { return route.open(ctx, turn, id, leave) })
			attempts <- attempt{node, err, route.Address}
		}()
	}

	var (
		found    *Node
		failures []Failure
	)

	for range routes {
		switch a := <-attempts; {
		case a.err != nil:
			failures = append(failures, failureOf(a.address, a.err))

			endWait()
		case found == nil:
			found = a.node

			cancel()
		default:
			a.node.Close()
		}
	}

	if found == nil {
		return nil, &DialError{Failures: failures}
	}

	return found, nil
}

// open calls shaken once the machine has done its part of the handshake, since what follows only waits.
func (r Route) open(ctx, turn context.Context, want string, shaken func()) (*Node, error) {
	if ctx.Err() != nil {
		return nil, fmt.Errorf("%s: %w", r.Address, errNoAnswer)
	}

	// A machine that is down is tried often, and gRPC's client would cost much more than the refusal.
	tcp, err := dialTCP(ctx, turn, r.Address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.Address, explainTCP(err))
	}

	conn := &connection{route: r, tcp: tcp, users: 1}

	credentials := r.tlsConfig(func(certificate *x509.Certificate) {
		shaken()
		conn.unnamed.Store(!names(certificate, r.Address))
	})

	var used atomic.Bool

	once := func(context.Context, string) (net.Conn, error) {
		if used.Swap(true) {
			return nil, errConnectionLost
		}

		return tcp, nil
	}

	c, err := client.New(ctx, client.WithEndpoints(r.Address), client.WithTLSConfig(credentials),
		client.WithGRPCDialOptions(grpc.WithContextDialer(once), grpc.WithDisableServiceConfig(),
			grpc.WithChainUnaryInterceptor(announce), grpc.WithChainStreamInterceptor(openStream),
			grpc.WithReadBufferSize(0), grpc.WithWriteBufferSize(bufferSize)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.Address, errors.Join(err, tcp.Close()))
	}

	conn.client = c

	return conn.node(ctx, want)
}

// node takes over one use of the connection.
func (c *connection) node(ctx context.Context, want string) (*Node, error) {
	node := &Node{connection: c, Address: c.route.Address, Configured: c.route.Credentials != nil}

	if err := node.identify(ctx, want); err != nil {
		node.Close()

		return nil, fmt.Errorf("%s: %w", node.Address, err)
	}

	return node, nil
}

func (n *Node) identify(ctx context.Context, want string) error {
	info, err := safe.StateGetByID[*hardware.SystemInformation](ctx, n.client.COSI, hardware.SystemInformationID)
	if err != nil {
		return explainDial(err)
	}

	id, err := uuid.Parse(info.TypedSpec().UUID)
	if err != nil || id == uuid.Nil || id == uuid.Max {
		return fmt.Errorf("%w (%q)", errNoUUID, info.TypedSpec().UUID)
	}

	if n.UUID = id.String(); want != "" && want != n.UUID {
		return fmt.Errorf("%w, %s, answers there", errOtherMachine, n.UUID)
	}

	return nil
}

// dialTCP lends out its turn to shake hands while the address is unreachable.
func dialTCP(ctx, turn context.Context, address string) (net.Conn, error) {
	// A machine whose power is cut closes no connection. This way it is missed within half a minute.
	dialer := net.Dialer{KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 10 * time.Second, Interval: 5 * time.Second, Count: 3}}

	queue.Await(turn)
	defer queue.Answered(turn)

	return dialer.DialContext(ctx, "tcp", address)
}

// Realm is that of the route by which the machine was reached.
func (n *Node) Realm() string { return n.route.Realm }

// Close ends the use of the connection.
func (n *Node) Close() { n.closing.Do(n.leave) }
