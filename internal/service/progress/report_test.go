package progress

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/pb"
)

func TestAReportFindsItsOwnDebtAmongThoseOfAMachine(t *testing.T) {
	at := func(second int64) *timestamppb.Timestamp { return &timestamppb.Timestamp{Seconds: second} }
	settled := func(from, to int64) *pb.Settlement {
		return &pb.Settlement{Incarnation: "i", AbandonedAt: at(from), At: at(to)}
	}
	report := &pb.TeardownReportSpec{Started: at(10), Finished: at(20)}
	earlier, own, later := settled(1, 2), settled(15, 30), settled(40, 50)

	for name, c := range map[string]struct {
		debt    *pb.DebtSpec
		settled []*pb.Settlement
		want    *pb.Settlement
		open    bool
		next    time.Time
	}{
		"open, after an earlier one": {debt: &pb.DebtSpec{AbandonedAt: at(15)}, settled: []*pb.Settlement{earlier}, open: true},
		"between two others":         {settled: []*pb.Settlement{earlier, own, later}, want: own, next: at(40).AsTime()},
		"before one that is open":    {debt: &pb.DebtSpec{AbandonedAt: at(40)}, settled: []*pb.Settlement{own}, want: own, next: at(40).AsTime()},
		"only others are on record":  {settled: []*pb.Settlement{earlier, later}, next: at(40).AsTime()},
	} {
		since, next := debtOf(report, "i", c.debt, c.settled)

		assert.Same(t, c.want, since.Settlement, name)
		assert.Equal(t, c.open, since.Open, name)
		assert.Equal(t, c.next, next, name)
	}
}
