package kube

import (
	"context"
	"slices"

	"github.com/siderolabs/gen/xslices"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cleanslate.dev/cleanslate/api/pb"
)

// Survey is what a teardown would find in a cluster.
type Survey struct {
	Volumes []*pb.Volume
	// Workloads are the topmost owners of the claims to be deleted, and of what uses them.
	Workloads []string
	// UnmanagedNodes are the Nodes that are none of the machines.
	UnmanagedNodes []string
	// Roaming counts, by driver, the volumes that may have data on a machine without being pinned to it.
	Roaming map[string]int
	// Unmanaged are the pods on a machine that nothing starts again elsewhere.
	Unmanaged []string
}

// Survey only reads. With a machine, it is limited to the volumes that are pinned to that one.
func (c *Cluster) Survey(ctx context.Context, policy *pb.StoragePolicy, machine string, machines []string) (Survey, error) {
	view, err := c.List(ctx)
	if err != nil {
		return Survey{}, err
	}

	system, err := c.system(ctx, policy.Namespaces)
	if err != nil {
		return Survey{}, err
	}

	work := Plan(view, Rules{Now: c.Clock.Now(), System: system, Machine: machine, Policy: policy.Volumes})
	survey := Survey{Volumes: Tally(nil, work.Assessed)}

	if machine != "" {
		survey.Roaming = roaming(view)

		for _, pod := range running(view, NodesOf(view.Nodes, machine)) {
			if metav1.GetControllerOfNoCopy(pod) == nil {
				survey.Unmanaged = append(survey.Unmanaged, nameOf(pod))
			}
		}

		return survey, nil
	}

	survey.UnmanagedNodes = unmanagedNodes(view.Nodes, machines)
	objects := xslices.Map(slices.Concat(work.Consumers, work.LaterConsumers), podObject)

	if deletes(policy.Volumes) {
		jobs, err := c.cronJobs(ctx)
		if objects = append(objects, jobs...); err != nil {
			return survey, err
		}
	}

	objects = append(objects, xslices.Map(slices.Concat(work.Claims, work.LaterClaims), claimObject)...)
	chains, err := c.owners().stoppable(ctx, objects, xslices.Filter(work.Needed, func(pod *corev1.Pod) bool { return system.rankOf(pod) == rankDriver }))

	for i, chain := range chains {
		if top := append(chain, objects[i])[0]; top.resource != claimResource {
			survey.Workloads = append(survey.Workloads, top.String())
		}
	}

	slices.Sort(survey.Workloads)
	survey.Workloads = slices.Compact(survey.Workloads)

	return survey, err
}

// Volumes returns the volumes and snapshots as a Survey has them.
func (c *Cluster) Volumes(ctx context.Context, policy *pb.StoragePolicy, machine string) ([]*pb.Volume, error) {
	view, err := c.List(ctx)

	return Plan(view, Rules{Now: c.Clock.Now(), System: NewSystem(policy.Namespaces...), Machine: machine, Policy: policy.Volumes}).Assessed, err
}
