package talos

import (
	"container/list"
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/client"

	"cleanslate.dev/cleanslate/internal/infra/queue"
)

const (
	// A shared connection that does not answer within this time may be to a boot that has ended.
	borrowTimeout = 3 * time.Second
	// maxKept connections are kept open for the next call, those that were used last. Each takes some 80 kB.
	maxKept = 160
)

// connection lasts until the last of its users has left it.
type connection struct {
	client *client.Client
	route  Route
	tcp    net.Conn
	users  int
	// unnamed is set if the machine's certificate lacks the route's address.
	unnamed atomic.Bool
	// metaLoaded is set once Talos has been seen to have read its META partition.
	metaLoaded atomic.Bool
	// These hold for all of a boot, and so are read once.
	knownVersion atomic.Pointer[machine.Version]
	knownBootID  atomic.Pointer[string]
}

// remote is the route's address as it was resolved.
func (c *connection) remote() string { return c.tcp.RemoteAddr().String() }

// share is a route to a machine on which connections are used again.
type share struct {
	route Route
	// conn may be nil. Otherwise the share is one of its users, and has a place among those that keep one.
	conn  *connection
	place *list.Element
}

// shared has the shares by UUID. Its lock also guards the users of each connection.
var shared = struct {
	byMachine map[string]*share
	// keeping has the shares that have a connection, the least recently used first.
	keeping list.List
	sync.Mutex
}{byMachine: map[string]*share{}}

func (r Route) is(other Route) bool { return r.Address == other.Address && r.Realm == other.Realm }

// Share has this connection, and later ones on its route, used again until withdraw is called. That saves both sides a handshake for
// each step.
func (n *Node) Share() (withdraw func()) {
	id, own := n.UUID, &share{route: n.route}

	shared.Lock()
	shared.byMachine[id] = own
	shared.Unlock()

	n.keep()

	return func() {
		shared.Lock()

		if shared.byMachine[id] == own {
			delete(shared.byMachine, id)
		}

		dropped := own.drop()

		shared.Unlock()
		dropped.leave()
	}
}

// IsConnected tells whether a connection to a machine is kept open.
func IsConnected(id string) bool {
	shared.Lock()
	defer shared.Unlock()

	return shared.byMachine[id] != nil && shared.byMachine[id].conn != nil
}

// keep is for a connection that has just answered. It becomes the most recently used, if its route is shared.
func (n *Node) keep() {
	var dropped *connection

	shared.Lock()

	switch s := shared.byMachine[n.UUID]; {
	case s == nil || !s.route.is(n.route):
	case s.conn == n.connection:
		shared.keeping.MoveToBack(s.place)
	default:
		if dropped = s.drop(); shared.keeping.Len() == maxKept {
			dropped = shared.keeping.Front().Value.(*share).drop()
		}

		s.conn, s.place = n.connection, shared.keeping.PushBack(s)
		n.users++
	}

	shared.Unlock()
	dropped.leave()
}

// forget is for a machine's connection that has failed to answer.
func (c *connection) forget(id string) {
	var dropped *connection

	shared.Lock()

	if s := shared.byMachine[id]; s != nil && s.conn == c {
		dropped = s.drop()
	}

	shared.Unlock()
	dropped.leave()
}

// drop needs the lock. It returns the connection to leave, if there was one.
func (s *share) drop() *connection {
	dropped := s.conn
	if dropped != nil {
		shared.keeping.Remove(s.place)
		s.conn, s.place = nil, nil
	}

	return dropped
}

// borrow returns a Node on the machine's shared connection, if that took one of these routes and still answers.
func borrow(ctx context.Context, id string, routes []Route) *Node {
	c := join(id, routes)
	if c == nil {
		return nil
	}

	queue.Await(ctx)

	ctx, cancel := context.WithTimeout(ctx, borrowTimeout)
	defer cancel()

	node, err := c.node(ctx, id)
	if err != nil {
		c.forget(id) // a new connection will say what is wrong
	}

	return node
}

func join(id string, routes []Route) *connection {
	shared.Lock()
	defer shared.Unlock()

	s := shared.byMachine[id]
	if s == nil || s.conn == nil || !slices.ContainsFunc(routes, s.route.is) {
		return nil
	}

	s.conn.users++

	return s.conn
}

// leave does nothing for nil.
func (c *connection) leave() {
	if c == nil {
		return
	}

	shared.Lock()
	c.users--
	last := c.users == 0
	shared.Unlock()

	if last {
		_, _ = c.client.Close(), c.tcp.Close() // nothing is buffered, and there is nobody to tell
	}
}
