// Package connect opens connections to machines and to Kubernetes with the stored credentials, and checks whose a machine is.
package connect

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/cosi-project/runtime/pkg/safe"
	"k8s.io/utils/lru"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// UnreachableError is a machine that answers at none of its addresses.
type UnreachableError struct {
	Err error
	// Power is nil until the watcher, too, has missed the machine.
	Power   *pb.Power
	Machine string
}

func (e *UnreachableError) Error() string {
	return fmt.Sprintf("machine %s does not answer (%v)", e.Machine, e.Err)
}

// Wait returns the wait for the machine.
func (e *UnreachableError) Wait() *wait.Error { return e.WaitWith(wait.ForUnreachable()) }

// WaitWith is Wait with other remedies.
func (e *UnreachableError) WaitWith(remedies []*wait.Remedy) *wait.Error {
	w := wait.MachineUnreachable.About(e.Machine).Because(e.Err).Try(remedies...)
	if e.Power != nil {
		return w.Note("its power is " + power.Describe(e.Power))
	}

	return w
}

func (e *UnreachableError) Unwrap() error { return e.Err }

// Secrets returns the secrets of an incarnation.
func Secrets(ctx context.Context, r query.Reader, incarnation string) (*machineconfig.Secrets, error) {
	res, err := safe.ReaderGetByID[*resources.ClusterSecret](ctx, r, incarnation)
	if err != nil {
		return nil, err
	}

	return machineconfig.LoadSecrets(object.Spec(res).Bundle)
}

// issued has the latest credentials, by the secrets that they were made from. Each is used for an hour at most, of the year for which it holds.
var issued = lru.New(4096)

// Credentials returns what opens the configured machines of an incarnation.
func Credentials(ctx context.Context, r query.Reader, incarnation string) (*tls.Config, error) {
	res, err := safe.ReaderGetByID[*resources.ClusterSecret](ctx, query.NoCopy(r), incarnation)
	if err != nil {
		return nil, err
	}

	key := object.Digest(object.Spec(res).Bundle) + time.Now().Truncate(time.Hour).String()
	if known, ok := issued.Get(key); ok {
		return known.(*tls.Config), nil
	}

	secrets, err := machineconfig.LoadSecrets(object.Spec(res).Bundle)
	if err != nil {
		return nil, err
	}

	credentials, err := secrets.TalosTLS()
	if err == nil {
		issued.Add(key, credentials)
	}

	return credentials, err
}

// Dial finds a machine at any address that it is known to have, configured or in maintenance mode. It returns a DisputeError
// in place of a connection to one that is not what the state takes it for, so nothing can be done to that.
func Dial(ctx context.Context, r query.Reader, id string) (*talos.Node, error) {
	r = query.NoCopy(r)

	machine, err := safe.ReaderGetByID[*resources.Machine](ctx, r, id)
	if err != nil {
		return nil, err
	}

	member, err := query.Find[*omni.ClusterMachine](ctx, r, id)
	if err != nil {
		return nil, err
	}

	config, err := query.Lookup(ctx, r, resources.NewMachineConfig, id)
	if err != nil {
		return nil, err
	}

	debt, err := query.Lookup(ctx, r, resources.NewDebt, id)
	if err != nil {
		return nil, err
	}

	var (
		routes      []talos.Route
		credentials *tls.Config
	)

	incarnation := debt.GetIncarnation()
	if member != nil {
		incarnation = resources.IncarnationOf(member)
	}

	if incarnation != "" {
		if credentials, err = Credentials(ctx, r, incarnation); err != nil {
			return nil, err
		}
	}

	for _, address := range addresses(object.Spec(machine), config.GetAddresses()) {
		routes = append(routes, talos.Route{Address: address})

		if credentials != nil {
			routes = append(routes, talos.Route{Address: address, Credentials: credentials, Realm: incarnation})
		}
	}

	// The way in which it last answered comes first.
	configured := object.Spec(machine).Mode == pb.MachineMode_MACHINE_MODE_CONFIGURED

	if i := slices.IndexFunc(routes, func(r talos.Route) bool {
		return r.Address == Address(object.Spec(machine)) && (r.Credentials != nil) == configured
	}); i > 0 {
		routes[0], routes[i] = routes[i], routes[0]
	}

	node, err := dialVerified(ctx, r, id, routes)
	if unreachable, ok := errors.AsType[*UnreachableError](err); ok && power.Unreachable(object.Spec(machine)) {
		unreachable.Power = object.Spec(machine).Power
	}

	if err != nil {
		return nil, err
	}

	return atOwnAddress(ctx, r, node, object.Spec(machine), credentials), nil
}

// atOwnAddress keeps a member at the address that it has had in its cluster, if it answers there too. After a reboot another may have
// been quicker, and would take its place for good.
func atOwnAddress(ctx context.Context, r query.Reader, node *talos.Node, machine *pb.MachineSpec, credentials *tls.Config) *talos.Node {
	if !node.Configured || node.Address == machine.ConfiguredAddress || machine.LastMembership.GetIncarnation() != node.Realm() {
		return node
	}

	own, err := dialVerified(ctx, r, node.UUID, []talos.Route{{Address: machine.ConfiguredAddress, Credentials: credentials, Realm: node.Realm()}})
	if err != nil {
		return node
	}

	node.Close()

	return own
}

func dialVerified(ctx context.Context, r query.Reader, id string, routes []talos.Route) (*talos.Node, error) {
	node, err := talos.Dial(ctx, id, routes)
	if err != nil {
		return nil, &UnreachableError{Machine: id, Err: err}
	}

	if err = verify(ctx, r, node); err == nil {
		return node, nil
	}

	node.Close()

	// Another computer at one of its addresses must not hide the machine at the others.
	others := slices.DeleteFunc(routes, func(route talos.Route) bool { return route.Address == node.Address })

	if disputed, ok := errors.AsType[*DisputeError](err); ok && disputed.Dispute.OtherHardware && len(others) > 0 {
		if node, otherErr := dialVerified(ctx, r, id, others); otherErr == nil {
			return node, nil
		}
	}

	return nil, err
}

// Drives returns a machine's drives as it has them now or, if it does not answer, as they were last seen.
func Drives(ctx context.Context, r query.Reader, id string) (drives disk.Drives, stale bool, err error) {
	if node, err := Dial(ctx, r, id); err == nil {
		defer node.Close()

		if disks, err := node.Disks(ctx); err == nil {
			return disk.Group(disks), false, nil
		}
	}

	machine, err := safe.ReaderGetByID[*resources.Machine](ctx, r, id)

	return disk.Group(object.Spec(machine).GetDisks()), true, err
}

func addresses(machine *pb.MachineSpec, static []string) []string {
	known := []string{machine.MaintenanceAddress, machine.ConfiguredAddress}
	_, port, _ := net.SplitHostPort(cmp.Or(known...)) // checked on registration

	for _, host := range static {
		known = append(known, net.JoinHostPort(host, port))
	}

	slices.Sort(known)

	return slices.DeleteFunc(slices.Compact(known), func(address string) bool { return address == "" })
}

// Address returns the Talos API address that a machine has in its present mode.
func Address(machine *pb.MachineSpec) string {
	if machine.GetMode() == pb.MachineMode_MACHINE_MODE_CONFIGURED {
		return machine.ConfiguredAddress
	}

	return cmp.Or(machine.GetMaintenanceAddress(), machine.GetConfiguredAddress())
}

// Host is Address without the port.
func Host(machine *pb.MachineSpec) string { return talos.Host(Address(machine)) }

// RunsAnotherCluster tells whether a machine that is no member answers, and only to credentials that the server has not tried.
func RunsAnotherCluster(ctx context.Context, r query.Reader, id string) bool {
	node, err := Dial(ctx, r, id)
	if err == nil {
		node.Close()
	}

	failed, ok := errors.AsType[*talos.DialError](err)

	return ok && slices.ContainsFunc(failed.ByAddress(), func(f talos.Failure) bool { return f.Cause == talos.CauseCredentials })
}
