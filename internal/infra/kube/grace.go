package kube

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// LongestGrace returns the longest time that any of some pods, each given as namespace/name, may take to stop.
func (c *Cluster) LongestGrace(ctx context.Context, pods []string) (time.Duration, error) {
	var (
		mu      sync.Mutex
		longest int64
	)

	err := each(slices.Compact(slices.Sorted(slices.Values(pods))), func(id string) error {
		namespace, name, _ := strings.Cut(id, "/")

		var pod corev1.Pod

		err := c.call(ctx, "reading pod "+id, func(ctx context.Context) error {
			return ignore(c.typed.core.Get().Namespace(namespace).Resource("pods").Name(name).Do(ctx).Into(&pod), apierrors.IsNotFound)
		})

		mu.Lock()
		defer mu.Unlock()

		for _, seconds := range []*int64{pod.Spec.TerminationGracePeriodSeconds, pod.DeletionGracePeriodSeconds} {
			if seconds != nil {
				longest = max(longest, *seconds)
			}
		}

		return err
	})

	return time.Duration(min(longest, int64(foreverGrace/time.Second))) * time.Second, err
}

// foreverGrace stands for any longer period, which a Duration might not hold.
const foreverGrace = 365 * 24 * time.Hour
