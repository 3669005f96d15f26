package kube

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/siderolabs/gen/xslices"
	"google.golang.org/protobuf/types/known/durationpb"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"cleanslate.dev/cleanslate/api/pb"
)

// Once something has come back, an empty cluster proves little until it has stayed so for this long.
const quietAfterReturn = 10 * time.Second

// Release describes the release of volumes.
type Release struct {
	Policy *pb.StoragePolicy
	// Grace returns the grace period that is declared for the pods of a machine, or nil.
	Grace func(machine string) *durationpb.Duration
	// Record is called with each volume before its claim is deleted, and with all else that the report should have.
	Record  func(volumes []*pb.Volume, notes []string) error
	Waiting Waiting
	// Machine limits it to the volumes that are pinned to one machine. Then no workload is deleted.
	Machine string
	// GivenUp is as in Rules.
	GivenUp map[string]bool
}

type releaser struct {
	Release
	*deleter

	owners *owners
	rules  Rules
	// probed is when a stuck object was last probed, and stuck is what that found.
	probed   time.Time
	stuck    error
	webhooks *webhookJudge
	jobs     []object
	patched  map[types.UID]bool
	notes    map[string]bool
	prepared bool
}

// Release returns when the volumes that are to go have been removed by their provisioners.
func (c *Cluster) Release(ctx context.Context, release Release) error {
	system, err := c.system(ctx, release.Policy.Namespaces)
	if err != nil {
		return err
	}

	r := &releaser{
		Release: release, deleter: c.deleter(), owners: c.owners(),
		rules:  Rules{System: system, Machine: release.Machine, Policy: release.Policy.Volumes, GivenUp: release.GivenUp},
		probed: c.Clock.Now(), webhooks: c.webhookJudge(release.Policy.RemoveDeadWebhooks && release.Machine == ""), patched: map[types.UID]bool{}, notes: map[string]bool{},
	}

	return c.until(ctx, func(view View) (bool, error) { return r.round(ctx, view) })
}

func (r *releaser) round(ctx context.Context, view View) (bool, error) {
	r.rules.Now = r.cluster.Clock.Now()
	work := Plan(view, r.rules)

	if err := r.Record(work.Assessed, slices.Concat(r.webhooks.removed, r.returns, slices.Sorted(maps.Keys(r.notes)))); err != nil {
		return false, err
	}

	waitsFor := work.WaitsFor()
	if waitsFor == "" && r.cluster.Clock.Since(r.lastReturn) > quietAfterReturn {
		return true, nil
	}

	waitsFor = cmp.Or(waitsFor, "nothing to come back any more")
	refusal := firstRefusal(r.do(ctx, view, work), r.probe(ctx, work))

	return false, r.Waiting.tell(ctx, waitsFor+r.comebacks(), r.webhooks.judge(ctx, refusal))
}

// do sends the deletes of one round: owners from the top down, then pods, then claims. Kubernetes itself holds a claim
// until its pods have stopped. A refusal holds back only what depends on it.
func (r *releaser) do(ctx context.Context, view View, work Work) error {
	if err := r.prepare(ctx); err != nil {
		return err
	}

	machines := machinesByNode(view.Nodes)
	remove := func(o object) error { return r.delete(ctx, o, metav1.DeletePropagationBackground, nil) }

	// A snapshot's content that is still set to Retain would go, and leave the snapshot.
	volumesErr, snapshotsErr := r.unretain(ctx, work)
	if snapshotsErr == nil {
		snapshotsErr = each(snapshotsOf(work), remove)
	}

	objects := slices.Concat(r.jobs, xslices.Map(work.Consumers, podObject), xslices.Map(work.Claims, claimObject))

	var ownersErr error

	if r.Machine == "" {
		objects, ownersErr = r.stopOwners(ctx, objects, work.Needed)
	}

	only := func(resource schema.GroupVersionResource) []object {
		return xslices.Filter(objects, func(o object) bool { return o.resource == resource })
	}

	return firstRefusal(volumesErr, snapshotsErr, ownersErr, each(only(cronJobResource), remove),
		each(only(podResource), func(o object) error {
			pod, _ := o.Object.(*corev1.Pod)

			return r.delete(ctx, o, metav1.DeletePropagationBackground, r.Grace(machines[pod.Spec.NodeName]))
		}),
		each(only(claimResource), remove),
	)
}

// snapshotsOf returns the snapshots, and after them the contents that no snapshot's deletion has removed. Their driver
// holds those with a finalizer, so unlike a volume they can be deleted directly.
func snapshotsOf(work Work) []object {
	if len(work.Snapshots) > 0 {
		return xslices.Map(work.Snapshots, func(s *unstructured.Unstructured) object { return object{s, snapshotResource, "VolumeSnapshot"} })
	}

	return xslices.Map(work.Contents, func(c *unstructured.Unstructured) object { return object{c, contentResource, "VolumeSnapshotContent"} })
}

// prepare finds what would bring claims back although it owns none now.
func (r *releaser) prepare(ctx context.Context) error {
	if r.prepared || r.Machine != "" {
		return nil
	}

	suspended, err := r.cluster.suspendGitOps(ctx)
	for _, note := range suspended {
		r.notes[note] = true
	}

	if err == nil {
		r.jobs, err = r.cluster.cronJobs(ctx)
	}

	r.prepared = err == nil

	return err
}

// stopOwners returns the objects whose owners have all been deleted.
func (r *releaser) stopOwners(ctx context.Context, objects []object, needed []*corev1.Pod) ([]object, error) {
	objects = slices.DeleteFunc(objects, func(o object) bool { return o.GetDeletionTimestamp() != nil })
	if len(objects) == 0 {
		return nil, nil
	}

	chains, err := r.owners.stoppable(ctx, objects, needed)
	if err != nil {
		return nil, err
	}

	// A pod that owns its ephemeral claim is deleted as a pod, with its grace period.
	refusals := r.deleteChains(ctx, chains, metav1.DeletePropagationBackground, func(o object) bool { return o.resource != podResource })

	var free []object

	for i, o := range objects {
		if refusals[i] != nil {
			continue
		}

		if top := append(chains[i], o)[0]; top.resource != claimResource {
			r.notes["deleted "+top.String()] = true
		}

		free = append(free, o)
	}

	return free, firstRefusal(refusals...)
}

// unretain switches volumes and snapshots from Retain to Delete.
func (r *releaser) unretain(ctx context.Context, work Work) (volumesErr, snapshotsErr error) {
	patch := func(o object, field string) (err error) {
		if !r.patched[o.GetUID()] {
			err = r.cluster.patch(ctx, o, fmt.Sprintf(`"spec":{%q:"Delete"}`, field), false)
			r.patched[o.GetUID()] = err == nil
		}

		return err
	}

	for _, volume := range work.Volumes {
		if volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete && volumesErr == nil {
			volumesErr = patch(object{volume, volumeResource, "PersistentVolume"}, "persistentVolumeReclaimPolicy")
		}
	}

	for _, content := range xslices.Filter(work.Contents, isRetained) {
		if snapshotsErr == nil {
			snapshotsErr = patch(object{content, contentResource, "VolumeSnapshotContent"}, "deletionPolicy")
		}
	}

	return volumesErr, snapshotsErr
}

// patch merges some fields into an object, unless it has become another.
func (c *Cluster) patch(ctx context.Context, o object, fields string, dryRun bool) error {
	var options metav1.PatchOptions

	if dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}

	body := strings.TrimSuffix(fmt.Sprintf(`"metadata":{"uid":%q},%s`, o.GetUID(), fields), ",")

	return ignore(c.call(ctx, "changing "+o.String(), func(ctx context.Context) error {
		_, err := c.metadata.Resource(o.resource).Namespace(o.GetNamespace()).Patch(ctx, o.GetName(), types.MergePatchType, []byte("{"+body+"}"), options)

		return err
	}), apierrors.IsNotFound, apierrors.IsConflict)
}
