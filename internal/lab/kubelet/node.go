package kubelet

import (
	"context"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// ControlPlaneRole is the key of the label, and of the taint, of a control plane's Node.
const ControlPlaneRole = "node-role.kubernetes.io/control-plane"

const (
	leaseSeconds = 40
	// A rollout waits for a heartbeat, so the nodes of a small lab send them twice as often as real ones.
	realHeartbeat, quickHeartbeat = 10 * time.Second, 5 * time.Second
	smallLab                      = 20
)

// keepNode registers the Node and renews its lease. Like a kubelet, it does not bring back a deleted Node.
func (k *Kubelet) keepNode(ctx context.Context) error {
	if !k.Registered() {
		if err := k.register(ctx); err != nil {
			return fmt.Errorf("register node: %w", err)
		}
	}

	pause := quickHeartbeat
	if k.options.Machines > smallLab {
		pause = realHeartbeat
	}

	lease, err := k.takeLease(ctx)

	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}

		// A heartbeat is one write, as a kubelet's is. Only after a lapse can the Node have been marked as not ready.
		if time.Since(lease.Spec.RenewTime.Time) > leaseSeconds*time.Second/2 {
			return nil
		}

		lease.Spec.RenewTime = new(metav1.NowMicro())
		lease, err = k.options.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Update(ctx, lease, metav1.UpdateOptions{})
	}

	return fmt.Errorf("heartbeat: %w", err)
}

func (k *Kubelet) register(ctx context.Context) error {
	id, nodes := k.options.Identity, k.options.Client.CoreV1().Nodes()

	node, err := nodes.Get(ctx, id.Name, metav1.GetOptions{})

	switch {
	case apierrors.IsNotFound(err):
		node, err = nodes.Create(ctx, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: id.Name, Labels: id.Labels, Annotations: id.annotations()},
			Spec:       corev1.NodeSpec{Taints: id.Taints},
			Status:     k.status(nil),
		}, metav1.CreateOptions{})
	case err == nil:
		id.adopt(node)
		node, err = nodes.Update(ctx, node, metav1.UpdateOptions{})
	}

	if err != nil {
		return err
	}

	node.Status = k.status(node.Status.VolumesAttached)

	if _, err = nodes.UpdateStatus(ctx, node, metav1.UpdateOptions{}); err == nil {
		err = k.registerDriver(ctx, node)
	}

	k.registered.Store(err == nil)

	return err
}

func (id Identity) annotations() map[string]string {
	return labels.Merge(id.Annotations, map[string]string{attachAnnotation: "true"})
}

// adopt brings a Node from an earlier boot up to date, and lifts a cordon that the machine itself set.
func (id Identity) adopt(node *corev1.Node) {
	node.Labels, node.Annotations = labels.Merge(node.Labels, id.Labels), labels.Merge(node.Annotations, id.annotations())

	if node.Annotations[cordonAnnotation] != "" {
		delete(node.Annotations, cordonAnnotation)

		node.Spec.Unschedulable = false
	}

	taints := slices.Clone(id.Taints)

	for _, taint := range node.Spec.Taints {
		if taint.Key != ControlPlaneRole && !slices.ContainsFunc(id.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }) {
			taints = append(taints, taint)
		}
	}

	node.Spec.Taints = taints
}

// takeLease also has the Node be ready.
func (k *Kubelet) takeLease(ctx context.Context) (*coordinationv1.Lease, error) {
	id, nodes := k.options.Identity, k.options.Client.CoreV1().Nodes()

	node, err := nodes.Get(ctx, id.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}

	if !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}) {
		node.Status = k.status(node.Status.VolumesAttached)

		if _, err = nodes.UpdateStatus(ctx, node, metav1.UpdateOptions{}); err != nil {
			return nil, err
		}
	}

	leases := k.options.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	spec := coordinationv1.LeaseSpec{HolderIdentity: &id.Name, LeaseDurationSeconds: new(int32(leaseSeconds)), RenewTime: new(metav1.NowMicro())}

	lease, err := leases.Get(ctx, id.Name, metav1.GetOptions{})

	switch {
	case apierrors.IsNotFound(err):
		owner := metav1.OwnerReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: id.Name, OwnerReferences: []metav1.OwnerReference{owner}}, Spec: spec}
		lease, err = leases.Create(ctx, lease, metav1.CreateOptions{})
	case err == nil:
		lease.Spec = spec
		lease, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	}

	return lease, err
}

// status is given the attached volumes, because kube-controller-manager writes those.
func (k *Kubelet) status(attached []corev1.AttachedVolume) corev1.NodeStatus {
	id, now := k.options.Identity, metav1.Now()
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse("8"),
		corev1.ResourceMemory:           resource.MustParse("32Gi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("100Gi"),
		corev1.ResourcePods:             resource.MustParse("110"),
	}

	return corev1.NodeStatus{
		Capacity: capacity, Allocatable: capacity, VolumesAttached: attached, VolumesInUse: k.volumesInUse(),
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: k.port}},
		Conditions: []corev1.NodeCondition{{
			Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", LastHeartbeatTime: now, LastTransitionTime: now,
		}},
		Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: id.Address}, {Type: corev1.NodeHostName, Address: id.Name}},
		NodeInfo:  corev1.NodeSystemInfo{SystemUUID: id.SystemUUID, BootID: id.BootID, OSImage: id.OSImage, KubeletVersion: id.Version, OperatingSystem: "linux", Architecture: "amd64"},
	}
}
