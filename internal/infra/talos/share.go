package talos

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/client"

	"cleanslate.dev/cleanslate/internal/infra/queue"
)

// A shared connection that does not answer within this time may be to a boot that has ended.
const borrowTimeout = 3 * time.Second

// connection lasts until the last of its Nodes is closed.
type connection struct {
	client *client.Client
	route  Route
	users  int
	// unnamed is set if the machine's certificate lacks the route's address.
	unnamed atomic.Bool
	// metaLoaded is set once Talos has been seen to have read its META partition.
	metaLoaded atomic.Bool
}

// shared has, by UUID, the connections that Dial tries before it makes a new one. Its lock also guards their users.
var shared = struct {
	byMachine map[string]*connection
	sync.Mutex
}{byMachine: map[string]*connection{}}

// Share offers the connection to others until withdraw is called. That saves both sides a handshake for each step.
func (n *Node) Share() (withdraw func()) {
	shared.Lock()
	defer shared.Unlock()

	shared.byMachine[n.UUID] = n.connection

	return func() {
		shared.Lock()
		defer shared.Unlock()

		if shared.byMachine[n.UUID] == n.connection {
			delete(shared.byMachine, n.UUID)
		}
	}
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

	node, _ := c.node(ctx, id) // a new connection will say what is wrong

	return node
}

func join(id string, routes []Route) *connection {
	shared.Lock()
	defer shared.Unlock()

	c := shared.byMachine[id]
	if c == nil || c.users == 0 || !slices.ContainsFunc(routes, func(r Route) bool { return r.Address == c.route.Address && r.Realm == c.route.Realm }) {
		return nil
	}

	c.users++

	return c
}

func (c *connection) leave() {
	shared.Lock()
	c.users--
	last := c.users == 0
	shared.Unlock()

	if last {
		_ = c.client.Close() // nothing is buffered, and there is nobody to tell
	}
}
