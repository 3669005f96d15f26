package server

import (
	"cmp"
	"context"
	"fmt"

	"github.com/cosi-project/runtime/pkg/controller"
	"github.com/cosi-project/runtime/pkg/controller/runtime"
	"github.com/cosi-project/runtime/pkg/controller/runtime/options"
	"github.com/cosi-project/runtime/pkg/state"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"cleanslate.dev/cleanslate/controllers"
	"cleanslate.dev/cleanslate/internal/domain/limit"
	"cleanslate.dev/cleanslate/internal/infra/act"
	"cleanslate.dev/cleanslate/internal/infra/garbage"
	"cleanslate.dev/cleanslate/internal/infra/imagefactory"
	"cleanslate.dev/cleanslate/internal/infra/objectstore"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/wipeagent"
	"cleanslate.dev/cleanslate/internal/service/admission"
	"cleanslate.dev/cleanslate/internal/service/audit"
	"cleanslate.dev/cleanslate/internal/service/auth"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/service/etcdbackup"
	"cleanslate.dev/cleanslate/internal/service/kms"
	"cleanslate.dev/cleanslate/internal/service/record"
	"cleanslate.dev/cleanslate/internal/state/datadir"
	"cleanslate.dev/cleanslate/internal/state/store"
)

// lead runs the controllers on a store, and has open serve the API, until the context ends or the store fails.
func (s server) lead(ctx context.Context, backing *store.Store, open func(context.Context, *grpc.Server) error) error {
	ctx, cancel := context.WithCancel(act.With(ctx, s.Hook))
	defer cancel()

	defer garbage.Follow(backing.Machines)()

	group, ctx := errgroup.WithContext(ctx)

	st := backing.View(func(core state.CoreState) state.State {
		if s.Hook == nil {
			return state.WrapCore(core)
		}

		return act.Writes(core, s.Hook)
	})

	keys, err := auth.LoadKeyring(ctx, st, s.Dir, s.OIDC, s.Clock)
	if err != nil {
		return err
	}

	auditLog, err := audit.Open(ctx, backing, s.Log.Named("audit"), s.Clock, audit.Bounds{Accepted: limit.AuditEntries, Routine: limit.AuditRoutine, Refused: limit.AuditRefusals})
	if err != nil {
		return err
	}

	signer, err := record.LoadSigner(s.Dir)
	if err != nil {
		return err
	}

	omniVersion, err := systemVersion(s.OmniAPIVersion)
	if err != nil {
		return err
	}

	agents, guarded := wipeagent.NewBuilds(s.AgentDir), admission.New(st, s.Host, s.Clock)
	factory, provider := imagefactory.NewFactory(s.ImageFactory), connect.BMCs{Clouds: s.Provider, State: st}
	backups := etcdbackup.NewVault(cmp.Or[objectstore.Store](s.EtcdBackups, objectstore.Folder(s.Dir.Path(datadir.EtcdBackups))), backing.Seal.BackupKeys, string(s.Dir))
	engine, err := newRuntime(st, s.Log, controllers.All(controllers.Options{
		State: st, Guarded: state.WrapCore(guarded), Clock: s.Clock, Log: s.Log,
		Agents: agents, Signer: signer, Provider: power.Acts{Provider: provider}, ImageFactory: factory, Backups: backups,
		KMSURL: s.KMS.URL, Webhook: s.Webhook, RebootTimeout: cmp.Or(s.RebootTimeout, DefaultRebootTimeout),
	}))
	if err != nil {
		return err
	}

	if err = backing.Create(ctx, omniVersion); err != nil {
		return fmt.Errorf("publishing the API version: %w", err)
	}

	if err = s.metrics.Follow(ctx, backing.View(state.WrapCore).NoCopy(), backing); err != nil {
		return fmt.Errorf("watching the state for metrics: %w", err)
	}

	kmsListener, err := s.listenKMS(ctx, st)
	if err != nil {
		return err
	}

	machineKeys := &kms.Service{State: st, Clock: s.Clock, Log: s.Log.Named("kms"), Signer: signer, Allowed: s.KMS.Allow}

	api := newAPI(&service{
		state: st, clock: s.Clock, store: backing, dir: s.Dir, guard: guarded, agents: agents, signer: signer,
		provider: provider, factory: factory, backups: backups, keys: machineKeys, kmsURL: s.KMS.URL, setup: setup{s.Place, s.listener.certificate},
	}, sessionService{keys: keys, provider: s.OIDC, audit: auditLog}, management{state: st, usual: cmp.Or(s.CertificateTTL, DefaultCertificateTTL)},
		func() bool { return ctx.Err() == nil }, s.Log)

	group.Go(func() error { return engine.Run(ctx) })
	group.Go(func() error { return backing.Failure(ctx) })
	group.Go(func() error { return s.serveKMS(ctx, machineKeys, kmsListener) })
	group.Go(func() error { return open(ctx, api) })

	return group.Wait()
}

func newRuntime(st state.State, log *zap.Logger, all controller.Controller) (*runtime.Runtime, error) {
	engine, err := runtime.NewRuntime(st, log, options.WithMetrics(false))
	if err != nil {
		return nil, err
	}

	return engine, engine.RegisterController(all)
}
