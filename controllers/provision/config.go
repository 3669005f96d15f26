package provision

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/policy"
	"cleanslate.dev/cleanslate/internal/domain/rollout"
	"cleanslate.dev/cleanslate/internal/infra/imagefactory"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// configurer is what the runs for all machines share.
type configurer struct {
	factory       *imagefactory.Factory
	rebootTimeout time.Duration
	// slots is held from counting the machines that have a rollout slot until one more is stored.
	slots sync.Mutex
}

// NewConfig returns the controller that keeps each member's Talos configuration and installation in line with the
// declared ones. Without the URL of an Image Factory, it calls none.
func NewConfig(imageFactory string, rebootTimeout time.Duration) *job.Controller {
	c := &configurer{factory: imagefactory.NewFactory(imageFactory), rebootTimeout: rebootTimeout}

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
		Outputs: []resource.Type{resources.MachineConfigType, resources.IncarnationType, resources.MachineType},
		Run:     c.configure,
	})
}

func (c *configurer) configure(ctx context.Context, j *job.Job) error {
	member, err := query.Find[*omni.ClusterMachine](ctx, j, j.ID)
	if err != nil {
		return err
	}

	spec, err := query.Lookup(ctx, j, resources.NewMachineConfig, j.ID)
	if err != nil {
		return err
	}

	switch {
	case member == nil:
		return job.Remove(ctx, j, resources.NewMachineConfig(j.ID))
	case !member.Metadata().Finalizers().Has(object.ConfigFinalizer):
		return nil
	case spec == nil && object.HasLabel(member, resources.LabelImported):
		return job.Put(ctx, j, job.Inherit(resources.NewMachineConfig(j.ID), member), func(s *pb.MachineConfigSpec) {
			s.Sent, s.Joined, s.Applied = j.Timestamp(), true, "imported"
		})
	case object.IsTearingDown(member):
		if err = awaitLanding(ctx, j, spec); spec != nil {
			err = report(ctx, j, err)
		}

		if err != nil {
			return err
		}

		return j.RemoveFinalizer(ctx, member.Metadata(), object.ConfigFinalizer)
	case spec == nil:
		return j.Ensure(ctx, job.Inherit(resources.NewMachineConfig(j.ID), member))
	}

	next, err := c.due(ctx, j, spec)
	if next != nil {
		err = next.deliver(ctx)
	}

	return report(ctx, j, err)
}

// report stores how a run ended, and passes that on.
func report(ctx context.Context, j *job.Job, err error) error {
	if err := job.Change(ctx, j, resources.NewMachineConfig, j.ID, func(s *pb.MachineConfigSpec) { s.Blocker = j.Blocker(s.Blocker, err) }); err != nil {
		return err
	}

	return err
}

// subject is all that the state has on one machine.
type subject struct {
	declared *clusterspec.Member
	machine  *pb.MachineSpec
	custom   clusterspec.Customization
	inputs   machineconfig.Inputs
}

func loadSubject(ctx context.Context, r query.Reader, declared *clusterspec.Member, incarnation *pb.IncarnationSpec) (subject, error) {
	machine, err := query.Lookup(ctx, r, resources.NewMachine, declared.ID())
	if err != nil {
		return subject{}, err
	}

	bound, err := query.Binding(ctx, r, declared.ID())
	if err != nil {
		return subject{}, err
	}

	custom, err := query.LoadCustomization(ctx, r, declared)
	if err != nil {
		return subject{}, err
	}

	endpoint, err := policy.Endpoint(declared.Cluster)
	if err != nil {
		return subject{}, err
	}

	inputs, err := declared.BoundInputs(cmp.Or(endpoint, incarnation.GetEndpoint()), machine, bound, custom)
	if err != nil {
		return subject{}, err
	}

	return subject{declared: declared, machine: machine, custom: custom, inputs: inputs}, nil
}

// due returns the delivery that a machine needs now, or nil.
func (c *configurer) due(ctx context.Context, j *job.Job, spec *pb.MachineConfigSpec) (*delivery, error) {
	declared, err := query.LoadMember(ctx, j, j.ID)
	if err != nil {
		return nil, err
	}

	incarnation, err := query.Lookup(ctx, j, resources.NewIncarnation, omni.ClusterOf(declared.Node))
	if err != nil {
		return nil, err
	}

	binding, err := query.Lookup(ctx, j, resources.NewDiskBinding, j.ID)
	if err != nil {
		return nil, err
	}

	s, err := loadSubject(ctx, j, declared, incarnation)
	if err != nil {
		return nil, err
	}

	if incarnation == nil || incarnation.Imported || object.IsTearingDown(declared.Cluster) || object.IsTearingDown(declared.Node) {
		return nil, nil
	}

	if s.inputs.Contract, err = keepContract(ctx, j, declared.Cluster, incarnation); err != nil {
		return nil, err
	}

	landed := !spec.InFlight && s.machine.GetMode() != pb.MachineMode_MACHINE_MODE_MAINTENANCE
	settled := landed && !rollout.Concerns(spec) && spec.Upgrade == nil
	preparing := binding.GetPhase() == pb.BindingPhase_BINDING_PHASE_PREPARING

	d := &delivery{
		Job: j, configurer: c, subject: s, spec: spec, incarnation: incarnation,
		digest: s.inputs.Digest(), preparing: preparing, held: landed && spec.Applied != "" && declared.Locked(),
	}

	switch {
	case s.inputs.Endpoint == "", binding.GetDeclarations() != declared.Declarations(), binding.Phase == pb.BindingPhase_BINDING_PHASE_HELD,
		// A worker gets its API's certificate from a control plane. Without one it could not even be reset.
		!s.inputs.ControlPlane && !incarnation.BootstrapRequested,
		settled && (d.held || clusterspec.UpToDate(s.inputs, s.machine, spec)),
		settled && preparing && spec.Sent != nil:
		return nil, nil
	}

	if _, err = awaitSync(ctx, j, declared); err != nil {
		return nil, err
	}

	// A member that has to wait for a rollout slot does so without a connection.
	if settled && spec.Applied != "" && spec.Applied != d.digest {
		if err = d.awaitSlot(ctx, rollout.Update); err != nil {
			return nil, err
		}
	}

	return d, nil
}

// keepContract returns the version whose defaults a cluster's configurations have: its first, unless the template
// has been put back to an older one, which admission allows while no member runs a newer.
func keepContract(ctx context.Context, j *job.Job, cluster *omni.Cluster, incarnation *pb.IncarnationSpec) (string, error) {
	declared := cluster.TypedSpec().Value.TalosVersion

	contract := older(incarnation.InitialTalosVersion, declared)
	if contract == incarnation.InitialTalosVersion {
		return contract, nil
	}

	return contract, job.Change(ctx, j, resources.NewIncarnation, cluster.Metadata().ID(), func(s *pb.IncarnationSpec) {
		s.InitialTalosVersion = older(s.InitialTalosVersion, declared)
	})
}
