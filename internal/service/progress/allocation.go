package progress

import (
	"cmp"
	context "context"
	"fmt"

	timestamppb "google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// StepAllocate is a set's taking of machines from its class.
const StepAllocate = "allocate"

func allocationTasks(ctx context.Context, r query.Reader, cluster string) ([]*pb.Task, error) {
	all, err := query.Allocations(ctx, r, cluster)

	var tasks []*pb.Task

	for _, a := range all {
		class := clusterspec.AllocationOf(a.Set).GetName()
		offer, exists, offerErr := query.Offer(ctx, r, class)
		err = cmp.Or(err, offerErr)

		blocker := &pb.Blocker{Since: timestamppb.New(a.Set.Metadata().Updated())}

		switch missing := a.Wants(len(offer)) - len(offer); {
		case len(a.Surplus()) > 0:
			blocker.WaitsFor, blocker.WayOut = "machine "+a.Surplus()[0].Metadata().ID()+" to begin leaving", "if it does not, the server's log says why"
		case !exists:
			blocker.WaitsFor, blocker.WayOut = fmt.Sprintf("the class %s to exist", class), "cleanslate machine class "+class+" SELECTOR"
		case missing > 0:
			blocker.WaitsFor = fmt.Sprintf("free machines of the class %s: %d more", class, missing)
			blocker.WayOut = "cleanslate machine add ADDRESS --label KEY=VALUE; or lower the size and sync"
		default:
			blocker = nil
		}

		t := task(StepAllocate, "", true, blocker == nil && a.Wants(len(offer)) == 0, blocker)
		t.Set, t.Detail = a.Set.Metadata().ID(), fmt.Sprintf("%s has %d of the class %s", a.Set.Metadata().ID(), len(a.Staying), class)
		tasks = append(tasks, t)
	}

	return tasks, err
}
