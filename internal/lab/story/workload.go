package story

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// VolumeSize is the size of each of the database's volumes.
const VolumeSize = 100 << 20

// Connect returns a client for the cluster of a kubeconfig.
func Connect(kubeconfig []byte) (*kubernetes.Clientset, error) {
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return nil, err
	}

	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}

	return kubernetes.NewForConfig(config)
}

// Claim returns a claim on the default StorageClass.
func Claim(name string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{
				Requests: corev1.ResourceList{corev1.ResourceStorage: *resource.NewQuantity(VolumeSize, resource.BinarySI)},
			},
		},
	}
}

// RunDatabase starts a StatefulSet named db with a volume for each replica, spread over the nodes, and returns when
// all of its pods run.
func RunDatabase(ctx context.Context, kube kubernetes.Interface, replicas int32) error {
	labels := map[string]string{"app": "db"}
	selector := &metav1.LabelSelector{MatchLabels: labels}
	sets := kube.AppsV1().StatefulSets(metav1.NamespaceDefault)

	_, err := sets.Create(ctx, &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Name: "db"},
		Spec: appsv1.StatefulSetSpec{
			Replicas: &replicas, Selector: selector, PodManagementPolicy: appsv1.ParallelPodManagement,
			VolumeClaimTemplates: []corev1.PersistentVolumeClaim{*Claim("data")},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec: corev1.PodSpec{
					Containers: []corev1.Container{{Name: "db", Image: "db", VolumeMounts: []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}}},
					TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{
						MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: selector,
						NodeTaintsPolicy: new(corev1.NodeInclusionPolicyHonor),
					}},
				},
			},
		},
	}, metav1.CreateOptions{})
	if err == nil {
		err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 2*time.Minute, false, func(ctx context.Context) (bool, error) {
			set, err := sets.Get(ctx, "db", metav1.GetOptions{})

			return err == nil && set.Status.ReadyReplicas == replicas, err
		})
	}

	if err != nil {
		return fmt.Errorf("running the database: %w", err)
	}

	return nil
}
