package node

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"cleanslate.dev/cleanslate/internal/lab/blocks"
	"cleanslate.dev/cleanslate/internal/lab/controlplane"
	"cleanslate.dev/cleanslate/internal/lab/kubelet"
	"cleanslate.dev/cleanslate/internal/lab/provisioner"
)

func (b *boot) convergeControlPlane(ctx context.Context, cfg *configuration) error {
	v, programs := b.view(), b.node.network.programs

	if programs == nil || !cfg.controlPlane() || !v.etcd.Founder || !v.address.Addr().IsLoopback() {
		b.stopControlPlane()

		return nil
	}

	address := netip.AddrPortFrom(v.address.Addr(), cfg.apiServerPort())
	if v.plane != nil && v.plane.Address() == address {
		return nil
	}

	b.stopControlPlane()

	plane, err := controlplane.Start(ctx, controlplane.Options{
		Programs: *programs, Cluster: cfg.Cluster(), Address: address,
		Dir: filepath.Join(v.dataDir, "kubernetes"), LogDir: filepath.Join(b.node.options.Dir, "logs"),
		Install: provisioner.Install, Logger: b.log,
	})

	b.update(func(v *view) { v.plane = plane })

	return err
}

func (b *boot) stopControlPlane() {
	if plane := b.view().plane; plane != nil {
		plane.Stop()
		b.update(func(v *view) { v.plane = nil })
	}
}

func (b *boot) convergeKubelet(ctx context.Context, cfg *configuration) {
	v := b.view()

	if cfg == nil || b.node.network.programs == nil || b.node.options.NoImages || v.dataDir == "" || cfg.Machine().Kubelet().SkipNodeRegistration() || !v.address.Addr().IsLoopback() {
		b.stopKubelet()

		return
	}

	// The lab dials no name from a configuration, so the kubelet goes straight to the machine with the API server.
	server, found := b.node.network.findPeer(cfg, func(p view) bool { return p.plane != nil && p.plane.Ready() })
	identity := b.identity(v, cfg)

	if !found || (v.kubelet != nil && v.apiServer == server.plane.Address() && reflect.DeepEqual(v.kubelet.Identity(), identity)) {
		return
	}

	b.stopKubelet()

	client := server.plane.Client()
	k := kubelet.Start(ctx, kubelet.Options{
		Identity: identity, Client: client, Logger: b.log,
		Mount: func(volume *corev1.PersistentVolume) (func(), error) { return provisioner.Mount(b.blocks, volume) },
		Programs: map[string]func(context.Context){
			provisioner.Image: func(ctx context.Context) { provisioner.Run(ctx, client, b.node.network.disksOf(cfg)) },
		},
	})

	b.update(func(v *view) { v.kubelet, v.apiServer = k, server.plane.Address() })
}

func (b *boot) stopKubelet() {
	if k := b.view().kubelet; k != nil {
		k.Stop()
		b.update(func(v *view) { v.kubelet = nil })
	}
}

func (w *Network) disksOf(cfg *configuration) provisioner.Nodes {
	return func(name string) (*blocks.Layer, error) {
		peer, found := w.findPeer(cfg, func(p view) bool { return p.kubelet != nil && p.kubelet.Identity().Name == name })
		if !found {
			return nil, fmt.Errorf("node %q is out of reach, or its kubelet has stopped", name)
		}

		return peer.boot.blocks, nil
	}
}

func (b *boot) identity(v view, cfg *configuration) kubelet.Identity {
	name := cfg.nodename(v.hostname)
	id := kubelet.Identity{
		Name: name, SystemUUID: b.node.options.UUID, BootID: b.id,
		Address: v.address.Addr().String(), OSImage: "Talos (" + b.versionTag() + ")",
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
