package kube

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// fenceMark has the keys of the taints that we added, so that none of anybody else's is lifted.
const fenceMark = "cleanslate.dev/fenced"

// With the second, Kubernetes deletes the pods of a Node that is not ready, and detaches their volumes, without its kubelet.
var fenceTaints = []corev1.Taint{
	{Key: "node.cloudprovider.kubernetes.io/shutdown", Effect: corev1.TaintEffectNoSchedule},
	{Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: corev1.TaintEffectNoExecute},
}

// Fence taints the Nodes of a machine that is known to be off.
func (c *Cluster) Fence(ctx context.Context, machine string) error {
	return c.changeNodes(ctx, machine, func(node *corev1.Node) bool {
		before := len(node.Spec.Taints)

		for _, taint := range fenceTaints {
			if !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }) {
				node.Spec.Taints = append(node.Spec.Taints, taint)
				metav1.SetMetaDataAnnotation(&node.ObjectMeta, fenceMark, strings.TrimSpace(node.Annotations[fenceMark]+" "+taint.Key))
			}
		}

		return len(node.Spec.Taints) > before
	})
}

// Unfence undoes Fence.
func (c *Cluster) Unfence(ctx context.Context, machine string) error {
	return c.changeNodes(ctx, machine, func(node *corev1.Node) bool {
		ours := strings.Fields(node.Annotations[fenceMark])
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return slices.Contains(ours, t.Key) })

		delete(node.Annotations, fenceMark)

		return len(ours) > 0
	})
}

// changeNodes fails if a Node has changed since it was read, since its taints are written as one list.
func (c *Cluster) changeNodes(ctx context.Context, machine string, change func(*corev1.Node) bool) error {
	nodes, err := c.Nodes(ctx, machine)
	if err != nil {
		return err
	}

	return each(nodes, func(node *corev1.Node) error {
		if !change(node) {
			return nil
		}

		return c.call(ctx, "changing Node "+node.Name, func(ctx context.Context) error {
			return ignore(c.typed.core.Put().Resource("nodes").Name(node.Name).Body(node).Do(ctx).Error(), apierrors.IsNotFound)
		})
	})
}
