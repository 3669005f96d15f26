package teardown

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/safe"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/ledger"
	"cleanslate.dev/cleanslate/internal/disk"
	"cleanslate.dev/cleanslate/internal/fleet"
	"cleanslate.dev/cleanslate/internal/record"
	"cleanslate.dev/cleanslate/internal/store"
)

// finish signs the account of a wipe that complete fills in, and then ends the step: no step ends without its record.
func (w wiping) finish(ctx context.Context, id string, complete func(*pb.Record)) error {
	res, err := safe.ReaderGetByID[*resources.DiskWipe](ctx, w, id)
	if err != nil {
		return err
	}

	account, err := newRecord(ctx, w.Job, res, fleet.Value(res).Wipe)
	if err != nil {
		return err
	}

	wipe := account.Wipe
	wipe.Finished = timestamppb.Now()
	complete(account)

	if err = w.sign(ctx, res, account); err != nil {
		return err
	}

	return w.change(ctx, id, func(s *pb.DiskWipeSpec) {
		s.Wipe = wipe
		conclude(s.Step, cmp.Or(wipe.Verification, fleet.OutcomeNot+"wiped: "+fleet.WhyNotWiped(wipe)), nil)
	})
}

func (w wiping) ledger() ledger.Ledger { return ledger.Ledger{Job: w.Job, Signer: w.signer} }

// sign stores the record of a wipe, and notes its ID in the account.
func (w wiping) sign(ctx context.Context, res *resources.DiskWipe, account *pb.Record) error {
	id, spec, wipe := res.Metadata().ID(), fleet.Value(res), account.Wipe

	owned, err := fleet.Find[*resources.OwnedDisk](ctx, w, id)
	if err != nil {
		return err
	}

	bound := ledger.Binding{Owned: owned, Identity: wipe.Identity, Generation: spec.Generation}

	if wipe.Finished == nil && owned != nil {
		account.Notes = ledger.FailureNotes(spec)
		recorded, err := w.ledger().NotWiped(ctx, bound, account)
		wipe.Record = recorded.GetRecord()

		return err
	}

	unique := sha256.Sum256(fmt.Append(nil, id, res.Metadata().Created().UnixNano(), spec.Generation, wipe.WrittenOffBy))
	wipe.Record = fmt.Sprintf("%s-%x", account.Cluster, unique[:6])

	fresh := job.Inherit(resources.NewWipeRecord(wipe.Record), res)
	if owned != nil && resources.TeardownOf(res) != "" {
		bound.MarkEnd(fresh)
	}

	err = storeRecord(ctx, w.Job, w.signer, fresh, account)
	if err != nil || wipe.Finished == nil {
		return err
	}

	return unmarkUnfinished(ctx, w.Job, wipe.Identity)
}

// recordDecisions signs the records that a rebind or a write-off calls for, of a disk on which no wipe is at work. It comes
// before a DiskWipe starts over for the new disk, since that has how far the old one's wipe had come.
func (w wiping) recordDecisions(ctx context.Context, owned *resources.OwnedDisk, begun *pb.DiskWipeSpec) error {
	spec := fleet.Value(owned)

	for i, old := range spec.Replaced {
		if old.Wipe != nil {
			continue
		}

		wipe, err := w.ledger().Replaced(ctx, owned, old, begun)
		if err != nil {
			return err
		}

		err = job.Change(ctx, w.Job, resources.NewOwnedDisk, owned.Metadata().ID(), func(s *pb.OwnedDiskSpec) {
			if i < len(s.Replaced) {
				s.Replaced[i].Wipe = wipe
			}
		})
		if err != nil {
			return err
		}
	}

	// A DiskWipe makes its own record.
	if spec.WrittenOffBy == "" || spec.Provisional || begun != nil {
		return nil
	}

	return w.ledger().WrittenOff(ctx, owned)
}

// newRecord starts the record of a wipe that a step makes: who asked for it, and on what occasion.
func newRecord(ctx context.Context, j *job.Job, res resource.Resource, wipe *pb.Wipe) (*pb.Record, error) {
	account := &pb.Record{
		Cluster: omni.ClusterOf(res), Incarnation: resources.IncarnationOf(res), Wipe: proto.CloneOf(wipe),
	}

	teardown, teardownErr := fleet.LoadTeardown(store.Shared(ctx), j, resources.TeardownOf(res))
	sync, syncErr := fleet.Lookup(store.Shared(ctx), j, resources.NewTemplateSync, account.Cluster)
	debt, debtErr := fleet.Lookup(ctx, j, resources.NewDebt, j.ID)

	if err := cmp.Or(teardownErr, syncErr, debtErr); err != nil {
		return nil, err
	}

	switch {
	case fleet.Closed(debt):
		account.Cluster, account.RequestedBy, account.Occasion = debt.Cluster, debt.RequestedBy, "a teardown that went on without the machine"
	case debt.GetOwed():
		account.Cluster, account.RequestedBy, account.Occasion = debt.Cluster, debt.RequestedBy, "the return of an abandoned machine"
	case teardown.GetPlan().GetMachine() != "":
		account.RequestedBy, account.Occasion = teardown.Request.GetRequestedBy(), "the machine's leaving"
	case teardown.TeardownSpec != nil:
		account.RequestedBy, account.Occasion = teardown.Request.GetRequestedBy(), "the cluster's deletion"
	default:
		account.Occasion = "existingData: wipe"

		if slices.ContainsFunc(sync.GetMachines()[j.ID].GetWipedOnJoin(), func(d *pb.DiskIdentity) bool { return disk.Matches(d, account.Wipe.Identity) }) {
			account.RequestedBy = sync.By
		}
	}

	account.RequestedBy = cmp.Or(account.RequestedBy, "an unrecorded client")

	return account, nil
}

func storeRecord(ctx context.Context, j *job.Job, signer *record.Signer, fresh *resources.WipeRecord, account *pb.Record) error {
	signed, err := signer.Sign(account)
	if err != nil {
		return fmt.Errorf("signing the record %s: %w", account.Wipe.Record, err)
	}

	fresh.Metadata().Labels().Set(omni.LabelCluster, account.Cluster)

	return job.Put(ctx, j, fresh, func(s *pb.WipeRecordSpec) {
		s.Record, s.Signature, s.KeyId = signed.Record, signed.Signature, signed.KeyId
	})
}
