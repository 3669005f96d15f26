package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/rpc"
	"os"
	"strings"
)

// Verb is something that a person would do to a machine's buttons.
type Verb string

// The verbs.
const (
	PowerOff Verb = "off"
	PowerOn  Verb = "on"
	Reboot   Verb = "reboot"
)

// Order is a verb for one machine of a running lab.
type Order struct {
	Verb                      Verb
	UUID                      string
	Maintenance, ShuffleDisks bool
}

// socketPath goes through the open folder, since a socket's path may have only about 100 bytes.
func socketPath(dir *os.File) string { return fmt.Sprintf("/proc/self/fd/%d/control.sock", dir.Fd()) }

type buttons struct{ lab *Lab }

// Press carries out an order.
func (b buttons) Press(order Order, _ *bool) error {
	machine := b.lab.Machine(strings.ToLower(order.UUID))

	switch {
	case machine == nil:
		return fmt.Errorf("machine %q not found in the lab", order.UUID)
	case order.Verb == PowerOff:
		return machine.PowerOff()
	case order.Verb == PowerOn:
		return machine.PowerOn(order.Maintenance)
	case order.Verb == Reboot:
		return machine.Reboot(order.ShuffleDisks)
	default:
		return fmt.Errorf("unknown verb %q", order.Verb)
	}
}

// Listen takes orders from other processes, on a socket in the lab's folder, until it is closed.
func (l *Lab) Listen(ctx context.Context) (net.Listener, error) {
	server := rpc.NewServer()

	// The folder's lock shows that a socket in it is a dead lab's.
	if err := errors.Join(server.RegisterName("Buttons", buttons{l}), os.RemoveAll(socketPath(l.dir))); err != nil {
		return nil, err
	}

	listener, err := new(net.ListenConfig).Listen(ctx, "unix", socketPath(l.dir))
	if err != nil {
		return nil, err
	}

	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go server.ServeConn(conn)
		}
	}()

	return listener, nil
}

// Send gives an order to the lab that runs in a folder.
func Send(path string, order Order) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}

	client, err := rpc.Dial("unix", socketPath(dir))
	if err = errors.Join(err, dir.Close()); err != nil {
		return fmt.Errorf("no lab runs in %s; start one with `cleanslate-lab up`", path)
	}

	return errors.Join(client.Call("Buttons.Press", order, new(bool)), client.Close())
}
