package progress

import (
	"context"
	"fmt"
	"strconv"

	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// StepAllocate is a set's taking of machines from its class.
const StepAllocate = "allocate"

func allocationTasks(ctx context.Context, r query.Reader, cluster string) ([]*pb.Task, error) {
	all, err := query.Allocations(ctx, r, cluster)

	var tasks []*pb.Task

	for _, a := range all {
		class := clusterspec.AllocationOf(a.Set).GetName()
		offer, exists, err := query.Offer(ctx, r, class)
		if err != nil {
			return nil, err
		}

		var blocker *pb.Blocker

		switch missing, since := a.Wants(len(offer))-len(offer), timestamppb.New(a.Set.Metadata().Updated()); {
		case len(a.Surplus()) > 0:
			blocker = wait.SurplusMachine.About(a.Surplus()[0].Metadata().ID()).Since(since)
		case !exists:
			blocker = wait.ClassMissing.About(class).Try(wait.Run("", "cleanslate machine class "+wait.Quote(class)+" SELECTOR")).Since(since)
		case missing > 0:
			blocker = wait.ClassExhausted.About(class, strconv.Itoa(missing)).Since(since)
		}

		t := task(StepAllocate, "", true, blocker == nil && a.Wants(len(offer)) == 0, blocker)
		t.Set, t.Detail = a.Set.Metadata().ID(), fmt.Sprintf("%s has %d of the class %s", a.Set.Metadata().ID(), len(a.Staying), class)
		tasks = append(tasks, t)
	}

	return tasks, err
}
