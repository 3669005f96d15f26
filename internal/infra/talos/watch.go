package talos

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"sync/atomic"
	"time"

	"cleanslate.dev/cleanslate/internal/infra/queue"

	"github.com/siderolabs/gen/ensure"
	"github.com/siderolabs/gen/xslices"
	"golang.org/x/net/http2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/cosi-project/runtime/api/v1alpha1"
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"
	configres "github.com/siderolabs/talos/pkg/machinery/resources/config"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
)

// Aspect is a set of the things about a machine that can change within one boot.
type Aspect uint32

// The aspects.
const (
	AspectStatus Aspect = 1 << iota
	AspectDisks
	AspectConfig
	AspectMeta
	AspectPlatform
	AspectHostname

	AllAspects = AspectHostname<<1 - 1
)

// subject is a type whose changes mean that an aspect has changed.
type subject struct {
	namespace resource.Namespace
	typ       resource.Type
	aspect    Aspect
}

// BlockDevices are left out: Talos follows each with a Disk or a DiscoveredVolume.
var subjects = []subject{
	{runtime.NamespaceName, runtime.MachineStatusType, AspectStatus},
	{runtime.NamespaceName, runtime.PlatformMetadataType, AspectPlatform},
	{runtime.NamespaceName, runtime.MetaKeyType, AspectMeta},
	{network.NamespaceName, network.HostnameStatusType, AspectHostname},
	{block.NamespaceName, block.DiskType, AspectDisks},
	{block.NamespaceName, block.DiscoveredVolumeType, AspectDisks},
	{block.NamespaceName, block.VolumeStatusType, AspectDisks},
	{block.NamespaceName, block.SystemDiskType, AspectDisks},
	{configres.NamespaceName, configres.MachineConfigType, AspectConfig},
}

var maintenanceSubjects = xslices.Filter(subjects, func(s subject) bool { return s.aspect != AspectConfig })

// Watch gathers the changes of one boot of a machine.
type Watch struct {
	life    context.Context
	end     func()
	changed atomic.Uint32
	notify  func()

	machine string
	route   Route
	remote  string
	streams *streams
	// subjects go with the streams, and unopened counts those that Talos has yet to confirm.
	subjects []subject
	unopened int
}

// Watch follows the machine until its boot or the context ends. It has a connection of its own, so it is known to be of the Node's
// boot once the Node has answered another call. After each change and at its end it calls notify, which must not wait.
func (n *Node) Watch(ctx context.Context, notify func()) (*Watch, error) {
	w := &Watch{notify: notify, machine: n.UUID, route: n.route, remote: n.remote(), subjects: subjects}
	if !n.Configured {
		w.subjects = maintenanceSubjects
	}

	w.life, w.end = context.WithCancel(ctx)

	defer time.AfterFunc(callTimeout, w.end).Stop()

	if err := w.open(); err != nil {
		w.end()

		return nil, watchFailed(err)
	}

	go func() {
		defer notify()
		defer w.end()

		for w.streams.read(w.hear) == nil {
			continue
		}
	}()

	return w, nil
}

// watchFailed takes any error but Talos's own refusal for a lost connection.
func watchFailed(err error) error {
	if _, refused := status.FromError(err); !refused {
		err = status.Error(codes.Unavailable, err.Error())
	}

	return failed("watching the machine", err)
}

func (w *Watch) open() error {
	requests := make([][]byte, len(w.subjects))

	for i, s := range w.subjects {
		requests[i] = ensure.Value((&v1alpha1.WatchRequest{Namespace: s.namespace, Type: s.typ, ApiVersion: 1, Options: &v1alpha1.WatchOptions{}}).MarshalVT())
	}

	tcp, err := dialTCP(w.life, w.life, w.remote)
	if err != nil {
		return err
	}

	context.AfterFunc(w.life, func() { _ = tcp.Close() }) // there is nobody to tell

	queue.Await(w.life)
	defer queue.Answered(w.life)

	config := w.route.tlsConfig(func(*x509.Certificate) {})
	config.NextProtos, config.SessionTicketsDisabled = []string{http2.NextProtoTLS}, true

	conn := tls.Client(tcp, config)

	w.streams, err = openStreams(conn, w.remote, v1alpha1.State_Watch_FullMethodName, requests)
	for w.unopened = len(requests); err == nil && w.unopened > 0; {
		err = w.streams.read(w.hear)
	}

	// This is the connection's own list. It would take 4 kB for as long as the watch lasts, and only a session ticket has a use for it now.
	clear(conn.ConnectionState().PeerCertificates)

	return err
}

func (w *Watch) hear(call int, message []byte) error {
	var reply v1alpha1.WatchResponse

	if err := reply.UnmarshalVT(message); err != nil {
		return err
	}

	// An empty reply says that the watch stands.
	if len(reply.Event) == 0 {
		w.unopened--
	}

	for _, event := range reply.Event {
		switch event.EventType {
		case v1alpha1.EventType_ERRORED:
			return errConnectionLost
		case v1alpha1.EventType_BOOTSTRAPPED, v1alpha1.EventType_NOOP:
		default:
			w.changed.Or(uint32(w.subjects[call].aspect))
			w.notify()
		}
	}

	return nil
}

// Dial returns a connection to the boot that is watched. It is that one if it leads to the same address, and the watch still answers after
// the connection was made. Otherwise the watch ends. Talos also ends it at the fourth Dial that follows no change.
func (w *Watch) Dial(ctx context.Context) (*Node, error) {
	node, err := Dial(ctx, w.machine, []Route{w.route})
	if err != nil {
		return nil, err
	}

	defer time.AfterFunc(callTimeout, w.end).Stop()

	queue.Await(ctx)
	defer queue.Answered(ctx)

	if node.remote() == w.remote && !w.HasEnded() && w.streams.ping() == nil {
		select {
		case <-w.streams.answered:
			return node, nil
		case <-w.life.Done():
		}
	}

	node.Close()
	w.end()

	return nil, watchFailed(errConnectionLost)
}

// Take returns what has changed since it was last called.
func (w *Watch) Take() Aspect { return Aspect(w.changed.Swap(0)) }

// HasEnded tells whether the watch has.
func (w *Watch) HasEnded() bool { return w.life.Err() != nil }

// Ended is closed then.
func (w *Watch) Ended() <-chan struct{} { return w.life.Done() }

// Signal returns a notify that signals a channel with room for one signal.
func Signal(to chan<- struct{}) func() {
	return func() {
		select {
		case to <- struct{}{}:
		default:
		}
	}
}
