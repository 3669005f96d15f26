package provision

import (
	"context"
	"errors"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/rollout"
	"cleanslate.dev/cleanslate/internal/infra/imagefactory"
	"cleanslate.dev/cleanslate/internal/service/memberconfig"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// configurer is what the runs for all machines share.
type configurer struct {
	factory       *imagefactory.Factory
	rebootTimeout time.Duration
}

// NewConfig returns the controller that keeps each member's Talos configuration and installation in line with the
// declared ones.
func NewConfig(factory *imagefactory.Factory, rebootTimeout time.Duration) *job.Controller {
	c := &configurer{factory: factory, rebootTimeout: rebootTimeout}

	return job.New(job.Spec{
		Name: "MachineConfig",
		Keys: []resource.Type{
			omni.ClusterMachineType, omni.MachineSetNodeType, omni.KernelArgsType,
			resources.MachineType, resources.DiskBindingType, resources.MachineConfigType,
		},
		Triggers: job.On(job.ItsMembers,
			omni.ClusterType, omni.MachineSetType, omni.ConfigPatchType, omni.ExtensionsConfigurationType, resources.IncarnationType, resources.TemplateSyncType,
		).With(job.ItsMachine, resources.OwnedDiskType),
		Queued:  true,
		Outputs: []resource.Type{resources.MachineConfigType, resources.MachineType},
		Run:     c.configure,
	})
}

func (c *configurer) configure(ctx context.Context, j *job.Job) error {
	member, err := query.Find[*omni.ClusterMachine](ctx, query.Latest(j), j.ID)

	switch {
	case err != nil:
		return err
	case member == nil:
		return job.Remove(ctx, j.StateOnly(), resources.NewMachineConfig(j.ID))
	case !member.Metadata().Finalizers().Has(object.ConfigFinalizer):
		return nil
	}

	spec, err := query.Lookup(ctx, j, resources.NewMachineConfig, j.ID)

	switch {
	case err != nil:
		return err
	case spec == nil && object.HasLabel(member, resources.LabelImported):
		return job.Put(ctx, j, job.Inherit(resources.NewMachineConfig(j.ID), member), func(s *pb.MachineConfigSpec) {
			s.Sent, s.Joined, s.Applied = j.Timestamp(), true, "imported"
		})
	case object.IsTearingDown(member):
		return letGo(ctx, j.StateOnly(), member, spec)
	case spec == nil:
		return j.Ensure(ctx, job.Inherit(resources.NewMachineConfig(j.ID), member))
	}

	// This reads the member again, and waits until that is on the disk.
	next, err := c.due(ctx, j)
	if next != nil {
		err = next.deliver(ctx)
	}

	if errors.Is(err, errQueued) {
		err = nil
	}

	return report(ctx, j, err)
}

// letGo ends the configuring of a member that leaves. It at most reads the machine.
func letGo(ctx context.Context, j *job.Job, member *omni.ClusterMachine, spec *pb.MachineConfigSpec) error {
	err := awaitLanding(ctx, j, spec)
	if spec != nil {
		err = report(ctx, j, err)
	}

	if err != nil {
		return err
	}

	return j.RemoveFinalizer(ctx, member.Metadata(), object.ConfigFinalizer)
}

// report stores how a run ended, and passes that on.
func report(ctx context.Context, j *job.Job, err error) error {
	if err := job.Change(ctx, j, resources.NewMachineConfig, j.ID, func(s *pb.MachineConfigSpec) { s.Blocker = j.Blocker(s.Blocker, err) }); err != nil {
		return err
	}

	return err
}

// due returns the delivery that a machine needs now, or nil.
func (c *configurer) due(ctx context.Context, j *job.Job) (*delivery, error) {
	declared, err := query.LoadMember(ctx, j, j.ID)
	if err != nil {
		return nil, err
	}

	binding, err := query.Lookup(ctx, j, resources.NewDiskBinding, j.ID)
	if err != nil {
		return nil, err
	}

	s, err := memberconfig.Load(ctx, j, declared)
	if err != nil {
		return nil, err
	}

	spec, incarnation := s.Spec, declared.Incarnation
	if spec == nil || incarnation == nil || incarnation.Imported || object.IsTearingDown(declared.Cluster) || s.Leaving() {
		return nil, nil
	}

	landed := !spec.InFlight && s.Machine.GetMode() != pb.MachineMode_MACHINE_MODE_MAINTENANCE
	settled := landed && spec.Roll == nil && spec.Upgrade == nil
	d := &delivery{
		Job: j, configurer: c, Subject: s, incarnation: incarnation, digest: s.Inputs.Digest(),
		preparing: binding.GetPhase() == pb.BindingPhase_BINDING_PHASE_PREPARING, held: landed && spec.Applied != "" && declared.Locked(),
	}

	switch {
	case s.Inputs.Endpoint == "", binding.GetDeclarations() != declared.Declarations(), binding.Phase == pb.BindingPhase_BINDING_PHASE_HELD,
		// A worker gets its API's certificate from a control plane. Without one it could not even be reset.
		!s.Inputs.ControlPlane && !incarnation.BootstrapRequested,
		settled && (d.held || s.Current()),
		settled && d.preparing && spec.Sent != nil,
		landed && rollout.IsQueued(spec) && spec.Roll.Inputs == d.digest && !d.held:
		return nil, nil
	}

	if _, err = awaitSync(ctx, j, declared); err != nil {
		return nil, err
	}

	return d, nil
}
