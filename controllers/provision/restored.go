package provision

import (
	"cmp"
	context "context"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// distrustBackup keeps a backup's template from taking a machine back to an older configuration or image.
func (d *delivery) distrustBackup(ctx context.Context) error {
	if !d.spec.Restored {
		return nil
	}

	sync, err := query.Lookup(ctx, d, resources.NewTemplateSync, omni.ClusterOf(d.declared.Node))
	same := true

	if err == nil && d.node.Configured {
		same, err = machineconfig.Equivalent(d.live, d.config)
	}

	if d.node.Configured && (!same || d.upgradeDue()) && (sync == nil || sync.Restored) {
		err = cmp.Or(err, job.Wait("a sync, since the machine does not run what the backup declares", "run `cleanslate sync` with your current template"))
	}

	if err != nil {
		return err
	}

	return d.change(ctx, func(s *pb.MachineConfigSpec) {
		if s.Restored = false; !same && s.Applied != "" {
			s.Applied = "restored" // which is no digest
		}
	})
}
