package node

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	configres "github.com/siderolabs/talos/pkg/machinery/resources/config"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"cleanslate.dev/cleanslate/internal/lab/apid"
	"cleanslate.dev/cleanslate/internal/lab/resources"
)

// metal is the mode in which a configuration is validated.
type metal struct {
	installed bool
}

func (metal) String() string          { return "metal" }
func (metal) InContainer() bool       { return false }
func (m metal) RequiresInstall() bool { return !m.installed }

func (s machineService) ApplyConfiguration(ctx context.Context, req *machine.ApplyConfigurationRequest) (*machine.ApplyConfigurationResponse, error) {
	if !s.applying.TryLock() {
		return nil, status.Error(codes.FailedPrecondition, "another apply is already in progress")
	}

	defer s.applying.Unlock()

	v := s.view()

	switch {
	case v.config != nil && !apid.IsAdmin(ctx):
		return nil, apid.ErrNotAuthorized
	case v.sequence == sequenceReboot || v.sequence == sequenceInstall || v.down:
		return nil, status.Error(codes.FailedPrecondition, "the node is rebooting")
	}

	cfg, warnings, err := s.validate(ctx, v.config, req.GetData())
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}

	mode, err := effectiveMode(s.running.Version, req.GetMode(), v.config, cfg)
	if err != nil {
		return nil, err
	}

	details := "Applied in mode " + mode.String()

	if req.GetDryRun() {
		details = "Dry run: would apply in mode " + mode.String()
	} else if err = s.apply(cfg, mode, cmp.Or(req.GetTryModeTimeout().AsDuration(), constants.ConfigTryTimeout)); err != nil {
		return nil, err
	}

	return &machine.ApplyConfigurationResponse{Messages: []*machine.ApplyConfiguration{{Mode: mode, ModeDetails: details, Warnings: warnings}}}, nil
}

func (b *boot) validate(ctx context.Context, current *configuration, source []byte) (*configuration, []string, error) {
	if err := checkDocuments(b.running.Version, source); err != nil {
		return nil, nil, err
	}

	cfg, err := loadConfiguration(source)
	if err != nil {
		return nil, nil, err
	}

	if current != nil && cfg.RawV1Alpha1() == nil {
		return nil, nil, errors.New("a configured machine needs a v1alpha1 document")
	}

	warnings, err := checkRules(ctx, b.state, b.running.Version, cfg, metal{installed: b.blocks.Installed()})

	return cfg, warnings, err
}

// apply needs b.applying held.
func (b *boot) apply(cfg *configuration, mode machine.ApplyConfigurationRequest_Mode, tryFor time.Duration) error {
	if b.rollback != nil {
		b.rollback.Stop()
	}

	switch {
	case !cfg.CompleteForBoot():
		return nil // loose documents leave a machine in maintenance mode
	case !b.blocks.Installed() && b.view().config == nil:
		if mode != machine.ApplyConfigurationRequest_STAGED {
			b.install(cfg)
		}

		return nil
	case mode == machine.ApplyConfigurationRequest_TRY:
		b.scheduleRollback(tryFor)

		return b.setConfig(cfg)
	}

	if err := b.blocks.SaveConfig(cfg, cfg.source); err != nil {
		return err
	}

	if mode == machine.ApplyConfigurationRequest_REBOOT {
		b.begin(sequence{name: sequenceReboot, takeover: true})
	}

	if mode == machine.ApplyConfigurationRequest_NO_REBOOT {
		return b.setConfig(cfg)
	}

	return nil
}

// install asks for no volumes before the reboot, as there is no system disk to put them on yet.
func (b *boot) install(cfg *configuration) {
	b.update(func(v *view) { v.config = cfg })

	b.begin(sequence{name: sequenceInstall, offline: func(context.Context) error {
		pulled, err := b.pull(cfg.install().Image())
		if err != nil {
			return err
		}

		if err = b.blocks.Install(cfg.install()); err != nil {
			return err
		}

		return errors.Join(b.saveInstallation(pulled), b.blocks.SaveConfig(cfg, cfg.source))
	}})
}

func (b *boot) scheduleRollback(after time.Duration) {
	previous := b.view().config

	b.rollback = time.AfterFunc(after, func() {
		b.applying.Lock()
		defer b.applying.Unlock()

		if err := b.setConfig(previous); err != nil && b.ctx.Err() == nil {
			b.log.Error("the tried configuration was not rolled back", zap.Error(err))
		}
	})
}

// setConfig puts cfg in force. Services and volumes follow at the supervisor's next round.
func (b *boot) setConfig(cfg *configuration) error {
	defer b.update(func(v *view) { v.config = cfg })

	if cfg == nil {
		b.blocks.Configure(nil)

		return resources.Set[*configres.MachineConfig](b.ctx, b.state)
	}

	b.blocks.Configure(cfg)

	return resources.Set(b.ctx, b.state, configres.NewMachineConfig(cfg.Provider))
}
