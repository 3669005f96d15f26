package provision

import (
	"cmp"
	"context"
	"slices"

	"github.com/cosi-project/runtime/pkg/resource"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/ledger"
	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/internal/domain/binding"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/wipeagent"
	"cleanslate.dev/cleanslate/internal/service/record"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// NewBinding returns the controller that ties each member's declarations to its disks.
func NewBinding(agents *wipeagent.Builds, signer *record.Signer) *job.Controller {
	return job.New(job.Spec{
		Name: "DiskBinding",
		Keys: []resource.Type{
			omni.ClusterMachineType, omni.MachineSetNodeType, omni.MachineInstallDiskConfigType,
			resources.MachineType, resources.DiskBindingType, resources.MachineConfigType, resources.DiskReleaseType,
		},
		Triggers: job.On(job.ItsMembers, omni.ClusterType, omni.MachineSetType, omni.ConfigPatchType, resources.TemplateSyncType).
			With(job.ItsMachine, resources.DiskWipeType, resources.OwnedDiskType),
		Queued: true,
		Outputs: []resource.Type{
			resources.DiskBindingType, resources.OwnedDiskType, resources.DiskReleaseType, resources.DiskWipeType, resources.MachineType,
			resources.WipeRecordType,
		},
		Run: func(ctx context.Context, j *job.Job) error {
			if leaving, err := unbind(ctx, j.StateOnly(), signer); leaving || err != nil {
				return err
			}

			return bindDisks(ctx, j, agents, ledger.Ledger{Job: j, Signer: signer})
		},
	})
}

// unbind lets go of a machine that is leaving or has left, and tells whether this is one.
func unbind(ctx context.Context, j *job.Job, signer *record.Signer) (bool, error) {
	member, err := query.Find[*omni.ClusterMachine](ctx, query.NoCopy(j), j.ID)

	switch {
	case err != nil:
		return false, err
	case member == nil:
		if err = (ledger.Ledger{Job: j, Signer: signer}).Left(ctx); err != nil {
			return true, err
		}

		if err := disown(ctx, j, binding.State{}); err != nil {
			return true, err
		}

		return true, job.Remove(ctx, j, resources.NewDiskBinding(j.ID))
	case !member.Metadata().Finalizers().Has(object.BindingFinalizer):
		return true, nil
	case object.IsTearingDown(member):
		if gone, err := step.DestroyWipes(ctx, j, query.OnMachine(j.ID)); !gone {
			return true, err
		}

		return true, j.RemoveFinalizer(ctx, member.Metadata(), object.BindingFinalizer)
	default:
		return false, nil
	}
}

func bindDisks(ctx context.Context, j *job.Job, agents *wipeagent.Builds, records ledger.Ledger) error {
	// If it has begun to leave since unbind, another run follows.
	member, err := query.Find[*omni.ClusterMachine](ctx, query.NoCopy(j), j.ID)
	if member == nil || object.IsTearingDown(member) {
		return err
	}

	err = bind(ctx, j, member, agents, records)

	if err := job.Put(ctx, j, job.Inherit(resources.NewDiskBinding(j.ID), member), func(s *pb.DiskBindingSpec) {
		s.Blocker = j.Blocker(s.Blocker, err)
	}); err != nil {
		return err
	}

	return err
}

func bind(ctx context.Context, j *job.Job, member *omni.ClusterMachine, agents *wipeagent.Builds, records ledger.Ledger) error {
	declared, err := query.LoadMember(ctx, j, j.ID)
	if err != nil {
		return err
	}

	machine, err := query.Lookup(ctx, j, resources.NewMachine, j.ID)
	if err != nil {
		return err
	}

	spec, err := query.Lookup(ctx, j, resources.NewDiskBinding, j.ID)
	if err != nil {
		return err
	}

	state, err := query.Binding(ctx, j, j.ID)
	if err != nil {
		return err
	}

	install, err := query.InstallChoice(ctx, j, j.ID)
	if err != nil {
		return err
	}

	switch settled := spec.GetDeclarations() == declared.Declarations() && spec.Blocker == nil && (install == nil || install.String() == spec.InstallSelector); {
	case object.IsTearingDown(declared.Node):
		return nil
	case settled && state.Member && !state.HasAppeared(disk.Group(machine.GetDisks())):
		return nil
	case settled && len(state.Provisional()) > 0 && machine.GetMode() != pb.MachineMode_MACHINE_MODE_CONFIGURED:
		return nil
	case settled && len(state.Provisional()) == 0 && spec.Phase == pb.BindingPhase_BINDING_PHASE_PREPARING:
		return prepare(ctx, j, member, state)
	}

	synced, err := awaitSync(ctx, j, declared)
	if err != nil {
		return err
	}

	surveyed := &survey{Job: j, agents: agents, machine: machine, state: state, reuse: spec.GetDeclarations() == declared.Declarations()}

	request, err := surveyed.run(ctx, declared)
	if err != nil {
		return err
	}

	// The survey takes a while, and a plan that was fixed meanwhile has the disks as they are bound now.
	if removed, err := query.IsBeingRemoved(ctx, j, j.ID); removed || err != nil {
		return err
	}

	request.Agreed, request.InstallChoice = declared.AgreedWipes(synced, request.Entries, request.Drives), install
	request.Cluster = omni.ClusterOf(member)

	defer query.ReserveDisks(request.Drives.Ownable())()

	if request.Peers, err = query.Peers(ctx, j, j.ID, request.Drives.Ownable()); err != nil {
		return err
	}

	result := binding.Bind(surveyed.state, request)

	if err = records.Rebinding(ctx, result.State); err != nil {
		return err
	}

	if err = storeBinding(ctx, j, member, state.StillDeclared(request.Entries), result, declared.Declarations()); err != nil {
		return err
	}

	return firstProblem(result)
}

func firstProblem(result binding.Result) error {
	if len(result.Problems) == 0 {
		return nil
	}

	return wait.DisksNotBound.Because(result.Problems[0]).Try(result.Problems[0].Remedies...)
}

// storeBinding writes the OwnedDisks before the binding that names them. One that no binding names counts for nothing.
func storeBinding(ctx context.Context, j *job.Job, member *omni.ClusterMachine, kept binding.State, result binding.Result, declarations string) error {
	for id, owned := range result.Owned {
		err := job.Put(ctx, j, job.Inherit(resources.NewOwnedDisk(id), member), func(s *pb.OwnedDiskSpec) {
			if kept.Owned[id] == nil || kept.Owned[id].Provisional {
				earlier := proto.CloneOf(s)

				proto.Reset(s)
				proto.Merge(s, owned)

				if disk.Same(earlier.Identity, s.Identity) && earlier.Fingerprint.GetBootId() == s.Fingerprint.GetBootId() {
					s.Fingerprint = cmp.Or(earlier.Fingerprint, s.Fingerprint)
				}
			}

			s.Wipe, s.ExclusiveByEntry = owned.Wipe, owned.ExclusiveByEntry
		})
		if err != nil {
			return err
		}
	}

	phase := pb.BindingPhase_BINDING_PHASE_PREPARING

	switch {
	case result.Member:
		phase = pb.BindingPhase_BINDING_PHASE_READY
	case len(result.Problems) > 0:
		phase = pb.BindingPhase_BINDING_PHASE_HELD
	case len(toWipeOnJoin(result.State))+len(result.Provisional()) == 0:
		phase = pb.BindingPhase_BINDING_PHASE_READY
	}

	err := dropStaleWipes(ctx, j, kept, result)
	if err != nil {
		return err
	}

	err = job.Put(ctx, j, job.Inherit(resources.NewDiskBinding(j.ID), member), func(s *pb.DiskBindingSpec) {
		s.Phase, s.Entries, s.Declarations = phase, result.State.Entries, declarations
		s.InstallDisk, s.InstallSelector, s.Scans = result.Install, result.InstallSelector, result.Scans

		// With the declarations marked as answered, only the blocker says that something is left to try again.
		s.Blocker = j.Blocker(s.Blocker, firstProblem(result))
	})
	if err != nil {
		return err
	}

	return disown(ctx, j, result.State)
}

// disown removes the machine's OwnedDisks that a state lacks, but for those of a debt or a WipeRequest.
func disown(ctx context.Context, j *job.Job, state binding.State) error {
	owned, err := query.List[*resources.OwnedDisk](ctx, j, query.OnMachine(j.ID))
	if err != nil {
		return err
	}

	return job.Remove(ctx, j, slices.DeleteFunc(owned, func(d *resources.OwnedDisk) bool {
		return state.Owned[d.Metadata().ID()] != nil || !teardown.IsClusters(d)
	})...)
}
