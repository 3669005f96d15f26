// Package controlplane runs a real etcd, kube-apiserver, kube-controller-manager and kube-scheduler.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/config/config"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
)

// Options describe a control plane.
type Options struct {
	Programs Programs
	Cluster  config.ClusterConfig
	// Address is the API server's, and must be on loopback. etcd takes free ports on the same host.
	Address netip.AddrPort
	// Dir holds keys and etcd's data.
	Dir, LogDir string
	// Install adds the cluster's first objects. It runs at every start, and is retried until it succeeds.
	Install func(context.Context, kubernetes.Interface) error
	Logger  *zap.Logger
}

// Plane is a running control plane.
type Plane struct {
	options Options
	client  kubernetes.Interface
	ready   atomic.Bool
	cancel  context.CancelFunc
	done    chan struct{}
}

// Start launches the programs in the background, and again whenever one of them ends.
func Start(ctx context.Context, options Options) (*Plane, error) {
	if !options.Address.Addr().IsLoopback() {
		return nil, fmt.Errorf("%s is not a loopback address", options.Address.Addr())
	}

	kubeconfig, err := options.writeFiles()
	if err != nil {
		return nil, fmt.Errorf("prepare the control plane: %w", err)
	}

	client, err := newClient(kubeconfig)
	if err != nil {
		return nil, err
	}

	p := &Plane{options: options, client: client, done: make(chan struct{})}
	ctx, p.cancel = context.WithCancel(ctx)

	go func() {
		defer close(p.done)

		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if err := p.run(ctx); ctx.Err() == nil {
				options.Logger.Warn("restarting the control plane", zap.Error(err))
			}
		}, time.Second)
	}()

	return p, nil
}

// Stop kills the programs and waits until they are gone.
func (p *Plane) Stop() {
	p.cancel()
	<-p.done
}

// Ready reports whether the cluster would take a pod.
func (p *Plane) Ready() bool { return p.ready.Load() }

// Address returns the API server's address.
func (p *Plane) Address() netip.AddrPort { return p.options.Address }

// Client returns an admin's client. It stays valid for a later control plane at the same address.
func (p *Plane) Client() kubernetes.Interface { return p.client }

func (p *Plane) run(ctx context.Context) error {
	defer p.ready.Store(false)

	etcd, peer, err := freePorts(ctx, p.options.Address.Addr())
	if err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	launch := func(path string, flags []string) { group.Go(func() error { return p.runProcess(ctx, path, flags) }) }
	programs := p.options.Programs

	// Each program starts only when what it needs is up, because each would back off for longer than that takes.
	group.Go(func() error {
		launch(programs.Etcd, etcdFlags("https://"+etcd, "https://"+peer))

		if err := await(ctx, func(ctx context.Context) error { return reach(ctx, etcd) }); err != nil {
			return err
		}

		launch(programs.APIServer, p.options.apiServerFlags("https://"+etcd))

		if err := await(ctx, p.checkAPIServer); err != nil {
			return err
		}

		launch(programs.ControllerManager, controllerManagerFlags())
		launch(programs.Scheduler, schedulerFlags())

		err := await(ctx, p.populate)
		p.ready.Store(err == nil)

		return err
	})

	return group.Wait()
}

func (p *Plane) checkAPIServer(ctx context.Context) error {
	return p.client.Discovery().RESTClient().Get().AbsPath("/healthz").MaxRetries(0).Do(ctx).Error()
}

// populate waits for the default service account, without which no pod is admitted.
func (p *Plane) populate(ctx context.Context) error {
	if _, err := p.client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{}); err != nil {
		return err
	}

	return p.options.Install(ctx, p.client)
}

func await(ctx context.Context, check func(context.Context) error) error {
	var last error

	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 3*time.Minute, true, func(ctx context.Context) (bool, error) {
		last = check(ctx)

		return last == nil, nil
	})

	return errors.Join(err, last)
}

func reach(ctx context.Context, address string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}

	return conn.Close()
}

func freePorts(ctx context.Context, host netip.Addr) (first, second string, err error) {
	address := netip.AddrPortFrom(host, 0).String()

	a, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return "", "", err
	}

	b, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return "", "", errors.Join(err, a.Close())
	}

	return a.Addr().String(), b.Addr().String(), errors.Join(a.Close(), b.Close())
}
