// Package request carries out `disk wipe` and `machine retire`. On a free machine it opens a debt, which goes through release, wipe
// and reset as a teardown's does. On a member it starts only the wipes.
package request

import (
	"cmp"
	"context"
	"slices"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"go.uber.org/zap"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/step"
	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// NewController returns the controller of WipeRequests.
func NewController() *job.Controller {
	return job.New(job.Spec{
		Name:     "WipeRequest",
		Keys:     []resource.Type{resources.WipeRequestType, resources.DebtType, omni.ClusterMachineType},
		Needs:    resources.WipeRequestType,
		Triggers: job.On(ofRequest, resources.DiskWipeType, resources.OwnedDiskType),
		Outputs: []resource.Type{
			resources.WipeRequestType, resources.DebtType, resources.ClusterSecretType, resources.OwnedDiskType, resources.DiskWipeType, resources.MachineType,
		},
		Run: func(ctx context.Context, j *job.Job) error {
			spec, err := query.OpenRequest(ctx, j, j.ID)
			if spec == nil {
				return err
			}

			return request{Job: j, spec: spec}.run(ctx)
		},
	})
}

func ofRequest(ctx context.Context, r query.Reader, md *resource.Metadata) ([]resource.ID, error) {
	if id, _ := md.Labels().Get(resources.LabelTeardown); id != teardown.RequestTeardown {
		return nil, nil
	}

	return job.ItsMachine(ctx, r, md)
}

// request is one run.
type request struct {
	*job.Job

	spec *pb.WipeRequestSpec
}

func (r request) isMember() bool { return r.spec.Plan.Cluster != "" }

// parent has the labels of all that is made in the request's name.
func (r request) parent() resource.Resource {
	parent, owner := omni.NewClusterMachine(r.ID), teardown.DebtTeardown
	if r.isMember() {
		owner = teardown.RequestTeardown
	}

	parent.Metadata().Labels().Set(resources.LabelMachine, r.ID)
	parent.Metadata().Labels().Set(resources.LabelIncarnation, r.spec.Id)
	parent.Metadata().Labels().Set(resources.LabelTeardown, owner)

	return parent
}

func (r request) own() state.ListOption {
	return state.WithLabelQuery(resource.LabelEqual(resources.LabelMachine, r.ID), resource.LabelEqual(resources.LabelIncarnation, r.spec.Id))
}

func (r request) change(ctx context.Context, change func(*pb.WipeRequestSpec)) error {
	return job.Change(ctx, r.Job, resources.NewWipeRequest, r.ID, change)
}

func (r request) run(ctx context.Context) error {
	switch {
	case !r.spec.Started:
		return r.start(ctx)
	case r.spec.Wipes != nil:
		return r.finish(ctx)
	case r.isMember():
		return r.followWipes(ctx)
	}

	debt, end, err := r.debt(ctx)
	if debt != nil || err != nil {
		return err
	}

	return r.conclude(ctx, cmp.Or(end, &pb.Settlement{Outcome: "its debt has ended, and how is not on record"}))
}

// debt returns the request's debt while that is open, and its end once there is one. A debt is removed only after that is stored.
func (r request) debt(ctx context.Context) (*pb.DebtSpec, *pb.Settlement, error) {
	debt, err := query.Lookup(ctx, r, resources.NewDebt, r.ID)
	if err != nil {
		return nil, nil, err
	}

	if debt.GetIncarnation() != r.spec.Id {
		debt = nil
	}

	machine, err := query.Lookup(ctx, r, resources.NewMachine, r.ID)

	if i := slices.IndexFunc(machine.GetSettlements(), func(s *pb.Settlement) bool { return s.Incarnation == r.spec.Id }); i >= 0 {
		return debt, machine.Settlements[i], err
	}

	return debt, nil, err
}

func (r request) start(ctx context.Context) error {
	debt, end, err := r.debt(ctx)
	if err != nil {
		return err
	}

	if debt == nil && end == nil {
		for _, id := range teardown.RequestedIDs(r.spec) {
			owned := job.Inherit(resources.NewOwnedDisk(id), r.parent())
			owned.TypedSpec().Value = r.spec.Disks[id]

			if err = r.Ensure(ctx, owned); err != nil {
				return err
			}
		}

		if !r.isMember() {
			if err = r.openDebt(ctx); err != nil {
				return err
			}
		}
	}

	return r.change(ctx, func(s *pb.WipeRequestSpec) { s.Started = true })
}

// openDebt first makes the secrets of the configuration that serves the wipe.
func (r request) openDebt(ctx context.Context) error {
	secrets, err := machineconfig.NewWipeOnlySecrets()
	if err != nil {
		return err
	}

	secret := job.Inherit(resources.NewClusterSecret(r.spec.Id), r.parent())

	if object.Spec(secret).Bundle, err = secrets.Marshal(); err != nil {
		return err
	}

	if err = r.Ensure(ctx, secret); err != nil {
		return err
	}

	debt := resources.NewDebt(r.ID)
	debt.Metadata().Labels().Set(resources.LabelMachine, r.ID)
	debt.TypedSpec().Value = &pb.DebtSpec{
		Incarnation: r.spec.Id, AbandonedAt: r.spec.Requested, RequestedBy: r.spec.RequestedBy, Owed: true, Requested: true, Retire: r.spec.Plan.Retire,
		Disks: teardown.RequestedIDs(r.spec), KubernetesVersion: constants.DefaultKubernetesVersion,
	}

	return r.Ensure(ctx, debt)
}

func (r request) followWipes(ctx context.Context) error {
	if err := r.callOffIfLeft(ctx); err != nil {
		return err
	}

	defer query.ReserveMachine(r.ID)()

	chain, err := query.LoadChain(ctx, r, r.own())
	if err != nil {
		return err
	}

	if wiped, err := step.Wipe(ctx, r.Job, r.parent(), teardown.RequestedIDs(r.spec), chain.OfRequest(r.ID)); !wiped {
		return err
	}

	return r.conclude(ctx, nil)
}

// callOffIfLeft ends the wipes of a member that was abandoned or forgotten. The server may no longer reach it.
func (r request) callOffIfLeft(ctx context.Context) error {
	member, err := query.Find[*omni.ClusterMachine](ctx, r, r.ID)
	if err != nil {
		return err
	}

	debt, err := query.Lookup(ctx, r, resources.NewDebt, r.ID)
	if err != nil || (member != nil && !debt.GetOwed()) {
		return err
	}

	return step.CallOff(ctx, r.Job, "its machine left the cluster "+r.spec.Plan.Cluster+" first", teardown.RequestedIDs(r.spec)...)
}

// conclude goes by the records alone.
func (r request) conclude(ctx context.Context, end *pb.Settlement) error {
	records, err := query.List[*resources.WipeRecord](ctx, r, r.own())
	if err != nil {
		return err
	}

	slices.SortFunc(records, func(a, b *resources.WipeRecord) int {
		return cmp.Compare(object.Spec(a).Record.Sequence, object.Spec(b).Record.Sequence)
	})

	recorded := map[string]*pb.Wipe{}

	for _, res := range records {
		recorded[object.Spec(res).Record.Wipe.OwnedDisk] = object.Spec(res).Record.Wipe
	}

	return r.change(ctx, func(s *pb.WipeRequestSpec) { teardown.ConcludeRequest(s, recorded, end) })
}

func (r request) finish(ctx context.Context) error {
	if gone, err := step.ClearAll(ctx, r.Job, r.own(), []resource.Type{resources.DiskWipeType}, []resource.Type{resources.OwnedDiskType}); !gone {
		return err
	}

	if err := job.Remove(ctx, r.Job, resources.NewClusterSecret(r.spec.Id)); err != nil {
		return err
	}

	if r.spec.Plan.Retire && slices.ContainsFunc(r.spec.Wipes, func(w *pb.Wipe) bool { return w.Started != nil }) {
		if err := job.Change(ctx, r.Job, resources.NewMachine, r.ID, func(m *pb.MachineSpec) { m.Retired = cmp.Or(m.Retired, r.Timestamp()) }); err != nil {
			return err
		}
	}

	r.Log().Info("wipe request finished", zap.String("machine", r.ID), zap.String("request", r.spec.Id), zap.Int("undone", len(r.spec.Shortfalls)))

	return r.change(ctx, func(s *pb.WipeRequestSpec) { s.Finished = r.Timestamp() })
}
