package teardown

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/cosi-project/runtime/pkg/safe"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/disk"
	"cleanslate.dev/cleanslate/internal/fleet"
	"cleanslate.dev/cleanslate/internal/store"
)

// finish signs the account of a wipe that complete fills in, and then ends the step: no step ends without its record.
func (w wiping) finish(ctx context.Context, id string, complete func(*pb.Record)) error {
	res, err := safe.ReaderGetByID[*resources.DiskWipe](ctx, w, id)
	if err != nil {
		return err
	}

	account := &pb.Record{
		Cluster: omni.ClusterOf(res), Incarnation: resources.IncarnationOf(res), Wipe: proto.CloneOf(fleet.Value(res).Wipe),
	}

	teardown, teardownErr := fleet.LoadTeardown(store.Shared(ctx), w, resources.TeardownOf(res))
	sync, syncErr := fleet.Lookup(store.Shared(ctx), w, resources.NewTemplateSync, account.Cluster)
	debt, debtErr := fleet.Lookup(ctx, w, resources.NewDebt, w.ID)

	if err = cmp.Or(teardownErr, syncErr, debtErr); err != nil {
		return err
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

		if slices.ContainsFunc(sync.GetMachines()[w.ID].GetWipedOnJoin(), func(d *pb.DiskIdentity) bool { return disk.Matches(d, account.Wipe.Identity) }) {
			account.RequestedBy = sync.By
		}
	}

	account.RequestedBy = cmp.Or(account.RequestedBy, "an unrecorded client")

	wipe := account.Wipe
	wipe.Finished = timestamppb.Now()
	complete(account)

	unique := sha256.Sum256(fmt.Append(nil, id, res.Metadata().Created().UnixNano(), fleet.Value(res).Generation, wipe.WrittenOffBy))
	wipe.Record = fmt.Sprintf("%s-%x", account.Cluster, unique[:6])

	signed, err := w.signer.Sign(account)
	if err == nil {
		res.Metadata().Labels().Set(omni.LabelCluster, account.Cluster)

		err = job.Put(ctx, w.Job, job.Inherit(resources.NewWipeRecord(wipe.Record), res), func(s *pb.WipeRecordSpec) {
			s.Record, s.Signature, s.KeyId = signed.Record, signed.Signature, signed.KeyId
		})
	}

	if err != nil {
		return err
	}

	return w.change(ctx, id, func(s *pb.DiskWipeSpec) {
		s.Wipe = wipe
		conclude(s.Step, cmp.Or(wipe.Verification, fleet.OutcomeNot+"wiped: "+fleet.WhyNotWiped(wipe)), nil)
	})
}
