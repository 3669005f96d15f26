package kube

import (
	"context"
	"path"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
)

// rank says how late a claim goes, or how long a pod must run. Each rank waits until the volumes of those before it are gone.
type rank int

const (
	// rankOrdinary is all that has nothing to do with providing storage.
	rankOrdinary rank = iota
	// rankOwnDriver is a claim beside the driver that serves it, and so still needs all of that storage system.
	rankOwnDriver
	// rankSystem is what lies in a driver's namespace, such as its operator and its database, or serves a webhook.
	rankSystem
	// rankDriver is a driver's or provisioner's own pod.
	rankDriver
)

// System is what is known of the parts of a cluster that the removal of volumes depends on. It only grows, so that a
// driver is not forgotten while its pod restarts.
type System struct {
	// homes has the namespaces of each driver that a pod names.
	homes      map[string]map[string]bool
	namespaces map[string]bool
	backends   []backend
}

// backend is the pods behind a webhook's Service.
type backend struct {
	selector  labels.Selector
	namespace string
}

// NewSystem starts from the namespaces that are declared to be the storage system's.
func NewSystem(namespaces ...string) *System {
	s := &System{homes: map[string]map[string]bool{}, namespaces: map[string]bool{}}

	for _, namespace := range namespaces {
		s.namespaces[namespace] = true
	}

	return s
}

// system also looks up which pods serve webhooks.
func (c *Cluster) system(ctx context.Context, namespaces []string) (*System, error) {
	s := NewSystem(namespaces...)

	hooks, err := c.webhooks(ctx)
	seen := map[admissionv1.ServiceReference]bool{}

	for _, hook := range hooks {
		if hook.client.Service == nil || err != nil {
			continue
		}

		if ref := (admissionv1.ServiceReference{Namespace: hook.client.Service.Namespace, Name: hook.client.Service.Name}); !seen[ref] {
			seen[ref] = true

			err = c.call(ctx, "reading a webhook's Service", func(ctx context.Context) error {
				var service corev1.Service

				err := c.typed.core.Get().Namespace(ref.Namespace).Resource("services").Name(ref.Name).Do(ctx).Into(&service)
				if err == nil && len(service.Spec.Selector) > 0 {
					s.backends = append(s.backends, backend{selector: labels.SelectorFromSet(service.Spec.Selector), namespace: ref.Namespace})
				}

				return ignore(err, apierrors.IsNotFound)
			})
		}
	}

	return s, err
}

func ignore(err error, harmless ...func(error) bool) error {
	if slices.ContainsFunc(harmless, func(is func(error) bool) bool { return is(err) }) {
		return nil
	}

	return err
}

// learn notes where a view's drivers run.
func (s *System) learn(view View) {
	for _, volume := range view.Volumes {
		if driver := provisionerOf(volume); driver != "" && s.homes[driver] == nil {
			s.homes[driver] = map[string]bool{}
		}
	}

	for _, pod := range view.Pods {
		for driver, homes := range s.homes {
			if names(pod, driver) {
				homes[pod.Namespace], s.namespaces[pod.Namespace] = true, true
			}
		}

		if runsProvisioner(pod) {
			s.namespaces[pod.Namespace] = true
		}
	}
}

// names tells whether a pod is told a driver's name, as its provisioner and its node plugin are.
func names(pod *corev1.Pod, driver string) bool {
	has := func(text string) bool {
		return text == driver || strings.HasSuffix(text, "="+driver) || strings.Contains(text, "/plugins/"+driver)
	}

	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.HostPath != nil && has(v.HostPath.Path) }) ||
		slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
			return slices.ContainsFunc(c.Args, has) || slices.ContainsFunc(c.Command, has) ||
				slices.ContainsFunc(c.Env, func(e corev1.EnvVar) bool { return has(e.Value) })
		})
}

// runsProvisioner goes by the images' names, which CSI's sidecars and the older provisioners keep even in mirrors.
func runsProvisioner(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		image, _, _ := strings.Cut(path.Base(c.Image), ":")

		return strings.HasPrefix(image, "csi-") || strings.Contains(image, "provisioner") || strings.HasPrefix(image, "snapshot-controller")
	})
}

// served returns which drivers have a pod that runs. A provisioner that names none of them may be any one's.
func (s *System) served(pods []*corev1.Pod) map[string]bool {
	served := map[string]bool{}

	for _, pod := range pods {
		if pod.Status.Phase != corev1.PodRunning || s.rankOf(pod) != rankDriver {
			continue
		}

		anonymous := true

		for driver := range s.homes {
			if names(pod, driver) {
				served[driver], anonymous = true, false
			}
		}

		for driver, homes := range s.homes {
			served[driver] = served[driver] || (anonymous && (len(homes) == 0 || homes[pod.Namespace]))
		}
	}

	return served
}

func (s *System) rankOf(pod *corev1.Pod) rank {
	if s.namespaces[pod.Namespace] {
		for driver := range s.homes {
			if names(pod, driver) {
				return rankDriver
			}
		}

		if runsProvisioner(pod) {
			return rankDriver
		}

		return rankSystem
	}

	if slices.ContainsFunc(s.backends, func(b backend) bool {
		return b.namespace == pod.Namespace && b.selector.Matches(labels.Set(pod.Labels))
	}) {
		return rankSystem
	}

	return rankOrdinary
}

// place ranks a claim. It is circular if the very driver that would remove its volume needs it to run.
func (s *System) place(claim *corev1.PersistentVolumeClaim, driver string, users []*corev1.Pod) (r rank, circular bool) {
	if s.namespaces[claim.Namespace] {
		r = rankSystem
	}

	for _, pod := range users {
		r = max(r, s.rankOf(pod))
	}

	beside := s.homes[driver][claim.Namespace]

	if r == rankSystem && beside {
		return rankOwnDriver, false
	}

	return r, r == rankDriver && driver != "" && (beside || len(s.homes[driver]) == 0)
}
