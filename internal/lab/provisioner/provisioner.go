// Package provisioner serves a cluster's default StorageClass from the machines' pool disks.
package provisioner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/sig-storage-lib-external-provisioner/v13/controller"

	"cleanslate.dev/cleanslate/internal/lab/blocks"
	"cleanslate.dev/cleanslate/internal/lab/lvm"
)

const nodeAttribute = "node"

// Nodes finds the disks of a Node. It fails unless that Node's kubelet runs, as a storage agent there would.
type Nodes func(name string) (*blocks.Layer, error)

// Run provisions and deletes volumes until ctx ends.
func Run(ctx context.Context, client kubernetes.Interface, nodes Nodes) {
	ctx = logr.NewContext(ctx, logr.Discard())

	controller.NewProvisionController(ctx, client, Driver, provisioner{nodes},
		controller.LeaderElection(false),
		controller.AddFinalizer(true),
		controller.FailedProvisionThreshold(0),
		controller.FailedDeleteThreshold(0),
		controller.RateLimiter(workqueue.NewTypedItemExponentialFailureRateLimiter[string](100*time.Millisecond, 2*time.Second)),
	).Run(ctx)
}

// Mount holds a volume on a machine's disks. Volumes of other drivers hold nothing.
func Mount(disks *blocks.Layer, volume *corev1.PersistentVolume) (unmount func(), err error) {
	if source := volume.Spec.CSI; source != nil && source.Driver == Driver {
		return disks.MountVolume(source.VolumeHandle)
	}

	return func() {}, nil
}

type provisioner struct {
	nodes Nodes
}

func (p provisioner) SupportsBlock(context.Context) bool { return true }

// disks checks ctx because the library's workers can outlast Run, and nothing may be written after the pod has stopped.
func (p provisioner) disks(ctx context.Context, node string) (*blocks.Layer, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}

	return p.nodes(node)
}

func (p provisioner) Provision(ctx context.Context, options controller.ProvisionOptions) (*corev1.PersistentVolume, controller.ProvisioningState, error) {
	disks, err := p.disks(ctx, options.SelectedNodeName)
	if err == nil {
		err = disks.CreateVolume(options.PVName, uint64(options.PVC.Spec.Resources.Requests.Storage().Value()))
	}

	switch {
	case errors.Is(err, lvm.ErrNoSpace):
		return nil, controller.ProvisioningReschedule, fmt.Errorf("node %s: %w", options.SelectedNodeName, err)
	case err != nil:
		return nil, controller.ProvisioningFinished, err
	default:
		return volumeFor(options), controller.ProvisioningFinished, nil
	}
}

func (p provisioner) Delete(ctx context.Context, volume *corev1.PersistentVolume) error {
	source := volume.Spec.CSI
	if source == nil {
		return &controller.IgnoredError{Reason: "it is not a CSI volume"}
	}

	disks, err := p.disks(ctx, source.VolumeAttributes[nodeAttribute])
	if err != nil {
		return err
	}

	return disks.DeleteVolume(source.VolumeHandle)
}

func volumeFor(options controller.ProvisionOptions) *corev1.PersistentVolume {
	claim, node := options.PVC.Spec, options.SelectedNodeName

	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: options.PVName},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:                      corev1.ResourceList{corev1.ResourceStorage: *claim.Resources.Requests.Storage()},
			AccessModes:                   claim.AccessModes,
			VolumeMode:                    claim.VolumeMode,
			PersistentVolumeReclaimPolicy: *options.StorageClass.ReclaimPolicy,
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{
				Driver: Driver, VolumeHandle: options.PVName, VolumeAttributes: map[string]string{nodeAttribute: node},
			}},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
			}}}},
		},
	}
}
