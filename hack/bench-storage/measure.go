package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/siderolabs/gen/xslices"
	"google.golang.org/protobuf/types/known/durationpb"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/metrics"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/infra/kube"
)

// contender is a way to release the claims, of which there are so many.
type contender func(ctx context.Context, claims int) error

type result struct {
	took time.Duration
	// calls are this process's, so a script's are not among them.
	calls int64
}

// requests counts each HTTP request of client-go, watches and retries included, without a proxy to slow them.
type requests struct{ atomic.Int64 }

func (r *requests) Increment(context.Context, string, string, string) { r.Add(1) }

var sent requests

func init() { metrics.Register(metrics.RegisterOpts{RequestResult: &sent}) }

func (b *bench) measure(ctx context.Context, workloads int, release contender) (result, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()

	if err := b.fill(ctx, workloads); err != nil {
		return result{}, fmt.Errorf("starting the workloads: %w", err)
	}

	began, before := time.Now(), sent.Load()

	if err := release(ctx, workloads*claimsEach); err != nil {
		return result{}, err
	}

	r := result{took: time.Since(began), calls: sent.Load() - before}

	return r, b.checkEmpty(ctx)
}

// byCleanslate does what the StorageFinalizer controller does for `volumes: delete`, but keeps its tally in memory.
func (b *bench) byCleanslate(ctx context.Context, claims int) error {
	kubeconfig, err := clientcmd.LoadFromFile(b.kubeconfig)
	if err != nil {
		return err
	}

	cluster, err := kube.Connect(kubeconfig)
	if err != nil {
		return err
	}

	defer cluster.Close()

	var (
		tally    []*pb.Volume
		waitsFor string
	)

	err = cluster.Release(ctx, kube.Release{
		Policy: &pb.StoragePolicy{Volumes: pb.VolumePolicy_VOLUME_POLICY_DELETE},
		Grace:  func(string) *durationpb.Duration { return nil },
		Record: func(volumes []*pb.Volume, _ []string) error {
			tally = kube.Tally(tally, volumes)

			return nil
		},
		Waiting: func(what string, _ *kube.DeadWebhookError) error {
			waitsFor = what

			return nil
		},
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", cmp.Or(waitsFor, "the release to start"), err)
	}

	if deleted := xslices.Filter(tally, func(v *pb.Volume) bool { return v.Fate == pb.VolumeFate_VOLUME_FATE_DELETED }); len(deleted) != claims {
		return fmt.Errorf("the release reports %d volumes as deleted, and not %d", len(deleted), claims)
	}

	return nil
}

// byKubectl uses neither the user's kubectl settings nor their cache.
func (b *bench) byKubectl(ctx context.Context, _ int) error {
	cmd := exec.CommandContext(ctx, "sh", here+"release.sh", b.kubeconfig)
	cmd.Env = append(os.Environ(), "KUBERC=off", "KUBECACHEDIR="+filepath.Join(filepath.Dir(b.kubeconfig), "kubectl"))
	cmd.WaitDelay = time.Second

	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("release.sh: %w\n%s", err, out)
	}

	return nil
}
