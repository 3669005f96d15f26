// Package kubelet stands in for a machine's kubelet. It keeps a Node alive and takes pods through their
// life cycle, but runs no containers.
package kubelet

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"cleanslate.dev/cleanslate/internal/lab/csidriver"
)

const retryInterval = 250 * time.Millisecond

// Identity is what a kubelet says of its Node.
type Identity struct {
	Name, SystemUUID, BootID, Address, OSImage, Version string
	Labels, Annotations                                 map[string]string
	Taints                                              []corev1.Taint
}

// Options describe a kubelet.
type Options struct {
	Identity Identity
	Client   kubernetes.Interface
	// Driver has the Node service of the lab's CSI driver. Stop closes it.
	Driver *csidriver.Conn
	// StaticPods returns the pods that the machine runs by itself.
	StaticPods func(context.Context) []StaticPod
	// Programs, by image name, run for as long as a pod with that image does.
	Programs map[string]func(context.Context)
	Logger   *zap.Logger
	// Machines is how many the lab has.
	Machines int
}

// Kubelet is a running stand-in.
type Kubelet struct {
	options    Options
	registered atomic.Bool
	cancel     context.CancelFunc
	loops      sync.WaitGroup
	// mountsChanged holds a token while the Node's status may lack a change of the mounts.
	mountsChanged chan struct{}

	mu      sync.Mutex
	running map[types.UID]*sandbox
	// mounts counts the pods that have each volume.
	mounts map[corev1.UniqueVolumeName]int
	// logs is by namespace/name, and outlasts a pod's containers.
	logs map[string]string
	port int32
	// mirrored is what the API server was last told of each static pod. Only that loop uses it.
	mirrored map[string]StaticPod
}

// Start runs a kubelet until Stop. Its pods go on running while the API server is away.
func Start(ctx context.Context, options Options) *Kubelet {
	k := &Kubelet{
		options: options, running: map[types.UID]*sandbox{}, logs: map[string]string{}, mirrored: map[string]StaticPod{},
		mounts: map[corev1.UniqueVolumeName]int{}, mountsChanged: make(chan struct{}, 1),
	}
	ctx, k.cancel = context.WithCancel(ctx)

	if err := k.serveLogs(ctx); err != nil {
		options.Logger.Warn("the kubelet serves no logs", zap.Error(err))
	}

	for _, loop := range []func(context.Context) error{k.keepNode, k.watchPods, k.mirrorStaticPods, k.reportVolumes} {
		k.loops.Go(func() {
			wait.UntilWithContext(ctx, func(ctx context.Context) {
				if err := loop(ctx); err != nil && ctx.Err() == nil {
					options.Logger.Debug("kubelet retries", zap.Error(err))
				}
			}, retryInterval)
		})
	}

	return k
}

// Stop ends the heartbeats and all pods, and tells the API server nothing.
func (k *Kubelet) Stop() {
	k.cancel()
	k.loops.Wait()

	for _, pod := range k.Pods() {
		k.stopPod(pod.UID)
	}

	_ = k.options.Driver.Close() // it fails only if it is closed already
}

// Identity returns what the kubelet was started with.
func (k *Kubelet) Identity() Identity { return k.options.Identity }

// Registered reports whether the Node has been reported ready.
func (k *Kubelet) Registered() bool { return k.registered.Load() }

// Pods returns the pods that run.
func (k *Kubelet) Pods() []*corev1.Pod {
	k.mu.Lock()
	defer k.mu.Unlock()

	pods := make([]*corev1.Pod, 0, len(k.running))
	for _, uid := range slices.Sorted(maps.Keys(k.running)) {
		pods = append(pods, k.running[uid].pod)
	}

	return pods
}
