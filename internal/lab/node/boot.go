package node

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cosi-project/runtime/pkg/state"
	"github.com/google/uuid"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/hardware"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	"go.uber.org/zap"

	"cleanslate.dev/cleanslate/internal/lab/apid"
	"cleanslate.dev/cleanslate/internal/lab/blocks"
	"cleanslate.dev/cleanslate/internal/lab/container"
	"cleanslate.dev/cleanslate/internal/lab/controlplane"
	"cleanslate.dev/cleanslate/internal/lab/drive"
	"cleanslate.dev/cleanslate/internal/lab/kubelet"
	"cleanslate.dev/cleanslate/internal/lab/resources"
)

var errNoBootLoader = errors.New("no disk has a boot loader")

// boot is a machine from one start to the following halt.
type boot struct {
	node    *Node
	log     *zap.Logger
	id      string
	ctx     context.Context // ends with the power
	cancel  context.CancelFunc
	state   state.State
	blocks  *blocks.Layer
	events  eventLog
	images  container.Images
	running Installation

	stopSupervisor func()
	woken          chan struct{}
	busyUntil      atomic.Pointer[time.Time]
	applying       sync.Mutex
	programs       sync.RWMutex // read-locked by each program that runs
	rollback       *time.Timer  // guarded by applying
	etcdData       sync.Mutex   // held while the machine gains or gives up its etcd membership

	hangs atomic.Bool
	// varIsShutDown is set once a container has been run that shuts EPHEMERAL's file system down.
	varIsShutDown atomic.Bool
	metaLock      sync.Mutex
	meta          map[uint8]string

	mu  sync.Mutex
	now view
}

// view is the part of a boot that changes. Readers work on a copy.
type view struct {
	boot     *boot
	config   *configuration
	address  netip.AddrPort
	hostname string
	// started is when the configured machine got its volumes, and dataDir stands for its EPHEMERAL.
	started time.Time
	dataDir string

	sequence       string
	cancelSequence context.CancelFunc
	down           bool // services have stopped

	// bootstrapped is set by a bootstrap that starts no etcd, for want of its image.
	bootstrapped bool

	api    *apid.Server
	apiKey apiKey
	etcd   etcdMember
	// etcdHost is the address that etcd was started at.
	etcdHost netip.Addr
	etcdLeft bool
	// published is the configuration that the resources of Kubernetes were made from.
	published *configuration
	plane     *controlplane.Plane
	kubelet   *kubelet.Kubelet
}

func (b *boot) view() view {
	b.mu.Lock()
	defer b.mu.Unlock()

	return b.now
}

func (b *boot) update(change func(*view)) {
	b.mu.Lock()
	defer b.mu.Unlock()

	change(&b.now)
}

func (b *boot) start(fromISO bool) error {
	options := b.node.options
	b.id, b.now.boot, b.woken = uuid.NewString(), b, make(chan struct{}, 1)
	b.stir()

	attached, err := b.node.bay.attach()
	if err != nil {
		return err
	}

	if b.state, err = resources.New(b.ctx); err != nil {
		return err
	}

	if b.blocks, err = blocks.New(b.ctx, b.state, options.UUID, attached); err != nil {
		return err
	}

	if b.running, err = b.loadInstallation(fromISO); err != nil {
		return err
	}

	b.blocks.Emulate(b.running.Version)
	b.blocks.DialFrom(options.Address.Addr())

	// The real factory does not forget a schematic when the lab is restarted.
	if b.running.Schematic != nil {
		b.node.network.factory.Add(*b.running.Schematic)
	}

	// A machine that came without a system disk has its ISO in the drive, and falls back on that.
	if !b.blocks.Bootable() && !fromISO && slices.ContainsFunc(options.Disks, func(d drive.Spec) bool { return d.System }) {
		b.node.current.Store(b)

		return errNoBootLoader
	}

	if !fromISO {
		if err = b.loadConfig(); err != nil {
			return err
		}
	}

	if err = errors.Join(b.publishHardware(), b.loadMeta(), b.converge(b.ctx)); err != nil && !errors.Is(err, errNotInvited) {
		b.stopServices()

		return err
	}

	b.supervise()
	b.node.current.Store(b)
	b.log.Info("booted", zap.Stringer("address", b.view().address), zap.Bool("configured", b.view().config != nil))

	return nil
}

func (b *boot) loadConfig() error {
	source, err := b.blocks.LoadConfig()

	fetched := source == nil
	if fetched {
		source = *b.node.platformConfig.Load()
	}

	if err != nil || source == nil {
		return err
	}

	cfg, err := loadConfiguration(source)
	if err == nil && fetched {
		err = b.keepFetched(cfg)
	}

	if err != nil {
		return err
	}

	return b.setConfig(cfg)
}

// keepFetched checks a platform's configuration as Talos does, which on metal wants an install disk even when it is installed.
func (b *boot) keepFetched(cfg *configuration) error {
	if _, err := cfg.Validate(metal{installed: b.node.options.Platform != constants.PlatformMetal}); err != nil {
		return fmt.Errorf("the platform's configuration: %w", err)
	}

	return b.blocks.SaveConfig(cfg, cfg.source)
}

func (b *boot) publishHardware() error {
	system := hardware.NewSystemInformation(hardware.SystemInformationID)
	*system.TypedSpec() = hardware.SystemInformationSpec{UUID: b.node.options.UUID, Manufacturer: "cleanslate", ProductName: "lab machine", SerialNumber: "LAB-" + strings.ToUpper(b.node.options.UUID[24:])}

	version := runtime.NewVersion()
	version.TypedSpec().Version = b.versionTag()

	platform := runtime.NewPlatformMetadataSpec(runtime.NamespaceName, runtime.PlatformMetadataID)
	platform.TypedSpec().ProviderID = b.node.options.ProviderID

	return errors.Join(resources.Set(b.ctx, b.state, system), resources.Set(b.ctx, b.state, platform), resources.Set(b.ctx, b.state, version),
		resources.Set(b.ctx, b.state, runtime.NewSecurityStateSpec(runtime.NamespaceName)), resources.Set(b.ctx, b.state, b.running.extensions()...))
}

func (b *boot) versionTag() string { return "v" + b.running.Version.String() }

// halt cuts the power and waits until nothing of this boot runs. It may be repeated.
func (b *boot) halt() {
	b.cancel()

	if b.stopSupervisor != nil {
		b.stopSupervisor()
	}
}

// pause reports whether d passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
