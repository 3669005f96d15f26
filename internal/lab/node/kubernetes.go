package node

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"syscall"

	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"cleanslate.dev/cleanslate/internal/lab/controlplane"
	"cleanslate.dev/cleanslate/internal/lab/csidriver"
	"cleanslate.dev/cleanslate/internal/lab/kubelet"
	"cleanslate.dev/cleanslate/internal/lab/provisioner"
)

func (b *boot) convergeControlPlane(ctx context.Context, cfg *configuration) error {
	v, w := b.view(), b.node.network

	if w.programs == nil || !cfg.controlPlane() || v.etcd == nil {
		b.stopControlPlane()

		return nil
	}

	if v.plane == nil && !v.etcd.Up() {
		return nil
	}

	plane := cmp.Or(v.plane, &controlplane.Plane{})

	w.election.Lock()

	if _, found := w.findPeer(cfg, func(p view) bool { return p.plane != nil && p.plane.Leads() }); !found {
		plane.Lead()
	}

	b.update(func(v *view) { v.plane = plane })
	w.election.Unlock()

	return plane.Converge(ctx, controlplane.Options{
		Place: v.place(), Programs: w.programs, Cluster: cfg.Cluster(), Install: provisioner.Install,
		Address: netip.AddrPortFrom(v.address.Addr(), cfg.apiServerPort()),
	})
}

func (b *boot) stopControlPlane() {
	if plane := b.view().plane; plane != nil {
		plane.Stop()
		b.update(func(v *view) { v.plane = nil })
	}
}

func (b *boot) convergeKubelet(ctx context.Context, cfg *configuration) error {
	v, w := b.view(), b.node.network

	if cfg == nil || w.programs == nil || b.node.options.NoImages || v.dataDir == "" || cfg.Machine().Kubelet().SkipNodeRegistration() || !v.address.Addr().IsLoopback() {
		b.stopKubelet()

		return nil
	}

	if err := errors.Join(controlplane.Pull(cfg.Machine().Kubelet().Image()), checkKubeletArgs(cfg)); err != nil {
		b.stopKubelet()

		return err
	}

	identity := b.identity(v, cfg)
	if v.kubelet != nil && reflect.DeepEqual(v.kubelet.Identity(), identity) {
		return nil
	}

	server, found := w.findPeer(cfg, func(p view) bool { return p.plane != nil && p.plane.Ready() })
	if !found {
		return nil
	}

	access, err := controlplane.ClientConfig(server.config.Cluster(), w.apiServerOf(cfg))
	if err != nil {
		return err
	}

	client, err := kubernetes.NewForConfig(access)
	if err != nil {
		return err
	}

	custom, err := dynamic.NewForConfig(access)
	if err != nil {
		return err
	}

	driver, err := csidriver.Connect(csidriver.NewNodeServer(identity.Name, b.blocks))
	if err != nil {
		return err
	}

	b.stopKubelet()

	k := kubelet.Start(ctx, kubelet.Options{
		Identity: identity, Client: client, Logger: b.log, StaticPods: b.staticPods, Driver: driver, Machines: b.node.network.size(),
		Programs: provisioner.Programs(provisioner.Options{
			Client: client, Dynamic: custom, Logger: b.log, NewDriver: func() *grpc.Server { return w.newDriver(cfg) },
		}),
	})

	b.update(func(v *view) { v.kubelet = k })

	return nil
}

// checkKubeletArgs stands for a kubelet's refusal of a flag that it does not know.
func checkKubeletArgs(cfg *configuration) error {
	if _, found := cfg.Machine().Kubelet().ExtraArgs()["no-such-flag"]; found {
		return errors.New("kubelet: unknown flag: --no-such-flag")
	}

	return nil
}

// apiServerOf dials no name from a configuration, but goes straight to a machine whose API server is up.
func (w *Network) apiServerOf(cfg *configuration) controlplane.Dialer {
	return func(ctx context.Context) (net.Conn, error) {
		server, found := w.findPeer(cfg, func(p view) bool { return p.plane != nil && p.plane.Runs(k8s.APIServerID) })
		if !found {
			return nil, syscall.ECONNREFUSED
		}

		return new(net.Dialer).DialContext(ctx, "tcp", server.plane.Address().String())
	}
}

func (b *boot) stopKubelet() {
	if k := b.view().kubelet; k != nil {
		k.Stop()
		b.update(func(v *view) { v.kubelet = nil })
	}
}

func (b *boot) identity(v view, cfg *configuration) kubelet.Identity {
	name := cfg.nodename(v.hostname)
	id := kubelet.Identity{
		Name: name, SystemUUID: b.node.options.UUID, BootID: b.id,
		Version: controlplane.Tag(cfg.Machine().Kubelet().Image()), Address: v.address.Addr().String(), OSImage: "Talos (" + b.versionTag() + ")",
		Labels:      map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"},
		Annotations: cfg.Machine().NodeAnnotations(),
	}

	maps.Copy(id.Labels, cfg.Machine().NodeLabels())

	if b.blocks.HasPool() {
		id.Labels[provisioner.PoolLabel] = "true"
	}

	if cfg.controlPlane() {
		id.Labels[kubelet.ControlPlaneRole] = ""

		if !cfg.Cluster().ScheduleOnControlPlanes() {
			id.Taints = append(id.Taints, corev1.Taint{Key: kubelet.ControlPlaneRole, Effect: corev1.TaintEffectNoSchedule})
		}
	}

	taints := cfg.Machine().NodeTaints()

	for _, key := range slices.Sorted(maps.Keys(taints)) {
		value, effect, found := strings.Cut(taints[key], ":")
		if !found {
			value, effect = "", value
		}

		id.Taints = append(id.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
	}

	return id
}
