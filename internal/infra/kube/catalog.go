package kube

import (
	"context"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// catalog finds where kinds are served. It asks only about the API versions that it meets, so another that is down
// holds nothing up.
type catalog struct {
	cluster *Cluster
	apis    map[string]func() (*metav1.APIResourceList, error)
	mu      sync.Mutex
}

func (c *Cluster) catalog() *catalog {
	return &catalog{cluster: c, apis: map[string]func() (*metav1.APIResourceList, error){}}
}

// find fails with NotFound for a kind that is not served.
func (c *catalog) find(ctx context.Context, apiVersion, kind string) (resource schema.GroupVersionResource, namespaced bool, err error) {
	version, err := schema.ParseGroupVersion(apiVersion)
	if err != nil {
		return resource, false, err
	}

	api, err := once(&c.mu, c.apis, apiVersion, func() (*metav1.APIResourceList, error) {
		root, list := "/apis", &metav1.APIResourceList{}
		if version.Group == "" {
			root = "/api"
		}

		return list, c.cluster.typed.discover(ctx, list, root, version.String())
	})
	if err = ignore(err, apierrors.IsNotFound); err != nil {
		return resource, false, err
	}

	i := slices.IndexFunc(api.APIResources, func(r metav1.APIResource) bool { return r.Kind == kind && !strings.Contains(r.Name, "/") })
	if i < 0 {
		return resource, false, apierrors.NewNotFound(schema.GroupResource{Resource: "the kind"}, apiVersion+" "+kind)
	}

	return version.WithResource(api.APIResources[i].Name), api.APIResources[i].Namespaced, nil
}
