// Package controllers lists the server's controllers, which come in a package for each stage.
package controllers

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/cosi-project/runtime/pkg/controller"
	"github.com/cosi-project/runtime/pkg/state"
	"k8s.io/utils/clock"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/inventory"
	"cleanslate.dev/cleanslate/controllers/notify"
	"cleanslate.dev/cleanslate/controllers/provision"
	"cleanslate.dev/cleanslate/controllers/teardown"
	"cleanslate.dev/cleanslate/controllers/teardown/hook"
	"cleanslate.dev/cleanslate/controllers/teardown/node"
	"cleanslate.dev/cleanslate/controllers/teardown/owed"
	"cleanslate.dev/cleanslate/controllers/teardown/release"
	"cleanslate.dev/cleanslate/controllers/teardown/request"
	"cleanslate.dev/cleanslate/controllers/teardown/reset"
	"cleanslate.dev/cleanslate/controllers/teardown/storage"
	"cleanslate.dev/cleanslate/controllers/teardown/wipe"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/infra/imagefactory"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/webhook"
	"cleanslate.dev/cleanslate/internal/infra/wipeagent"
	"cleanslate.dev/cleanslate/internal/service/etcdbackup"
	"cleanslate.dev/cleanslate/internal/service/record"
	"cleanslate.dev/cleanslate/internal/state/store"
)

// Options are what the controllers work with.
type Options struct {
	State store.View
	// Guarded is the state as clients see it. Allocation declares things in it, as a client does.
	Guarded      state.State
	Clock        clock.Clock
	Log          *zap.Logger
	Agents       *wipeagent.Builds
	Signer       *record.Signer
	Provider     power.Provider
	ImageFactory *imagefactory.Factory
	Backups      *etcdbackup.Vault
	// KMSURL is where machines reach the server for their encryption keys, if they do.
	KMSURL string
	// Webhook may be nil.
	Webhook *webhook.Sender
	// RebootTimeout is how long a machine may take to stop for a reboot or reset before that is forced.
	RebootTimeout time.Duration
}

// All returns the one that stands for every controller.
func All(o Options) controller.Controller {
	own := []*job.Controller{
		inventory.NewWatcher(o.Signer.ServerID()),
		inventory.NewMarker(),
		inventory.NewPresence(),
		inventory.NewFollower(),
		inventory.NewFingerprints(o.Agents),
		inventory.NewAgentCheck(o.Agents),
		inventory.NewLinks(),
		inventory.NewPower(o.Provider),

		provision.NewIncarnation(o.Backups, o.KMSURL),
		provision.NewAllocation(o.Guarded),
		provision.NewMembership(),
		provision.NewBinding(o.Agents, o.Signer),
		provision.NewConfig(o.ImageFactory, o.RebootTimeout),
		provision.NewRollout(),
		provision.NewKubernetesUpgrade(),
		provision.NewEtcdSchedule(o.Backups),
		provision.NewManifests(),
		provision.NewStatus(),

		teardown.NewController(o.Agents),
		reset.NewPowerOn(o.Provider),
		node.NewFence(),
		hook.NewController(),
		node.NewController(o.Backups),
		storage.NewController(),
		release.NewController(o.Agents, o.RebootTimeout),
		wipe.NewController(o.Agents, o.Signer),
		reset.NewController(o.Agents, o.Signer, o.Provider, o.RebootTimeout),
		owed.NewController(o.Signer),
		request.NewController(),
	}

	if o.Webhook != nil {
		own = append(append(own, notify.NewChanges()...), notify.NewWaits(), notify.NewDelivery(o.Webhook))
	}

	for _, typ := range append(slices.Clone(clusterspec.Declared), omni.LinkType) {
		own = append(own, newDestroyer(typ))
	}

	return job.NewDispatcher(o.State, o.Clock, o.Log, own...)
}
