package kube

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A parent that was not yet suspended can undo the suspension of its child, so it is repeated until nothing changes.
const maxSuspendPasses = 5

// reconciler is a kind of object that has a GitOps tool put things back.
type reconciler struct {
	running  func(*unstructured.Unstructured) bool
	group    string
	resource string
	kind     string
	// suspend is the fields that stop it.
	suspend string
}

func syncsItself(path ...string) func(*unstructured.Unstructured) bool {
	return func(o *unstructured.Unstructured) bool {
		_, automated, _ := unstructured.NestedMap(o.Object, append(path, "syncPolicy", "automated")...)

		return automated
	}
}

func notSuspended(o *unstructured.Unstructured) bool {
	suspended, _, _ := unstructured.NestedBool(o.Object, "spec", "suspend")

	return !suspended
}

// An ApplicationSet rewrites its Applications, so it comes before them.
var reconcilers = []reconciler{
	{syncsItself("spec", "template", "spec"), "argoproj.io", "applicationsets", "ApplicationSet", `"spec":{"template":{"spec":{"syncPolicy":{"automated":null}}}}`},
	{syncsItself("spec"), "argoproj.io", "applications", "Application", `"spec":{"syncPolicy":{"automated":null}}`},
	{notSuspended, "kustomize.toolkit.fluxcd.io", "kustomizations", "Kustomization", `"spec":{"suspend":true}`},
	{notSuspended, "helm.toolkit.fluxcd.io", "helmreleases", "HelmRelease", `"spec":{"suspend":true}`},
}

// suspendGitOps keeps Argo CD and Flux from applying anything again, and words what it suspended. It deletes none of
// their objects, since that would have them delete all that they manage, the storage system included.
func (c *Cluster) suspendGitOps(ctx context.Context) ([]string, error) {
	var (
		groups metav1.APIGroupList
		notes  []string
	)

	err := c.call(ctx, "listing API groups", func(ctx context.Context) error {
		return c.typed.discover(ctx, &groups, "/apis")
	})

	for pass, changed := 0, true; err == nil && changed && pass < maxSuspendPasses; pass++ {
		changed = false

		for _, r := range reconcilers {
			i := slices.IndexFunc(groups.Groups, func(g metav1.APIGroup) bool { return g.Name == r.group })
			if i < 0 || err != nil {
				continue
			}

			var running []object

			if running, err = c.running(ctx, r, groups.Groups[i].PreferredVersion.Version); err == nil {
				err = each(running, func(o object) error { return c.patch(ctx, o, r.suspend, false) })
			}

			for _, o := range running {
				if changed = true; err == nil {
					notes = append(notes, "suspended "+o.String())
				}
			}
		}
	}

	return notes, err
}

func (c *Cluster) running(ctx context.Context, r reconciler, version string) ([]object, error) {
	var running []object

	resource := schema.GroupVersionResource{Group: r.group, Version: version, Resource: r.resource}
	items, err := c.listPages(ctx, c.customLister(resource).ListWithContext)

	for _, item := range items {
		if o, ok := item.(*unstructured.Unstructured); ok && r.running(o) {
			running = append(running, object{o, resource, r.kind})
		}
	}

	return running, ignore(err, apierrors.IsNotFound)
}
